"""Score a model's predictions against the labels of its input, as a study scores one held-out fold."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.ingestion import Cohort
from stsenet.data.listing import ExclusionLog
from stsenet.metrics.records import DatasetRecord, RunRecord, RunResult, StudyRecord
from stsenet.model.provenance import find_task_name, hash_recording
from stsenet.model.trained import TrainedModel
from stsenet.seizures.detections import RULE_KIND
from stsenet.study.config import load_study
from stsenet.tasks.catalogue import TASKS

SEIZURE_KEYS = ("unit", "seizure_labels", "ignored_labels")

logger = logging.getLogger(__name__)


def read_seizures(model: TrainedModel, cohort: Cohort) -> dict[str, Any]:
    """Return the attributes of a detection study of the cohort's collections, by its recordings' names."""
    names = {Path(recording.name).resolve(): recording.name for recording in cohort.recordings}
    attributes: dict[str, Any] = {key: {} for key in ("seizures", "durations", "subjects")}
    for path, data in cohort.attributes["collections"] if RULE_KIND in model.postprocessor else ():
        block = {"path": str(path)} | {key: data[key] for key in SEIZURE_KEYS if data.get(key)}
        labeler = load_study({"task": find_task_name(model), "data": block}, default_variants=False).labeler
        try:
            [annotated] = labeler.read_cohorts(path, ExclusionLog())
        except ValueError as error:
            logger.warning("The detections in %s are not scored: %s", path, error)
            continue
        for key, values in attributes.items():
            paths = {Path(name).resolve(): value for name, value in annotated.attributes[key].items()}
            values |= {name: paths[path] for path, name in names.items() if path in paths}
    return attributes if any(attributes["seizures"].values()) else {}


def check_unseen(model: TrainedModel, cohort: Cohort, seizures: Mapping[str, Any]) -> None:
    """Refuse to score the model on a recording that it was trained on."""
    labelled = dict.fromkeys(
        entry.recording
        for entry in cohort.entries
        if entry.label or entry.recording.name in seizures.get("seizures", ())
    )
    if labelled and "recording_hashes" not in model.provenance:
        logger.warning("The model does not list its training recordings. Check that these are none.")
    hashes = set(model.provenance.get("recording_hashes", ()))
    if seen := [item.name for item in labelled if hash_recording(item, cohort.windowing.channels) & hashes]:
        raise ValueError(
            f"The model was trained on {len(seen)} of these recordings, such as {seen[0]}, so its scores "
            "would be too good. Leave them out or, to predict without scores, give the files themselves."
        )


def compute_scores(
    model: TrainedModel, table: pd.DataFrame, seizures: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Return each score with its 95% interval over the subjects, from the labelled rows of `predict`."""
    names, windowing = model.objective.output_names, model.windowing
    assert windowing is not None
    if seizures:
        table = table[table.path.isin(seizures["seizures"])].assign(target=0)
        for path, rows in table.groupby("path"):
            centres = rows.onset + windowing.window_s / 2
            for onset, end in seizures["seizures"][path]:
                table.loc[rows.index[centres.between(onset, end, "left")], "target"] = 1
    elif "label" in table:
        codes = {str(label): index for index, label in enumerate(model.labels)}
        table = table[table.label != ""].assign(target=lambda rows: rows.label.map(codes or float))
    table = table.dropna(subset=names).reset_index(drop=True)
    if "target" not in table or table.empty:
        return []
    labels, attributes = list(map(str, model.labels)), {"has_overlap": False, **seizures}
    dataset = DatasetRecord(
        table, labels, (), windowing.sfreq, windowing.window_s, windowing.step_s, attributes
    )
    run = RunRecord(
        "", "", 0, 0, RunResult(table.index.to_numpy(), table[names].to_numpy(), {}, model.postprocessor)
    )
    study = StudyRecord(
        {"seeds": [0], "data": model.provenance.get("data", {})}, [""], [], {"": dataset}, [run]
    )
    evaluation = TASKS[find_task_name(model)].evaluate(study)
    rows = (
        {
            "score": score.heading,
            **dict(
                zip(
                    ("value", "ci_low", "ci_high"), evaluation.overall.loc[0, score.column_names], strict=True
                )
            ),
        }
        for score in evaluation.scores
    )
    return [row | {"subjects": table.subject.nunique()} for row in rows if not np.isnan(row["value"])]


def tabulate_subjects(model: TrainedModel, table: pd.DataFrame) -> pd.DataFrame:
    """Return each subject's mean outputs, prediction and any single label. A lone file is a subject."""
    names, subjects = model.objective.output_names, table.get("subject", table.path).rename("subject")
    groups = table.groupby(subjects.mask(subjects == "", table.path), sort=False)
    means = groups[names].mean()
    means["prediction"] = pd.Series(model.objective.decide(means.to_numpy()), means.index)[
        means.notna().all(axis=1)
    ]
    if "label" in table:
        means["label"] = groups.label.first().where(groups.label.nunique() == 1, "")
    return means.assign(windows=groups[names[0]].count()).reset_index()

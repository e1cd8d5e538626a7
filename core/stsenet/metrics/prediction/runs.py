"""Restore the labels and the alarms of stored runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.metrics.records import DatasetRecord, RunRecord, StudyRecord
from stsenet.seizures.alarms import AlarmRule, AlarmStream
from stsenet.seizures.controls import Controls
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol
from stsenet.seizures.scoring import FoldPredictions, FoldScorer

CLASS_NAMES = ("interictal", "preictal")
CLOCK = "clock"
ScoredRuns = Sequence[tuple[RunRecord, FoldScorer]]


def read_protocol(study: StudyRecord) -> Protocol:
    """Return the study's `prediction` block."""
    return Protocol(**study.settings["prediction"])


def create_labels(metadata: pd.DataFrame, attributes: Mapping[str, Any], protocol: Protocol) -> Labels:
    """Label a patient's windows, from the metadata and the attributes of the dataset."""
    seizures = [Seizure(*seizure) for seizure in attributes["seizures"]]
    subjects = pd.factorize(metadata.subject)[0] if "origins" in attributes else None
    return Labels(seizures, metadata["time"].to_numpy(), attributes["window_s"], protocol, subjects)


def separate_patients(study: StudyRecord) -> StudyRecord:
    """Return a study of pooled patients with a dataset for each tested one, on that patient's own clock."""
    if (pooled := study.datasets.get("")) is None or "origins" not in pooled.attributes:
        return study
    origins, subjects = pooled.attributes["origins"], pooled.metadata.subject
    patients = {run.fold: subjects.iloc[run.result.indices[0]] for run in study.runs if run.result}
    datasets, runs = {}, []
    for (patient, origin), stop in zip(origins.items(), [*origins.values(), np.inf][1:], strict=True):
        seizures = [
            np.subtract(pair, origin) for pair in pooled.attributes["seizures"] if origin <= pair[0] < stop
        ]
        metadata = pooled.metadata.assign(time=pooled.metadata["time"] - origin)
        if patient in patients.values():
            datasets[patient] = replace(
                pooled, metadata=metadata, attributes={**pooled.attributes, "seizures": seizures}
            )
    for run in study.runs:
        patient = patients.get(run.fold, next(iter(datasets)))  # any, for a fold whose runs all failed
        if result := run.result:
            held_out = np.subtract(result.details["held_out"], origins[patient])
            result = replace(result, details={**result.details, "held_out": held_out})
        runs.append(replace(run, dataset=patient, result=result))
    return replace(study, datasets=datasets, runs=runs)


@lru_cache(maxsize=1)  # a patient's runs are consecutive
def _create_stored_labels(dataset: DatasetRecord, protocol: Protocol) -> Labels:
    return create_labels(dataset.metadata, dataset.attributes, protocol)


def create_scorers(study: StudyRecord, runs: Sequence[RunRecord]) -> ScoredRuns:
    """Pair each of `runs` that has a result with its scorer."""
    return [(run, _create_fold_scorer(study, run)) for run in runs if run.result]


def _create_fold_scorer(study: StudyRecord, run: RunRecord) -> FoldScorer:
    assert run.result is not None
    labels, result = _create_stored_labels(study.datasets[run.dataset], read_protocol(study)), run.result
    predictions = FoldPredictions(
        Seizure(*result.details["held_out"]),
        AlarmRule(**result.details["alarm"]),
        result.indices,
        result.outputs[:, 1],
        Controls(result.arrays["control_indices"], result.arrays["control_periods"]),
        result.arrays["control_probabilities"],
    )
    return FoldScorer(labels, predictions)


def tabulate_alarms(study: StudyRecord, run: RunRecord) -> pd.DataFrame:
    """Return the columns of ``predictions.csv`` from ``label`` on, a row for each test window."""
    assert run.result is not None
    scorer, result = _create_fold_scorer(study, run), run.result
    alarms = AlarmStream(scorer.rule).push(scorer.times, result.outputs[:, 1])
    codes = np.select([scorer.is_interictal, scorer.is_preictal], [0, 1], 2)
    return pd.DataFrame(
        {
            "label": np.array([*CLASS_NAMES, "other"], object)[codes],
            **{f"p_{name}": outputs for name, outputs in zip(CLASS_NAMES, result.outputs.T, strict=True)},
            "duration_s": scorer.durations.round(6),
            "time_to_seizure_s": (scorer.seizure.onset - scorer.times).round(6),
            "score": alarms.score.astype(np.float32),
            **{name: getattr(alarms, name).astype(np.int8) for name in ("alarm", "warning", "refractory")},
        }
    )

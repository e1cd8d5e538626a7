"""Score recordings with a trained model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.ingestion import Cohort, tabulate_windows
from stsenet.data.listing import ROUNDING_S
from stsenet.files import PathLike, check_output_path, write_atomically
from stsenet.inference.events import (
    check_coverage,
    find_events,
    list_event_paths,
    plot_detections,
    write_events,
)
from stsenet.inference.inputs import open_trained_model, score_cohort
from stsenet.inference.rows import RowBuilder
from stsenet.inference.runs import find_runs, plot_predictions, write_runs
from stsenet.inference.sources import open_cohort
from stsenet.inference.validation import check_unseen, compute_scores, read_seizures, tabulate_subjects
from stsenet.model.trained import TrainedModel
from stsenet.progress import show_log
from stsenet.report.csv_text import write_table
from stsenet.report.section import STYLE
from stsenet.seizures.detections import RULE_KIND

PLOT_SUFFIXES, RUN_SUFFIXES = (".png", ".pdf", ".svg"), (".txt", ".tsv")


def predict(
    model: Any,
    recordings: Any,
    *,
    sfreq: float | None = None,
    unit: str | None = None,
    step_s: float | None = None,
    device: str = "auto",
    progress: bool = False,
    events: PathLike | None = None,
    subjects: PathLike | None = None,
    plot: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Cut recordings into windows as in training, and score each.

    Parameters
    ----------
    model : trained model, fitted Classifier or path
        A path is a saved model's directory.
    recordings : path, MNE Raw or Epochs, or a list of them
        A path is a recording, a directory, a recordings table, a BIDS root, a window set or a study file.
        A seizure predictor's alarms continue through files that follow each other in time.
    sfreq : float, optional
        The rate of sources that state none, in Hz.
    unit : str, optional
        The unit of sources that state none: ``V``, ``mV`` or ``uV``.
    step_s : float, optional
        Seconds between sliding windows. By default they are placed as in training, at events too.
    device : str
        Where a model that is given as a path runs. A model object stays on its device.
    progress : bool
        Whether to show a progress bar.
    events : path, optional
        Where to write a detector's events, as SzCORE's TSV, or else the runs of one class: as MNE's
        annotations (``.txt``) or BIDS events (``.tsv``). Several recordings need a directory.
    subjects : path, optional
        A CSV file for each subject's mean outputs and prediction.
    plot : path, optional
        A PNG, PDF or SVG file for the outputs over time.
    overwrite : bool
        Replace the files of `events`, `subjects` and `plot`.

    Returns
    -------
    pandas.DataFrame
        A row for each window: ``path``, ``onset`` in seconds, ``p_<label>`` for each class, ``prediction``,
        and any ``subject`` and ``label``. With labels, ``attrs["scores"]`` lists the scores and intervals.
        In place of ``prediction``, a seizure predictor has ``score``, ``alarm`` and ``warning``, and a
        detector has ``score``, ``detection`` and ``attrs["events"]``. A window with a flat, saturated or dead
        channel, or an amplitude far from the training windows', has NaN outputs.

    Raises
    ------
    ValueError
        If a recording lacks a channel, is shorter than a window, has another set-up than the training
        recordings, appears to be in another unit, or has labels and was trained on.

    Examples
    --------
    >>> predict("model", "eeg/s08_task.edf")[["onset", "prediction"]].head(2)
       onset prediction
    0    0.0       task
    1    4.0       task
    """
    model, windowing = open_trained_model(model, device)
    cohort = open_cohort(recordings, model, sfreq, unit, step_s)
    rule = RowBuilder(model, windowing.window_s).rules.get(RULE_KIND)
    if rule and cohort.windowing.step_s > rule.window_s:
        raise ValueError(
            f"A detector must see all of a recording. Lower step_s to {rule.window_s:g} s or less."
        )
    if events and not model.labels:
        raise ValueError("A regression model has no classes, so it has no events. Leave out --events.")
    event_paths = (
        list_event_paths(Path(events), cohort.recordings, ".tsv" if rule else ".txt") if events else []
    )
    for path, suffixes in [
        (plot, PLOT_SUFFIXES),
        *((path, () if rule else RUN_SUFFIXES) for path in event_paths),
    ]:
        if path and suffixes and Path(path).suffix.lower() not in suffixes:
            raise ValueError(f"{path} has no known format. End its name with one of {', '.join(suffixes)}.")
    for path in filter(None, [*event_paths, plot, subjects]):
        check_output_path(path, overwrite)
    with show_log(progress):
        seizures = read_seizures(model, cohort)
        check_unseen(model, cohort, seizures)

    tables = _tabulate_recordings(model, cohort, progress)
    table, windows = pd.concat(tables, ignore_index=True), tabulate_windows(cohort)
    if (names := table.path.map(seizures.get("subjects", {})).fillna(windows.subject)).any():
        table["subject"] = names
    if any(labels := [entry.label for entry in cohort.entries]):
        table["label"] = np.array(labels, object)[windows.entry]
    attrs: dict[str, Any] = {"scores": compute_scores(model, table, seizures)}
    if rule:
        results = [find_events(rule, *pair) for pair in zip(cohort.recordings, tables, strict=True)]
        for result in results if events else ():
            check_coverage(result)
        for path, result in zip(event_paths, results, strict=False):
            write_events(path, result)
        attrs["events"] = [
            {"path": result.recording.name, "onset": onset, "duration": end - onset, "confidence": confidence}
            for result in results
            for onset, end, confidence, _ in result.events.tolist()
        ]
    for path, rows in zip([] if rule else event_paths, tables, strict=False):
        write_runs(path, find_runs(rows, cohort.windowing))
    if subjects:
        write_table(tabulate_subjects(model, table), Path(subjects))
    if plot:
        from matplotlib import rc_context

        with rc_context(STYLE), write_atomically(plot) as path:
            figure: Any = (
                plot_detections(results, rule, cohort.windowing)
                if rule
                else plot_predictions(model, tables, cohort.windowing)
            )
            figure.savefig(path, dpi=130)
    table.attrs = {key: value for key, value in attrs.items() if value or key == "events"}
    return table


def _tabulate_recordings(model: TrainedModel, cohort: Cohort, progress: bool) -> list[pd.DataFrame]:
    """Return each recording's rows. Alarms continue into a recording that follows on the same clock."""
    clock_start, end_s, tables = None, 0.0, []
    subjects, subject = {entry.recording: entry.listing.subject for entry in cohort.entries}, None
    for recording, onsets, outputs in score_cohort(model.predict_outputs, model, cohort, progress):
        has_clock = recording.start and clock_start and subjects[recording] == subject
        offset_s = (recording.start - clock_start).total_seconds() if has_clock else -np.inf  # type: ignore[operator]
        if RULE_KIND in model.postprocessor or offset_s < end_s - ROUNDING_S:
            builder, clock_start, offset_s = (
                RowBuilder(model, cohort.windowing.window_s),
                recording.start,
                0.0,
            )
        else:
            offset_s = max(offset_s, end_s)
        tables.append(builder.build_rows(onsets, outputs, offset_s))
        tables[-1].insert(0, "path", recording.name)
        end_s, subject = offset_s + recording.duration, subjects[recording]
    return tables

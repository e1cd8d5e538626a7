"""Score recordings with a trained model."""

from pathlib import Path
from typing import Any

import pandas as pd

from stsenet.data.listing import ROUNDING_S
from stsenet.files import PathLike, check_output_path
from stsenet.inference.events import check_coverage, find_events, list_event_paths, write_events, write_plot
from stsenet.inference.inputs import open_cohort, open_trained_model, score_cohort
from stsenet.inference.rows import RowBuilder
from stsenet.seizures.detections import RULE_KIND

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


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
    plot: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Cut recordings into windows as in training, and score each.

    Parameters
    ----------
    model : trained model, fitted Classifier or path
        A path is a saved model's directory.
    recordings : path, MNE Raw or Epochs, or a list of them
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
        Where to write a seizure detector's events, as SzCORE's TSV. With several recordings it is a directory
        that mirrors their paths.
    plot : path, optional
        A PNG, PDF or SVG file for a seizure detector's score over time, and the EEG around its events.
    overwrite : bool
        Replace the files of `events` and `plot`.

    Returns
    -------
    pandas.DataFrame
        A row for each window: ``path``, ``onset`` in seconds, and ``p_<label>`` for each class or
        ``prediction`` for regression. A seizure predictor adds ``score``, ``alarm`` and ``warning``.
        A seizure detector adds ``score`` and ``detection``, and lists its events in ``attrs["events"]``.
        A window with a flat, saturated or dead channel, or an amplitude far from the training windows', has
        NaN outputs.

    Raises
    ------
    ValueError
        If a recording lacks a channel, is shorter than a window, has another set-up than the training
        recordings, or appears to be in another unit.
    """
    model, windowing = open_trained_model(model, device)
    cohort = open_cohort(recordings, windowing, sfreq, unit, step_s)
    builder, clock_start, end_s, tables = RowBuilder(model, windowing.window_s), None, 0.0, []
    rule = builder.rules.get(RULE_KIND)
    if (events or plot) and not rule:
        raise ValueError(
            "`events` (--events) and `plot` (--plot) need a model of `task: seizure-detection`, and this is "
            "none. Leave them out, and write its windows with --out."
        )
    if rule and cohort.windowing.step_s > rule.window_s:
        raise ValueError(
            f"A detector must see all of a recording. Lower step_s to {rule.window_s:g} s or less."
        )
    if plot and Path(plot).suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(
            f"{plot} has no picture format. End its name with one of {', '.join(PLOT_SUFFIXES)}."
        )
    event_paths = list_event_paths(Path(events), cohort.recordings) if events else []
    for path in filter(None, [*event_paths, plot]):
        check_output_path(path, overwrite)
    for recording, onsets, outputs in score_cohort(model.predict_outputs, model, cohort, progress):
        offset_s = (
            (recording.start - clock_start).total_seconds() if recording.start and clock_start else None
        )
        if rule or offset_s is None or offset_s < end_s - ROUNDING_S:
            builder, clock_start, offset_s = RowBuilder(model, windowing.window_s), recording.start, 0.0
        else:
            offset_s = max(offset_s, end_s)
        tables.append(builder.build_rows(onsets, outputs, offset_s))
        tables[-1].insert(0, "path", recording.name)
        end_s = offset_s + recording.duration
    table = pd.concat(tables, ignore_index=True)
    if rule:
        results = [find_events(rule, *pair) for pair in zip(cohort.recordings, tables, strict=True)]
        for result in results if events else ():
            check_coverage(result)
        for path, result in zip(event_paths, results, strict=False):
            write_events(path, result)
        if plot:
            write_plot(Path(plot), results, rule, cohort.windowing)
        table.attrs["events"] = [
            {"path": result.recording.name, "onset": onset, "duration": end - onset, "confidence": confidence}
            for result in results
            for onset, end, confidence, _ in result.events.tolist()
        ]
    return table

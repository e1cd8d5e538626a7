"""Score recordings with a trained model."""

from typing import Any

import pandas as pd

from stsenet.data.listing import ROUNDING_S
from stsenet.inference.inputs import open_cohort, open_trained_model, score_cohort
from stsenet.inference.rows import RowBuilder


def predict(
    model: Any,
    recordings: Any,
    *,
    sfreq: float | None = None,
    unit: str | None = None,
    step_s: float | None = None,
    device: str = "auto",
    progress: bool = False,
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

    Returns
    -------
    pandas.DataFrame
        A row for each window: ``path``, ``onset`` in seconds, and ``p_<label>`` for each class or
        ``prediction`` for regression. A seizure predictor adds ``score``, ``alarm`` and ``warning``.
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
    for recording, onsets, outputs in score_cohort(model.predict_outputs, model, cohort, progress):
        offset_s = (
            (recording.start - clock_start).total_seconds() if recording.start and clock_start else None
        )
        if offset_s is None or offset_s < end_s - ROUNDING_S:
            builder, clock_start, offset_s = RowBuilder(model, windowing.window_s), recording.start, 0.0
        else:
            offset_s = max(offset_s, end_s)
        tables.append(builder.build_rows(onsets, outputs, offset_s))
        tables[-1].insert(0, "path", recording.name)
        end_s = offset_s + recording.duration
    return pd.concat(tables, ignore_index=True)

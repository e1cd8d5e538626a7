"""Compute a trained front-end's features of recordings."""

from typing import Any

import numpy as np

from stsenet.inference.inputs import open_trained_model, score_cohort
from stsenet.inference.sources import open_cohort
from stsenet.model.trained import TrainedNetwork


def embed(
    model: Any,
    recordings: Any,
    *,
    sfreq: float | None = None,
    unit: str | None = None,
    step_s: float | None = None,
    device: str = "auto",
    progress: bool = False,
) -> dict[str, np.ndarray]:
    """Cut recordings into windows as in training, and return the front-end's features, before any context.

    Parameters
    ----------
    model, recordings, sfreq, unit, step_s, device, progress
        As in `stsenet.predict`. The model must consist of stages.

    Returns
    -------
    dict of str to numpy.ndarray
        ``features`` has the shape (windows, bands * features, channels), and is NaN where `predict` is.
        ``path`` and ``onset`` (seconds) describe each window, and ``bands`` and ``channels`` name the other
        axes. With ICA, the channels are its components.

    Examples
    --------
    >>> embed("model", "eeg/s08_task.edf")["onset"].tolist()
    [0.0, 4.0, 8.0, 12.0]
    """
    network, _ = open_trained_model(model, device)
    if not isinstance(network, TrainedNetwork):
        raise ValueError(f"{network.variant.name} has no front-end, so it has no features. Use `predict`.")

    cohort = open_cohort(recordings, network, sfreq, unit, step_s)
    results = score_cohort(network.predict_features, network, cohort, progress)
    recordings, onsets, features = zip(*results, strict=True)
    return {
        "features": np.concatenate(features)[:, :, 0],
        "path": np.repeat([recording.name for recording in recordings], list(map(len, onsets))),
        "onset": np.concatenate(onsets),
        "bands": np.array([band.name for band in network.frontend.bands]),
        "channels": np.array(network.get_component_names()),
    }

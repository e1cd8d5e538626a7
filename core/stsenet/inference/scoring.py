"""Score the windows that hold a usable signal, and give NaN for the others."""

from collections.abc import Callable

import numpy as np
import torch

from stsenet.data.signals.amplitude import is_in_range
from stsenet.model.network import use_eval_mode
from stsenet.model.trained import TrainedModel, TrainedNetwork
from stsenet.stages import ONSET_TOLERANCE_S


class RecordingScorer:
    """Scores one recording's windows in time order. It keeps the features that a context will read.

    `mean_features` are those of the subject, for a model that is aligned.
    """

    def __init__(self, model: TrainedModel, mean_features: np.ndarray | float = 0) -> None:
        self.model, self._mean_features = model, mean_features
        self._pending_onsets, self._onsets = np.empty(0), np.empty(0)
        self._features = torch.empty(0, dtype=model.spatial.dtype, device=model.spatial.device)

    def push(self, onsets: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the onsets and outputs that are now complete, and the amplitudes of `windows`.

        `windows` and the last two results are as in `score_valid_windows`.
        """
        model = self.model
        if not isinstance(model, TrainedNetwork) or not model.reads_other_windows:
            return onsets, *score_valid_windows(model.predict_outputs, model, windows)
        features, amplitudes = score_valid_windows(model.predict_features, model, windows)
        features -= self._mean_features
        is_valid = ~np.isnan(features[:, 0, 0, 0])
        self._features = torch.cat((self._features, torch.from_numpy(features[is_valid]).to(self._features)))
        self._onsets = np.append(self._onsets, onsets[is_valid])
        self._pending_onsets = np.append(self._pending_onsets, onsets)
        last_onset = onsets[-1] - model.context.future_s
        last_onset = last_onset if last_onset >= model.context.lead_in_s else -np.inf
        result = self.flush(last_onset)
        start = self._onsets.searchsorted(last_onset - model.context.past_s - ONSET_TOLERANCE_S)
        self._onsets, self._features = self._onsets[start:], self._features[start:]
        return *result, amplitudes

    def flush(self, last_onset: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """Return the onsets and outputs of the windows up to `last_onset` that waited for later ones."""
        model, count = self.model, self._pending_onsets.searchsorted(last_onset, "right")
        onsets, self._pending_onsets = np.split(self._pending_onsets, [count])
        outputs = np.full((len(onsets), len(model.objective.output_names)), np.nan)
        if isinstance(model, TrainedNetwork) and (is_valid := np.isin(onsets, self._onsets)).any():
            with use_eval_mode(model):
                inputs = model.context(
                    self._features, self._onsets, self._onsets.searchsorted(onsets[is_valid])
                )
            outputs[is_valid] = model.predict_from_head_inputs(inputs)
        return onsets, outputs


def score_valid_windows(
    function: Callable[[np.ndarray], np.ndarray], model: TrainedModel, windows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Apply `function` to the windows whose amplitude is near that of the model's training windows.

    Parameters
    ----------
    function : callable
        Maps (n, channels, time) windows to an array with a row for each.
    model : TrainedModel
    windows : numpy.ndarray of shape (n, channels, time)
        Preprocessed, and NaN where the signal is flat or missing. There is at least one.

    Returns
    -------
    outputs : numpy.ndarray of shape (n, ...)
        NaN for each window that was not scored.
    amplitudes : numpy.ndarray of shape (n,)
        In µV, and NaN for a flat or missing window.
    """
    expected = model.input.amplitude
    amplitudes = model.input.measure_amplitudes(windows)
    is_valid = is_in_range(amplitudes, expected) if expected else ~np.isnan(amplitudes)
    # Without a valid window, one of zeros gives the shape of the output.
    results = function(windows[is_valid] if is_valid.any() else np.zeros_like(windows[:1]))
    outputs = np.full((len(windows), *results.shape[1:]), np.nan, results.dtype)
    outputs[is_valid] = results
    return outputs, amplitudes

"""Score the windows that hold a usable signal, and give NaN for the others."""

from collections.abc import Callable

import numpy as np

from stsenet.data.signals.amplitude import is_in_range, measure_window_amplitudes
from stsenet.model.trained import TrainedModel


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
    amplitudes = measure_window_amplitudes(windows, expected or 1.0)
    is_valid = is_in_range(amplitudes, expected) if expected else ~np.isnan(amplitudes)
    # Without a valid window, one of zeros gives the shape of the output.
    results = function(windows[is_valid] if is_valid.any() else np.zeros_like(windows[:1]))
    outputs = np.full((len(windows), *results.shape[1:]), np.nan, results.dtype)
    outputs[is_valid] = results
    return outputs, amplitudes

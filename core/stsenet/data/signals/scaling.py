"""The scale of the training windows: their amplitude, and a matrix that scales or unmixes the channels."""

import warnings
from collections.abc import Sequence

import numpy as np

from stsenet.data.signals.amplitude import measure_window_amplitudes

MAX_WINDOWS = 512
MAX_SAMPLES = 65_536  # time points, over all those windows
FLAT_UV = 1e-4
FLAT_FRACTION = 0.02  # a channel below this fraction of the typical one holds no signal
NOISE_UV = 1.0  # quantisation noise stays below this
ALL_ROWS = slice(None)

Rows = np.ndarray | slice
"""An index of the EEG channels, which alone have a typical amplitude."""


def fit_spatial(
    windows: np.ndarray, indices: Sequence[int] | np.ndarray, *, ica: bool, seed: int, rows: Rows = ALL_ROWS
) -> np.ndarray:
    """Fit the float32 (components, channels) matrix that gives a window rows of about unit variance.

    It reads only those of the (n, channels, time) `windows`, in µV, at the training `indices`. With `ica` it
    unmixes the channels with FastICA, and otherwise only scales them. `seed` selects the windows and
    initialises FastICA.
    """
    if not len(indices):
        raise ValueError("There are no training windows to fit the channels' scales on.")
    rng = np.random.default_rng(seed)
    selected = np.sort(rng.permutation(indices)[:MAX_WINDOWS])
    if ica:
        times = [rng.permutation(windows.shape[2])[: MAX_SAMPLES // len(selected)] for _ in selected]
        excerpts = [windows[i][:, t] for i, t in zip(selected, times, strict=True)]
        return _fit_unmixing(np.hstack(excerpts, dtype=np.float64), rng).astype(np.float32)
    deviations = np.stack([windows[i].std(axis=1, dtype=np.float64) for i in selected], axis=1)
    return np.diag(1 / _compute_scales(deviations, rows)).astype(np.float32)


def round_scales(spatial: np.ndarray) -> np.ndarray:
    """Round a diagonal result of `fit_spatial` so coarsely that a study's folds usually get the same one.

    All channels get the median scale, rounded to a power of 4. A channel whose scale is more than a
    factor of 4 from the median, such as one of another sensor type, also gets a power of 16.
    """
    exponents = np.log2(spatial.diagonal())
    median = np.median(exponents)
    rounded = 2 * np.round(median / 2) + 4 * np.round((exponents - median) / 4)
    return np.diag(np.exp2(rounded))


def measure_amplitude(
    windows: np.ndarray, indices: Sequence[int] | np.ndarray, rows: Rows = ALL_ROWS
) -> float:
    """Return the median standard deviation of a channel in `windows[indices]`, or 1 if all are flat.

    It has the unit of the (n, channels, time) `windows`. At most `MAX_WINDOWS` evenly spaced ones are read.
    """
    selected = np.asarray(indices)[:: -(-len(indices) // MAX_WINDOWS)]
    # The unit may be unknown, so a flat channel is one that is negligible beside the largest.
    largest = max(windows[i][rows].std(axis=1, dtype=np.float64).max() for i in selected)
    amplitudes = np.concatenate(
        [measure_window_amplitudes(windows[i][None, rows], largest) for i in selected]
    )
    return 1.0 if np.isnan(amplitudes).all() else float(np.nanmedian(amplitudes))


def _compute_scales(deviations: np.ndarray, rows: Rows) -> np.ndarray:
    """Return each channel's median of (channels, windows), over the windows in which it is not flat.

    A flat channel gets the typical channel's, so it stays flat, and is of ordinary size if it comes alive.
    """
    live = [row[row > FLAT_UV] for row in deviations]
    scales = np.array([np.median(row) if len(row) else 0.0 for row in live])
    eeg = scales[rows]
    typical = np.median(eeg[eeg > 0]) if eeg.any() else 1.0
    scales[rows] = np.where(eeg > FLAT_FRACTION * typical, eeg, typical)
    return np.where(scales > 0, scales, typical)


def _fit_unmixing(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whiten the signal components of (channels, time), and rotate them to be independent."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    samples = samples - samples.mean(axis=1, keepdims=True)
    axes, variances, _ = np.linalg.svd(samples @ samples.T / samples.shape[1], hermitian=True)
    amplitudes = np.sqrt(variances)
    if amplitudes[0] < FLAT_UV:
        raise ValueError("Every channel is flat in the training data, so ICA has nothing to unmix.")
    component_count = _count_signal_components(amplitudes)
    whitening = (axes[:, :component_count] / amplitudes[:component_count]).T
    ica = FastICA(whiten=False, random_state=int(rng.integers(2**32)))
    # Gaussian components have no best rotation, so FastICA may not converge. Every rotation is lossless.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return ica.fit((whitening @ samples).T).components_ @ whitening


def _count_signal_components(amplitudes: np.ndarray) -> int:
    """Count the principal components, strongest first, that are signal.

    Copies, a bipolar montage's closed loops and an average reference leave components that hold only
    rounding error. Those are small both in µV and beside the strongest, and come after a sharp drop.
    """
    stronger, weaker = amplitudes[:-1], amplitudes[1:]
    quantisation = (weaker < NOISE_UV) & (weaker < 0.02 * amplitudes[0]) & (weaker < stronger / 8)
    noise = quantisation | (weaker < 1e-6 * amplitudes[0])
    return int(noise.argmax()) + 1 if noise.any() else len(amplitudes)

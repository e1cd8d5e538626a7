"""Find the channels that are flat, saturated or dead in a window. A large amplitude is no fault."""

import math

import numpy as np

MIN_FLAT_S = 0.25  # for all channels at once
MIN_STUCK_S = 1.0  # for one channel, or half a window. A clipped seizure leaves its limit sooner
MIN_RUN_SAMPLES = 8  # a shorter run of equal samples occurs by chance in coarsely quantised EEG
DEAD_RATIO, MAX_DEAD_UV = 1 / 50, 0.5


def measure_deviations(
    samples: np.ndarray, sfreq: float, firsts: np.ndarray, length: int, context: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """Return each channel's standard deviation in each window, or 0 where it is flat or saturated.

    Parameters
    ----------
    samples : numpy.ndarray of shape (channels, time)
        Unfiltered.
    sfreq : float
    firsts : numpy.ndarray of int, shape (windows,)
        The first sample of each window.
    length : int
        Samples in a window.
    context : (int, int)
        How many samples the filters read before and after a window. A run of equal samples counts there too.

    Returns
    -------
    numpy.ndarray of shape (windows, channels)
    """
    deviations = np.array([samples[:, first : first + length].std(axis=1) for first in firsts])
    is_unchanged = np.zeros(samples.shape, bool)
    np.equal(samples[:, 1:], samples[:, :-1], out=is_unchanged[:, :-1])
    bounds = np.clip([firsts - context[0], firsts + length + context[1]], 0, samples.shape[1])
    is_stuck = _contains_run(is_unchanged, min(math.ceil(MIN_STUCK_S * sfreq), length // 2), *bounds)
    is_flat = _contains_run(
        is_unchanged.min(axis=0, keepdims=True), min(math.ceil(MIN_FLAT_S * sfreq), length), *bounds
    )
    return np.where(is_stuck | is_flat, 0, deviations)


def choose_min_deviation(deviations: np.ndarray, max_deviation: float = MAX_DEAD_UV) -> float:
    """Return the deviation of a dead channel. It is a power of two, so that single windows do not move it."""
    live = deviations[deviations > 0]
    return min(max_deviation, 2.0 ** round(math.log2(DEAD_RATIO * np.median(live)))) if live.size else 0.0


def contains_any(sorted_indices: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return, for each range from `firsts` to `stops`, whether one of `sorted_indices` lies in it."""
    return np.searchsorted(sorted_indices, stops) > np.searchsorted(sorted_indices, firsts)


def _contains_run(is_unchanged: np.ndarray, length: int, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return (ranges, rows): whether a row has `length` equal samples within a range."""
    step_count = max(length, MIN_RUN_SAMPLES) - 1
    steps = np.flatnonzero(is_unchanged)
    lasts = steps[step_count - 1 :]
    run_starts = steps[: len(lasts)][lasts - steps[: len(lasts)] == step_count - 1]
    row_offsets = np.arange(len(is_unchanged)) * is_unchanged.shape[1]
    return contains_any(run_starts, firsts[:, None] + row_offsets, stops[:, None] - step_count + row_offsets)

"""Find the channels that are flat, saturated or dead in a window. A large amplitude is no fault."""

import math

import numpy as np

MIN_FLAT_S = 0.25  # for all channels at once
MIN_STUCK_S = 1.0  # for one channel, or half a window. A clipped seizure leaves its limit sooner
MIN_RUN_SAMPLES = 8  # a shorter run of equal samples occurs by chance in coarsely quantised EEG
MIN_SATURATED_SHARE = 0.5  # of a window's samples at one extreme: the baseline is then out of range
MAX_OPPOSITE_SHARE = 0.05  # with more at the other extreme, a large signal is clipped at both limits
MIN_REPEATED_SHARE = 1 / 8  # a saturated channel repeats more of its samples, so others are not examined
DEAD_RATIO, MAX_DEAD_UV = 1 / 20, 0.6


def measure_deviations(
    samples: np.ndarray,
    sfreq: float,
    firsts: np.ndarray,
    length: int,
    context: tuple[int, int] = (0, 0),
    checked_rows: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """Return (windows, channels) detrended standard deviations, or 0 where flat or saturated.

    The windows are `length` of the unfiltered (channels, time) `samples`, from each of `firsts`. A run of
    equal samples also counts in `context`, the samples that the filters read before and after a window. A
    window is flat if all `checked_rows` are constant at once.
    """
    windows = [samples[:, first : first + length] for first in firsts]
    ramp = np.arange(length) - (length - 1) / 2
    ramp /= np.linalg.norm(ramp) or 1
    deviations = np.array([_measure_detrended(window, ramp) for window in windows])
    is_unchanged = np.zeros(samples.shape, bool)
    np.equal(samples[:, 1:], samples[:, :-1], out=is_unchanged[:, :-1])
    steps, row_offsets = np.flatnonzero(is_unchanged), np.arange(len(samples)) * samples.shape[1]
    starts = firsts[:, None] + row_offsets
    repeat_counts = np.searchsorted(steps, starts + length - 1) - np.searchsorted(steps, starts)
    is_candidate = repeat_counts >= MIN_REPEATED_SHARE * length
    for index in np.flatnonzero(is_candidate.any(axis=1)):
        rows = np.flatnonzero(is_candidate[index])
        deviations[index, rows[_find_saturated(windows[index][rows])]] = 0
    bounds = np.clip([firsts - context[0], firsts + length + context[1]], 0, samples.shape[1])
    stuck_length = min(math.ceil(MIN_STUCK_S * sfreq), length // 2)
    is_stuck = _contains_run(steps, stuck_length, *(bounds[:, :, None] + row_offsets))
    flat_length = min(math.ceil(MIN_FLAT_S * sfreq), length)
    is_flat = _contains_run(np.flatnonzero(is_unchanged[checked_rows].min(axis=0)), flat_length, *bounds)
    return np.where(is_stuck | is_flat[:, None], 0, deviations)


def choose_min_deviation(deviations: np.ndarray, max_deviation: float = MAX_DEAD_UV) -> float:
    """Return the deviation of a dead channel. It is a power of two, so that single windows do not move it."""
    live = deviations[deviations > 0]
    return min(max_deviation, 2.0 ** round(math.log2(DEAD_RATIO * np.median(live)))) if live.size else 0.0


def contains_any(sorted_indices: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return, for each range from `firsts` to `stops`, whether one of `sorted_indices` lies in it."""
    return np.searchsorted(sorted_indices, stops) > np.searchsorted(sorted_indices, firsts)


def _measure_detrended(window: np.ndarray, ramp: np.ndarray) -> np.ndarray:
    """Return each row's standard deviation without its component along the unit vector `ramp`."""
    centered = window - window.mean(axis=1, keepdims=True)
    energies = np.einsum("ij,ij->i", centered, centered) - (centered @ ramp) ** 2
    return np.sqrt(energies.clip(0) / len(ramp))


def _find_saturated(window: np.ndarray) -> np.ndarray:
    """Mark the rows that have most samples at one extreme, and few at the other."""
    extremes = np.array([window.min(axis=1), window.max(axis=1)])
    lower_shares, higher_shares = np.sort((window == extremes[:, :, None]).mean(axis=2), axis=0)
    return (higher_shares > MIN_SATURATED_SHARE) & (lower_shares < MAX_OPPOSITE_SHARE)


def _contains_run(steps: np.ndarray, length: int, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return whether each range has `length` equal samples. Those at `steps` equal their successors."""
    step_count = max(length, MIN_RUN_SAMPLES) - 1
    lasts = steps[step_count - 1 :]
    run_starts = steps[: len(lasts)][lasts - steps[: len(lasts)] == step_count - 1]
    return contains_any(run_starts, firsts, stops - step_count)

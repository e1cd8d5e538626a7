"""Compare the amplitude of new windows with that of the training windows, to detect a wrong unit."""

import numpy as np

MAX_RATIO = 50  # voltage units are 1000 times apart, and subjects or states rarely 10 times
FLAT_RATIO = 1e-10  # below this fraction of the expected amplitude, a channel holds only rounding error


def measure_window_amplitudes(windows: np.ndarray, expected: float) -> np.ndarray:
    """Return the median standard deviation of each of (n, channels, time) `windows`, in their unit.

    Flat and NaN channels do not count, and a window without others gives NaN. `expected` is the order of
    magnitude of a signal, which tells flat channels from small ones.
    """
    deviations = windows.std(axis=2, dtype=np.float64)
    is_live = deviations > FLAT_RATIO * expected
    ordered = np.sort(np.where(is_live, deviations, np.nan), axis=1)
    return ordered[np.arange(len(ordered)), is_live.sum(axis=1) // 2]


def is_in_range(amplitudes: np.ndarray, expected: float) -> np.ndarray:
    """Mark the amplitudes that are within a factor of `MAX_RATIO` of `expected`."""
    return (amplitudes >= expected / MAX_RATIO) & (amplitudes <= expected * MAX_RATIO)


def check_amplitudes(amplitudes: np.ndarray, expected: float, name: str, remedy: str) -> None:
    """Raise ``ValueError`` if the median of the amplitudes that are not NaN is out of range.

    `name` says whose amplitudes they are, and `remedy` how the caller corrects the unit.
    """
    live = amplitudes[~np.isnan(amplitudes)]
    if len(live) and not is_in_range(actual := np.median(live), expected):
        ratio, direction = max((actual / expected, "larger"), (expected / actual, "smaller"))
        raise ValueError(
            f"{name} has an amplitude of {actual:.3g}, which is {ratio:,.0f} times {direction} than the "
            f"{expected:.3g} of the model's training windows, so its unit is probably different. {remedy}"
        )

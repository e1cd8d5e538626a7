"""The sampling rate and the gaps that a vector of timestamps implies."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from stsenet.interfaces.reader import Gap

RATE_TOLERANCE = 0.01  # timestamps are rounded, and may come from another clock than the samples
LOWEST_RATE_HZ = 16  # a lower rate means that the time column is not in seconds
SHORTEST_PERIOD_S = 2e-5  # a shorter step is one within a burst
JITTER_SAMPLES = 513  # delayed samples catch up within this many, an odd number
PACKET_SAMPLES = 32  # jitter steps back by less than a packet
TIME_LABEL = re.compile(r"t|times?|time[ _]?stamps?|sec(onds)?|elapsed[ _]?time", re.IGNORECASE)


def interpret_timestamps(
    name: str,
    times: np.ndarray,
    unit: str,
    sfreq: float | None,
    stated_rate: float | None = None,
    nominal_rates: Sequence[float] = (),
) -> tuple[float | None, Sequence[Gap]]:
    """Return the rate and the gaps.

    The file's `stated_rate` wins. The caller's `sfreq` must agree with the timestamps. Without either, the
    rate is the one of the device's `nominal_rates` that agrees with them, or else the one that they imply.
    """
    if invalid_rows := np.flatnonzero(~np.isfinite(times)).tolist():
        raise ValueError(f"{name}: the time of sample {invalid_rows[0] + 1} is no number. Remove the row.")
    steps = np.diff(times)
    if len(times) < 3 or not (period := _estimate_period(steps)):
        return sfreq, []
    period = _fit_period(times, period)
    is_gap = _find_gaps(times, period)
    scales = {"s": [1.0], "sec": [1.0], "ms": [1e3]}.get(unit.lower(), [1.0, 1e3, 1e6])
    rate = next((scale / period for scale in scales if scale >= LOWEST_RATE_HZ * period > 0), math.nan)
    if math.isclose(period, 1) and not unit:  # sample numbers
        sfreq = stated_rate or sfreq
        rate = sfreq or math.nan
    elif stated_rate:
        sfreq = stated_rate
    elif sfreq is None and not math.isnan(rate):
        # A whole number is taken where the timestamps' rounding allows it.
        uncertainty = max(np.ptp(steps[~is_gap]) / steps[~is_gap].sum() * (1 + is_gap.sum()), 1e-6)
        rounded = round(rate, 0 if math.isclose(rate, round(rate), rel_tol=uncertainty) else 4)
        sfreq = float(next((nominal for nominal in nominal_rates if _agree(nominal, rate)), rounded))
    elif sfreq is None or not any(_agree(sfreq * period, scale) for scale in scales):
        expected = f"a rate of {sfreq:g} Hz. Leave `sfreq` out" if sfreq else "EEG. Export every raw sample"
        raise ValueError(
            f"{name} has timestamps in steps of {period:g}{unit and ' '}{unit}, which is not {expected}, "
            "or correct the timestamps."
        )
    if sfreq is None:
        return None, []
    resumed = np.flatnonzero(is_gap) + 1
    delays = np.split((times - times[0]) / period - np.arange(len(times)), resumed)  # in samples
    lost = [
        after[:JITTER_SAMPLES].min() - before[-JITTER_SAMPLES:].min() for before, after in pairwise(delays)
    ]
    lengths = np.nan_to_num(np.divide(lost, rate)).clip(0).round(6)
    return sfreq, list(map(Gap, (resumed / sfreq).tolist(), lengths.tolist()))


def _agree(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=RATE_TOLERANCE)


def _estimate_period(steps: np.ndarray) -> float:
    """Return the mean step without outliers. Where samples arrive in bursts, the long steps count too."""
    for quantile in (0.99, 0.999):
        usual = steps[(steps >= 0) & (steps <= 1.6 * np.quantile(np.abs(steps), quantile, method="lower"))]
        if usual.size and usual.mean() > max(usual.std(), SHORTEST_PERIOD_S):
            break
    return float(usual.mean()) if usual.size else 0.0


def _find_gaps(times: np.ndarray, period: float) -> np.ndarray:
    """Return which steps are a lasting delay, or go back further than jitter does, which is a join."""
    delays = times - times[0] - period * np.arange(len(times))
    trailing = {"size": JITTER_SAMPLES, "mode": "nearest", "origin": JITTER_SAMPLES // 2}
    highest_before = maximum_filter1d(delays, **trailing)
    lowest_after = minimum_filter1d(delays[::-1], **trailing)[::-1]
    steps = np.diff(times)
    usual_jitter = np.quantile(np.abs(steps - period), 0.99, method="lower")
    is_lasting = lowest_after[1:] - highest_before[:-1] > period / 2
    is_join = steps < -min(8 * usual_jitter, PACKET_SAMPLES * period)
    return is_join | (is_lasting & (steps - period > 2 * usual_jitter))


def _fit_period(times: np.ndarray, period: float) -> float:
    """Refine `period` to the slope that the gapless parts share. Of a burst, the last sample counts."""
    parts = np.cumsum([0, *_find_gaps(times, period)])
    samples = pd.DataFrame({"index": range(len(times)), "time": times - times[0], "part": parts})
    samples = samples[np.abs(np.diff(times, append=np.inf)) > period / 2]
    centered = samples - samples.groupby("part").transform("mean")
    variance = (centered["index"] ** 2).sum()
    return float(centered["index"] @ centered["time"] / variance) if variance else period

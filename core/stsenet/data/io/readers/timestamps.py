"""The sampling rate and the gaps that a vector of timestamps implies."""

import math
import re
from collections.abc import Sequence

import numpy as np

from stsenet.interfaces.reader import Gap

RATE_TOLERANCE = 0.01  # timestamps are rounded, and may come from another clock than the samples
LOWEST_RATE_HZ = 16  # a lower rate means that the time column is not in seconds
TIME_LABEL = re.compile(r"t|times?|time[ _]?stamps?|sec(onds)?|elapsed[ _]?time", re.IGNORECASE)


def interpret_timestamps(
    name: str, times: np.ndarray, unit: str, sfreq: float | None
) -> tuple[float | None, Sequence[Gap]]:
    """Return the rate that the timestamps imply, or else `sfreq`, and the gaps."""
    steps = np.diff(times)
    # A step backwards is a join.
    is_gap = (steps < 0) | (steps > 1.6 * np.quantile(steps, 0.99, method="lower"))
    if (period := steps[~is_gap].mean() if not is_gap.all() else 0) <= 0:
        return sfreq, []
    scales = {"s": [1.0], "sec": [1.0], "ms": [1e3]}.get(unit.lower(), [1.0, 1e3, 1e6])
    rates = [scale / period for scale in scales]
    if math.isclose(period, 1) and not unit:
        pass  # sample numbers
    elif sfreq is not None:
        if not any(math.isclose(rate, sfreq, rel_tol=RATE_TOLERANCE) for rate in rates):
            raise ValueError(
                f"{name} has timestamps in steps of {period:g}{unit and ' '}{unit}, which is not a rate "
                f"of {sfreq:g} Hz. Leave `sfreq` out, or correct the timestamps."
            )
    elif plausible := [rate for rate in rates if rate >= LOWEST_RATE_HZ]:
        # A whole number is taken where the timestamps' rounding allows it.
        uncertainty = max(np.ptp(steps[~is_gap]) / steps[~is_gap].sum() * (1 + is_gap.sum()), 1e-6)
        is_whole = math.isclose(plausible[0], round(plausible[0]), rel_tol=uncertainty)
        sfreq = float(round(plausible[0], 0 if is_whole else 4))
    if sfreq is None:
        return None, []
    indices = np.flatnonzero(is_gap).tolist()
    return sfreq, [
        Gap((index + 1) / sfreq, max(0.0, float(steps[index] / period - 1) / sfreq)) for index in indices
    ]

"""The sampling rates that the paper's dyadic bands accept: within 3% of 2^f Hz, from 8 Hz up."""

import math

LOWEST_HZ = 8
HIGHEST_HZ = 65_536
TOLERANCE = 0.03


def get_nominal_rate(sfreq: float) -> int:
    """Return the 2^f that is nearest to `sfreq` by ratio."""
    if not 0 < sfreq <= HIGHEST_HZ:
        raise ValueError(
            f"A sampling rate of {sfreq} Hz is impossible: give one from {LOWEST_HZ} to {HIGHEST_HZ} Hz."
        )
    return max(LOWEST_HZ, 2 ** round(math.log2(sfreq)))


def get_model_rate(sfreq: float) -> float:
    """Return `sfreq` if every model accepts it, and otherwise the rate to resample to."""
    nominal = get_nominal_rate(sfreq)
    return float(sfreq if abs(sfreq / nominal - 1) <= TOLERANCE else nominal)

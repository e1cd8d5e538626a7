"""Voltage units: as sources write them, and as the amplitude implies them."""

import re
from collections.abc import Iterable

import numpy as np

_MICROVOLTS_PER_UNIT = {"v": 1e6, "mv": 1e3, "uv": 1.0, "nv": 1e-3}
# The micro sign and the Greek mu, and how Latin-1 shows their UTF-8 and Shift JIS bytes.
_MICRO_PREFIX = re.compile("[Mm]icro|µ|μ|Âµ|Î¼|\x83Ê")
# The range of EEG's standard deviation in each unit.
AMPLITUDE_RANGES = {"V": (0, 5e-4), "mV": (2e-3, 0.2), "uV": (0.4, 5000)}
DRIFT_DEGREE = 3


def get_microvolts_per_unit(unit: str) -> float:
    """Return µV per `unit`, or 0 if it is no voltage."""
    symbol = re.sub(r" ?v(olts?)?$", "v", _MICRO_PREFIX.sub("u", unit).strip().lower().replace("milli", "m"))
    return _MICROVOLTS_PER_UNIT.get(symbol, 0.0)


def check_unit(unit: str | None) -> None:
    """Raise unless `unit` is a voltage or None."""
    if unit is not None and not get_microvolts_per_unit(unit):
        raise ValueError(f"unit is {unit!r}, but must be a voltage: V, mV, uV or nV.")


def measure_detrended_amplitude(excerpts: Iterable[np.ndarray]) -> float | None:
    """Return the median standard deviation of short (channels, time) excerpts, without electrode drift.

    Flat and non-finite channels do not count. The result is None if there are no others.
    """
    deviations: list[float] = []
    for excerpt in excerpts:
        excerpt = excerpt[np.isfinite(excerpt).all(axis=1)]
        degree = min(DRIFT_DEGREE, excerpt.shape[1] // 8)
        basis, _ = np.linalg.qr(np.vander(np.linspace(-1, 1, excerpt.shape[1]), degree + 1))
        residual = (excerpt - excerpt @ basis @ basis.T).std(axis=1)
        deviations.extend(residual[residual > 1e-9 * np.abs(excerpt).max(axis=1)])
    return float(np.median(deviations)) if deviations else None


def infer_unit(amplitude: float | None) -> str | None:
    """Return the unit in which EEG has this standard deviation, or None if the value is ambiguous."""
    if amplitude is None:
        return "uV"
    return next((unit for unit, (low, high) in AMPLITUDE_RANGES.items() if low <= amplitude <= high), None)

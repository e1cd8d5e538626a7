"""Exact 95% intervals for counted events."""

from scipy import special

from stsenet.statistics.means import ALPHA


def compute_binomial_interval(count: float, total: float) -> tuple[float, float]:
    """Return the Clopper-Pearson interval of `count` / `total`."""
    return (
        special.betaincinv(count, total - count + 1, ALPHA / 2) if count > 0 else 0.0,
        special.betaincinv(count + 1, total - count, 1 - ALPHA / 2) if count < total else 1.0,
    )


def compute_poisson_interval(count: float, exposure: float) -> tuple[float, float]:
    """Return Garwood's interval of `count` / `exposure`."""
    low = special.gammaincinv(count, ALPHA / 2) if count > 0 else 0.0
    return low / exposure, special.gammaincinv(count + 1, 1 - ALPHA / 2) / exposure

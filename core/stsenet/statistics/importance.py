"""How much worse a variant scores without the information in one band or channel."""

import numpy as np

from stsenet.statistics.comparison import Design
from stsenet.statistics.means import (
    ALPHA,
    OVERLAP_FACTOR,
    adjust_holm,
    compute_sign_p_value,
)
from stsenet.statistics.scores import Score


def estimate_importance(
    decreases: np.ndarray, design: Design, score: Score, families: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Return the columns from ``decrease`` on, each (..., removals), for (..., removals, units) decreases.

    Holm's correction covers each of the (removals,) `families` apart: bands and channels are two questions.
    """
    # A band or channel without information is at chance, however well the model does with the others.
    estimate = design.estimate_mean(decreases).inflate(OVERLAP_FACTOR if design.has_overlap else 1)
    margin, span = estimate.compute_margin(), score.maximum - score.minimum
    # The bound from the signs is not multiplied, or eight subjects could never single out one of 7 channels.
    p_holm = estimate.compute_p_value()
    for mask in [slice(None)] if families is None else np.unique(families)[:, None] == families:
        p_holm[..., mask] = adjust_holm(p_holm[..., mask]).clip(compute_sign_p_value(decreases.shape[-1]))
    return {
        "decrease": estimate.mean,
        "ci_low": np.clip(estimate.mean - margin, -span, span),
        "ci_high": np.clip(estimate.mean + margin, -span, span),
        "p_holm": p_holm,
        "significant": (p_holm < ALPHA) & (estimate.mean > 0),
    }

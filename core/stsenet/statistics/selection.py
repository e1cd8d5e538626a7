"""Correct the score of a grid's best point for having been chosen on that score."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stsenet.statistics.comparison import pivot_units
from stsenet.statistics.means import ROUNDING_ERROR
from stsenet.statistics.scores import Score

BOOTSTRAP_COUNT = 2000


def correct_best_score(values: np.ndarray, clusters: np.ndarray, weights: np.ndarray) -> float:
    """Estimate what choosing the point with the highest mean scores on units that had no part in the choice.

    Each bootstrap sample of whole clusters (of units, if there is one cluster) chooses a point. A unit gets
    the mean score of the points chosen without it. The seed is fixed, so the result is reproducible.

    Parameters
    ----------
    values : numpy.ndarray, shape (points, units)
        Scores, of which higher is better. There must be two units or more.
    clusters, weights : numpy.ndarray, shape (units,)
    """
    groups = pd.factorize(clusters)[0] if len(set(clusters)) > 1 else np.arange(len(clusters))
    group_count = groups.max() + 1
    rng = np.random.default_rng(0)
    draws = rng.multinomial(group_count, np.full(group_count, 1 / group_count), BOOTSTRAP_COUNT)[:, groups]
    means = (draws * weights) @ values.T / (draws @ weights)[:, None]
    is_chosen = means >= means.max(axis=1, keepdims=True) - ROUNDING_ERROR
    chosen_scores = (is_chosen / is_chosen.sum(axis=1, keepdims=True)) @ values
    return float(np.average(np.average(chosen_scores, axis=0, weights=draws == 0), weights=weights))


def correct_grids(
    overall: pd.DataFrame,
    units: pd.DataFrame,
    score: Score,
    grids: Mapping[str, Sequence[str]],
    failed: Collection[str] = (),
) -> pd.DataFrame:
    """Add the corrected score of each grid's best point to `overall`.

    Parameters
    ----------
    overall : pandas.DataFrame
        With ``variant``, the score and its interval.
    units, score, failed
        As in `compare_variants`.
    grids : mapping
        `StudyRecord.grids`.

    Returns
    -------
    pandas.DataFrame
        If any grid has two points to choose from, with ``corrected_<score>`` and its interval, which is
        that of the score, moved by the correction. Other rows hold NaN there.
    """
    scores, rows = overall.set_index("variant")[score.column_names], {}
    for points in grids.values():
        names = [name for name in points if name not in failed]
        values, clusters, weights = pivot_units(units[units.variant.isin(names)], score, names)
        if min(values.shape) < 2:
            continue
        means = np.average(values, axis=1, weights=weights)
        best_index = np.argmax(score.sign * means)
        bias = means[best_index] - score.sign * correct_best_score(score.sign * values, clusters, weights)
        best = names[best_index]
        reported = scores.loc[best].to_numpy(float)
        rows[best] = np.clip(reported - bias, score.minimum, score.maximum).round(12)
    columns = create_corrected_score(score).column_names
    return overall.join(pd.DataFrame(rows.values(), list(rows), columns), on="variant") if rows else overall


def create_corrected_score(score: Score) -> Score:
    """Return the score whose columns `correct_grids` adds."""
    return replace(score, name=f"corrected_{score.name}", heading=f"{score.heading}, corrected for selection")

"""Compare each variant and reference with the baseline, over the held-out units."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stsenet.statistics.means import (
    ALPHA,
    MINIMUM_UNIT_COUNT,
    OVERLAP_FACTOR,
    POWER,
    MeanEstimate,
    adjust_holm,
    compute_overlap_factor,
    compute_sign_p_value,
    estimate_mean,
)
from stsenet.statistics.scores import Score

CHANCE = "chance"
BETTER, WORSE, UNCLEAR = "better", "worse", "no clear difference"
TOO_FEW_UNITS, FAILED = "too few units", "failed"
COMPARISON_NAMES = ["difference", "ci_low", "ci_high", "p_value", "p_holm", "detectable_difference"]
NEGLIGIBLE_ERROR_RATIO = 0.1
SMALL_SAMPLE_TERM = 6  # by simulation: two classifiers at chance on 6 to 12 subjects need more than doubling


@dataclass(frozen=True, eq=False)
class Design:
    """How the held-out units depend on each other.

    Attributes
    ----------
    clusters, weights : numpy.ndarray, shape (units,)
        Units in one cluster share a trained model.
    has_overlap : bool
        Whether the models of one fold train on the units that another fold holds out.
    """

    clusters: np.ndarray
    weights: np.ndarray
    has_overlap: bool = False

    @property
    def cluster_count(self) -> int:
        return len(set(self.clusters))

    def estimate_mean(self, values: np.ndarray) -> MeanEstimate:
        """Estimate the weighted mean of (..., units) `values`."""
        return estimate_mean(values, self.clusters, self.weights)

    def summarize(
        self, score: Score, values: np.ndarray, weights: np.ndarray, variance_factor: float | np.ndarray
    ) -> dict[str, float]:
        """Return the mean of (seeds, units) `values` with its interval. A unit of weight 0 is left out."""
        values, clusters, weights = values[:, weights > 0], self.clusters[weights > 0], weights[weights > 0]
        estimate = estimate_mean(values.mean(axis=0), clusters, weights).inflate(variance_factor)
        if self.cluster_count == 1:
            estimate = estimate.add_seed_variance(np.average(values, axis=1, weights=weights))
        elif len(set(clusters)) == 1:  # the one cluster that has a score shows nothing of the others
            estimate = estimate.inflate(np.nan)
        return score.summarize_estimate(estimate, len(weights))


def compare_variants(
    units: pd.DataFrame,
    score: Score,
    variants: Sequence[str],
    references: Sequence[str],
    failed: Collection[str] = (),
    *,
    has_overlap: bool = False,
    seed_scores: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Test each variant and reference against the first variant.

    Parameters
    ----------
    units : pandas.DataFrame
        A row for each variant and held-out unit, with ``variant``, ``unit``, ``cluster``, ``weight`` and
        the column ``score.name``, averaged over seeds. Units without a score for all rows are ignored.
    score : Score
    variants, references : sequence of str
        Holm's correction covers the variants. Each reference answers its own question, uncorrected.
    failed : collection of str
        Those with a failed run, which are not compared.
    has_overlap : bool
        As in `Design`.
    seed_scores : pandas.DataFrame, optional
        The score of each row (the index) with each seed (the columns). Only a single cluster needs it.

    Returns
    -------
    pandas.DataFrame
        Indexed by the variants and then the references, with `COMPARISON_NAMES` and ``verdict``.
        ``difference`` is the row's score minus the baseline's.
    """
    names = [*variants, *references]
    complete = [name for name in names if name not in failed]
    table = pd.DataFrame(np.nan, pd.Index(names, name="variant"), COMPARISON_NAMES)
    table["verdict"] = [FAILED if name in failed else "" for name in names]
    values, clusters, weights = pivot_units(units, score, complete)
    if variants[0] in failed or len(complete) < 2 or not values.size:
        return table
    columns = compare_scores(
        values,
        Design(clusters, weights, has_overlap),
        score,
        [name for name in references if name not in failed],
        None if seed_scores is None else seed_scores.loc[complete].to_numpy(),
    )
    for name, column in columns.items():
        table.loc[complete[1:], name] = column
    return table


def pivot_units(
    units: pd.DataFrame, score: Score, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (names, units) scores of the units that all `names` scored, their clusters and weights."""
    scores = units.pivot(index="unit", columns="variant", values=score.name).reindex(columns=names).dropna()
    rows = units.drop_duplicates("unit").set_index("unit").loc[scores.index]
    return scores.to_numpy(float).T, rows.cluster.to_numpy(), rows.weight.to_numpy(float)


def compare_scores(
    values: np.ndarray,
    design: Design,
    score: Score,
    references: Sequence[str] = (),
    seed_scores: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Compute the columns of `compare_variants` from arrays, for any number of studies at once.

    Parameters
    ----------
    values : numpy.ndarray, shape (..., rows, units)
        The scores of the variants, and then of the `references`.
    design : Design
    score : Score
    references : sequence of str
    seed_scores : numpy.ndarray, shape (..., rows, seeds), optional

    Returns
    -------
    dict of str to numpy.ndarray, shape (..., rows - 1)
    """
    baseline, others = values[..., :1, :], values[..., 1:, :]
    variant_count, unit_count = others.shape[-2] - len(references), values.shape[-1]
    is_chance = np.array([False] * variant_count + [name == CHANCE for name in references])
    is_constant = is_chance & np.isfinite(score.chance)
    chance = others[..., is_chance, :] if is_chance.any() else np.full_like(baseline, score.chance)

    estimate = design.estimate_mean(others - baseline)
    if design.has_overlap:
        advantage = design.estimate_mean(score.sign * ((others + baseline) / 2 - chance))
        factors = compute_overlap_factor(advantage, OVERLAP_FACTOR + SMALL_SAMPLE_TERM / unit_count)
        estimate = estimate.inflate(np.where(is_chance | np.isnan(factors), OVERLAP_FACTOR, factors))
    is_testable = np.full_like(is_chance, design.cluster_count > 1)
    if design.cluster_count == 1 and seed_scores is not None:
        # Only other seeds show whether the one model was lucky. But no luck in training beats chance.
        is_testable = is_chance | (seed_scores.shape[-1] > 1)
        seed_differences = seed_scores[..., 1:, :] - seed_scores[..., :1, :]
        estimate = estimate.add_seed_variance(seed_differences * ~is_chance[:, None])

    smallest_p = compute_sign_p_value(unit_count)
    is_decisive = is_chance & _has_negligible_error(baseline, chance, design, score)
    p_values = np.where(is_decisive, smallest_p, np.maximum(estimate.compute_p_value(), smallest_p))
    # A held-out unit is missing from its own class's training data, which can push a score below chance.
    is_artifact = design.has_overlap & is_constant & (score.sign * estimate.mean > 0)
    p_values = np.where(is_testable & ~is_artifact, p_values, 1.0)
    p_holm = np.concatenate([adjust_holm(p_values[..., :variant_count]), p_values[..., variant_count:]], -1)
    verdicts = np.where(p_holm >= ALPHA, UNCLEAR, np.where(score.sign * estimate.mean > 0, BETTER, WORSE))

    span = score.maximum - score.minimum
    limits = [np.where(is_constant, score.chance - score.maximum, -span)]
    limits.append(np.where(is_constant, score.chance - score.minimum, span))
    margin = np.where(is_testable, estimate.compute_margin(), np.nan)
    alphas = ALPHA / np.array([variant_count] * variant_count + [1] * len(references))
    detectable = estimate.compute_margin(alphas, POWER)
    detectable = np.where((smallest_p >= alphas) | (detectable > span), np.inf, detectable)
    return {
        "difference": estimate.mean,
        "ci_low": np.clip(estimate.mean - margin, *limits),
        "ci_high": np.clip(estimate.mean + margin, *limits),
        "p_value": p_values,
        "p_holm": p_holm,
        "detectable_difference": np.where(np.isnan(margin), np.nan, detectable),
        "verdict": np.where(is_testable & (unit_count >= MINIMUM_UNIT_COUNT), verdicts, TOO_FEW_UNITS),
    }


def _has_negligible_error(values: np.ndarray, chance: np.ndarray, design: Design, score: Score) -> np.ndarray:
    """Whether `values` beat `chance` on every unit, with at most `NEGLIGIBLE_ERROR_RATIO` of its error.

    The signs then decide. The t-test can miss even a perfect regression, as chance's own errors vary.
    """
    errors, chance_errors = np.abs(values - score.perfect_value), np.abs(chance - score.perfect_value)
    is_small = errors @ design.weights <= NEGLIGIBLE_ERROR_RATIO * (chance_errors @ design.weights)
    return is_small & (errors < chance_errors).all(axis=-1)

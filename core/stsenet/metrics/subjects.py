"""Evaluate a study whose held-out units are subjects: classification or regression, under any split."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stsenet.metrics.confounds import CONFOUNDS, compare_with_confounds
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.importance import tabulate_importance
from stsenet.metrics.records import StudyRecord
from stsenet.metrics.results import summarize_costs, tabulate_results
from stsenet.metrics.scorer import ScoredVariant, Scorer, SubjectValues
from stsenet.statistics.comparison import CHANCE, UNCLEAR, WORSE, Design, compare_variants
from stsenet.statistics.counts import compute_binomial_interval
from stsenet.statistics.means import OVERLAP_FACTOR, compute_overlap_factor
from stsenet.statistics.selection import correct_grids


def evaluate_subjects(study: StudyRecord, scorer: Scorer) -> Evaluation:
    """Score every run with `scorer`, and compare the variants over the held-out subjects."""
    holdout, score, runs = scorer.holdout, scorer.scores[0], study.group_runs()
    design = Design(holdout.clusters, scorer.weights, holdout.has_overlap)
    scored = {name: scorer.score_variant(runs[name]) for name in runs}
    # A variant with a failed run gets no score, as its other runs would flatter it.
    complete = {name: scored[name] for name in runs if all(run.result for run in runs[name])}
    failed = set(runs) - set(complete)

    units = _tabulate_units(scored, scorer)
    seed_scores = _tabulate_seed_scores(complete, design)
    comparison = compare_variants(
        units,
        score,
        study.variants,
        study.references,
        failed,
        has_overlap=design.has_overlap,
        seed_scores=seed_scores,
    )
    rows = [
        {"variant": name, **_summarize_scores(name, complete, scorer, design), **summarize_costs(runs[name])}
        for name in runs
    ]
    overall = pd.DataFrame(rows).join(comparison, on="variant")
    confirm_chance_verdict(overall, overall[scorer.scores[1].name])
    if study.settings.get(CONFOUNDS) and not holdout.is_confounded_with_time:
        p_values = compare_with_confounds(study, complete, design.has_overlap)
        overall["p_beyond_confounds"] = overall.variant.map(p_values)
    if holdout.is_confounded_with_time:
        overall[["p_value", "p_holm", "detectable_difference"]] = np.nan
        overall.loc[overall.failed_runs == 0, "verdict"] = ""
    overall = correct_grids(overall, units, score, study.grids, failed)
    run_scores = {run: scores for variant in scored.values() for run, scores in variant.run_scores.items()}
    variant_runs = {name: runs[name] for name in study.variants if name in complete}
    return Evaluation(
        summary=overall.copy(),
        overall=overall,
        results=tabulate_results(study, run_scores, ["fold", "seed", score.name, scorer.scores[1].name]),
        units=units,
        scores=scorer.scores,
        unit="subject",
        tables=scorer.create_tables(complete) | tabulate_importance(variant_runs, scorer, design),
        has_overlap=design.has_overlap,
        is_confounded_with_time=holdout.is_confounded_with_time,
    )


def _tabulate_units(scored: Mapping[str, ScoredVariant], scorer: Scorer) -> pd.DataFrame:
    """Return ``units.csv``: each subject's score, averaged over the seeds that have one."""
    holdout, name, tables = scorer.holdout, scorer.scores[0].name, []
    for variant, row in scored.items():
        scores = np.ma.masked_invalid(row.subject_scores).mean(axis=0).filled(np.nan)
        columns = {"unit": holdout.subjects, "cluster": holdout.clusters, name: scores}
        tables.append(pd.DataFrame({"variant": variant, **columns, "weight": scorer.weights}))
    return pd.concat(tables).dropna(subset=name, ignore_index=True)


def _tabulate_seed_scores(complete: Mapping[str, ScoredVariant], design: Design) -> pd.DataFrame:
    """Return the compared score by variant and seed. A reference's one seed stands for all."""
    means = [np.average(row.subject_scores, axis=1, weights=design.weights) for row in complete.values()]
    return pd.DataFrame(np.broadcast_arrays(*means), list(complete))


def _summarize_scores(
    name: str, complete: Mapping[str, ScoredVariant], scorer: Scorer, design: Design
) -> dict[str, float]:
    """Return each score with its interval, or NaN."""
    summary = {column: np.nan for score in scorer.scores for column in score.column_names}
    if name not in complete:
        return summary
    compared, variant = scorer.scores[0], complete[name]
    is_inflated = design.has_overlap and name != CHANCE
    factor = np.array(OVERLAP_FACTOR if is_inflated else 1)
    if is_inflated and CHANCE in complete:  # a lost worker can fail any run
        advantages = variant.subject_scores.mean(axis=0) - complete[CHANCE].subject_scores[0]
        factor = compute_overlap_factor(design.estimate_mean(compared.sign * advantages))
    linearized = scorer.linearize(variant.sums)
    linearized[compared.name] = SubjectValues(variant.subject_scores, design.weights)
    for score in (score for score in scorer.scores if score.name in linearized):
        summary |= design.summarize(score, *linearized[score.name], factor)
        if score in scorer.proportions:  # equal values have no variance
            count = linearized[score.name].weights.sum()
            summary = score.widen_interval(
                summary, compute_binomial_interval(summary[score.name] * count, count)
            )
    return summary


def confirm_chance_verdict(overall: pd.DataFrame, scores: pd.Series) -> None:
    """Withdraw "beats chance" if the second score, given as `scores`, is no better than chance's.

    With skewed targets, a constant near their median has a lower MAE than their mean, but no higher R².
    """
    is_unconfirmed = (overall.variant == CHANCE) & (overall.verdict == WORSE) & (scores >= scores.iloc[0])
    overall.loc[is_unconfirmed, ["p_value", "p_holm", "verdict"]] = [1.0, 1.0, UNCLEAR]

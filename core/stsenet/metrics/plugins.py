"""The further columns that the metrics under a study's `metrics` key add to its summary."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from stsenet.interfaces.metric import Metric
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.holdout import find_clusters
from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.registry.discovery import get_short_name
from stsenet.registry.parts import resolve_part
from stsenet.statistics.comparison import CHANCE, Design
from stsenet.statistics.means import OVERLAP_FACTOR, ROUNDING_ERROR
from stsenet.statistics.scores import Score

Tabulate = Callable[[StudyRecord, RunRecord], pd.DataFrame]
"""Returns a run's columns of ``predictions.csv``, from ``label`` on."""
REMEDY = "remove it from `metrics` and run `stsenet ablate` again, which reuses the stored runs."


def add_metrics(study: StudyRecord, evaluation: Evaluation, tabulate: Tabulate) -> Evaluation:
    """Add each metric's mean over subjects, with its interval, to `overall` and `summary`.

    A patient's row of `summary` gets that patient's score. A row with a failed run gets none.
    """
    metrics = _create_metrics(study, set(evaluation.summary))
    if not metrics or not any(run.result for run in study.runs):
        return evaluation
    values, clusters = _score_subjects(study, metrics, tabulate), _cluster_subjects(study)
    rows = []
    for index, row in enumerate(evaluation.summary.itertuples()):
        selected = values[(values.variant == row.variant) & (row.failed_runs == 0)]
        if index >= len(evaluation.overall):
            selected = selected[selected.subject == row.patient]
        factor = OVERLAP_FACTOR if evaluation.has_overlap and row.variant != CHANCE else 1
        rows.append(dict.fromkeys((name for score in metrics for name in score.column_names), np.nan))
        for score, scored in selected.groupby("score", sort=False):
            by_seed = scored.pivot_table("value", "seed", "subject").reindex(columns=clusters.index)
            rows[-1] |= summarize_subjects(score, by_seed, clusters, factor)
    columns = pd.DataFrame(rows, dtype=float)
    summary, overall = evaluation.summary.join(columns), evaluation.overall.join(columns)
    return replace(evaluation, summary=summary, overall=overall, metrics=list(metrics))


def summarize_subjects(
    score: Score, by_seed: pd.DataFrame, clusters: pd.Series, variance_factor: float
) -> dict[str, float]:
    """Return the mean of (seeds, subjects) scores, with its interval. A missing one is the subject's mean."""
    means = by_seed.mean()
    design = Design(clusters[means.index].to_numpy(), np.ones(len(means)))
    values, weights = by_seed.fillna(means).to_numpy(float), means.notna().to_numpy(float)
    return design.summarize(score, values, weights, variance_factor)


def check_score(metric: Metric, value: object) -> float:
    """Return the result of ``metric.compute_score``. Raise ``ValueError`` unless it is NaN or in range."""
    if not isinstance(value, Real | np.bool_):
        raise ValueError(f"compute_score returned a value of type {type(value).__name__}, not one number.")
    score, tolerance = float(value), np.sqrt(ROUNDING_ERROR)  # outputs are float32
    if np.isinf(score) or score < metric.minimum - tolerance or score > metric.maximum + tolerance:
        raise ValueError(
            f"compute_score returned {score:g}, but a score is NaN or a finite number from its minimum "
            f"({metric.minimum:g}) to its maximum ({metric.maximum:g})."
        )
    return score


def _create_metrics(study: StudyRecord, column_names: set[str]) -> dict[Score, Metric]:
    metrics = {}
    for item in study.settings.get("metrics", []):
        try:
            part = resolve_part("metric", item)
            metric = part.factory(**part.options)
        except Exception as error:
            raise ValueError(
                f"The study's metric {item['use']} cannot be loaded: {error}\n"
                f"Install or correct it, or {REMEDY}"
            ) from error
        name = metric.name or get_short_name(part.use)
        score = Score(name, name, metric.minimum, metric.maximum, metric.higher_is_better, format_spec=".4g")
        if taken := column_names.intersection(score.column_names):
            raise ValueError(
                f"The metric {part.use} needs the column {min(taken)!r}, which summary.csv already has. Give "
                f"it another `name` attribute, or {REMEDY}"
            )
        column_names.update(score.column_names)
        metrics[score] = metric
    return metrics


def _score_subjects(study: StudyRecord, metrics: Mapping[Score, Metric], tabulate: Tabulate) -> pd.DataFrame:
    """Return a row for each variant, seed, subject and metric whose score is defined."""
    rows = []
    for run, table, outputs in _iterate_subjects(study, tabulate):
        subject = table.subject[0]
        for score, metric in metrics.items():
            try:
                value = check_score(metric, metric.compute_score(table.copy(), outputs.copy()))
            except Exception as error:
                raise ValueError(
                    f"The metric {score.name} failed on {run.variant}, subject {subject}, seed {run.seed}: "
                    f"{type(error).__name__}: {error}\nCorrect it, or {REMEDY}"
                ) from error
            rows.append((run.variant, run.seed, subject, score, value))
    return pd.DataFrame(rows, columns=["variant", "seed", "subject", "score", "value"]).dropna()


def _iterate_subjects(
    study: StudyRecord, tabulate: Tabulate
) -> Iterator[tuple[RunRecord, pd.DataFrame, np.ndarray]]:
    """For each variant, seed and subject, yield a run and the arguments of `Metric.compute_score`."""
    groups = defaultdict(list)
    for run in study.runs:
        groups[run.variant, run.dataset, run.seed].append(run)
    for runs in groups.values():
        results = [run.result for run in runs if run.result]
        if len(results) < len(runs):
            continue
        indices = np.concatenate([result.indices for result in results])
        outputs = np.concatenate([result.outputs for result in results])
        table = study.datasets[runs[0].dataset].metadata.iloc[indices].reset_index(drop=True)
        table = table.assign(**pd.concat([tabulate(study, run) for run in runs], ignore_index=True))
        for _, rows in table.iloc[indices.argsort()].groupby("subject", sort=False, observed=True):
            yield runs[0], rows.reset_index(drop=True), outputs[rows.index]


def _cluster_subjects(study: StudyRecord) -> pd.Series:
    """Return the cluster of each held-out subject, as in `Holdout.clusters`."""
    folds = {(run.dataset, run.fold): run.result.indices for run in study.runs if run.result}
    fold_subjects = [
        study.datasets[name].metadata.subject.iloc[rows].unique() for (name, _), rows in folds.items()
    ]
    subjects = pd.Index(sorted(set().union(*fold_subjects)))
    return pd.Series(
        find_clusters([subjects.get_indexer(names) for names in fold_subjects], len(subjects)), subjects
    )

"""Score and compare the stored runs of a study of seizure detection."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stsenet.metrics.detection.runs import Trace, gather_events, list_tested_stretches, restore_traces
from stsenet.metrics.detection.scoring import (
    COUNT_NAMES,
    SCORE_NAMES,
    TOLERANCE_BEFORE_S,
    Stretch,
    compute_shift_p_value,
    score_subjects,
)
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.holdout import read_holdout
from stsenet.metrics.plugins import summarize_subjects
from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.metrics.results import summarize_costs, tabulate_results
from stsenet.statistics.comparison import CHANCE, compare_variants
from stsenet.statistics.counts import compute_binomial_interval, compute_poisson_interval
from stsenet.statistics.means import OVERLAP_FACTOR, adjust_holm
from stsenet.statistics.scores import AUC, Score
from stsenet.statistics.selection import correct_grids

F1 = Score("f1", "F1", format_spec=".2f")
SENSITIVITY = Score("sensitivity", "sensitivity", format_spec=".2f")
PRECISION = Score("precision", "precision", format_spec=".2f")
FALSE_ALARMS = Score("false_alarms_per_day", "false alarms/day", 0, np.inf, False, format_spec=".1f")
LATENCY = Score("latency_s", "latency (s)", -TOLERANCE_BEFORE_S, np.inf, False, format_spec=".0f")
SCORES = (F1, SENSITIVITY, PRECISION, FALSE_ALARMS, LATENCY, AUC)
SUMMARY_NAMES = [*(name for score in SCORES for name in score.column_names), *COUNT_NAMES, "p_chance"]
RESULT_NAMES = [*SCORE_NAMES, "smoothing_s", "threshold", "min_duration_s"]
EVENT_NAMES = ["variant", "seed", "subject", "path", "onset", "duration", "confidence"]
CURVE_TABLE, CURVE_THRESHOLDS = "thresholds.csv", (0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99, 0.999, 1)


def evaluate_detection(study: StudyRecord) -> Evaluation:
    """Score the events of every run, and compare the variants by F1 over the held-out patients."""
    stretches, groups = list_tested_stretches(study.datasets[""], study.runs), study.group_runs()
    holdout, patients = read_holdout(study), list(dict.fromkeys(stretch.subject for stretch in stretches))
    clusters = pd.Series(holdout.clusters, holdout.subjects).reindex(patients, fill_value=0)
    failed = {name for name, runs in groups.items() if any(run.error for run in runs)}
    traces = {run: restore_traces(study, run) for run in study.runs if run.result}
    scores: dict[tuple[str, int], pd.DataFrame] = {}
    p_values, event_rows, curve_rows = {}, [], []
    for name in (name for name in groups if name not in failed):
        seeds, events = list(dict.fromkeys(run.seed for run in groups[name])), []
        for seed in seeds:
            runs = [run for run in groups[name] if run.seed == seed]
            seed_traces = [trace for run in runs for trace in traces[run]]
            events.append(gather_events(stretches, seed_traces))
            scores[name, seed] = score_subjects(stretches, events[-1]).assign(
                latency_s=_measure_latency(stretches, events[-1]), auc=_measure_auc(study, runs)
            )
            if name == study.variants[0]:
                scores[CHANCE, seed] = score_subjects(stretches, events[-1], is_shifted=True)
            event_rows += [
                (name, seed, trace.stretch.subject, trace.stretch.path, onset, end - onset, confidence)
                for trace in seed_traces
                for onset, end, confidence, _ in trace.find_events()
            ]
            for threshold in CURVE_THRESHOLDS if seed == seeds[0] else ():
                swept = score_subjects(stretches, gather_events(stretches, seed_traces, threshold=threshold))
                curve_rows.append({"variant": name, "threshold": threshold, **swept[SCORE_NAMES].mean()})
        p_values[name] = compute_shift_p_value(stretches, list(zip(*events, strict=True)))
    variants = [name for name in study.variants if name not in failed]
    p_values |= dict(zip(variants, adjust_holm([p_values[name] for name in variants]), strict=True))

    table = pd.concat(scores, names=["variant", "seed", "patient"]).reset_index()
    references = [*study.references, *[CHANCE] * (study.variants[0] not in failed)]
    factor, rows = OVERLAP_FACTOR if holdout.has_overlap else 1, []
    for patient in (None, *patients):
        for name in (*study.variants, *references):
            selected = table[(table.variant == name) & (table.patient == (patient or table.patient))]
            row = dict.fromkeys(SUMMARY_NAMES, np.nan) | _summarize_scores(selected, clusters, factor)
            row["p_chance"] = np.nan if patient else p_values.get(name, np.nan)
            costs = summarize_costs(groups[name]) if name in groups else {"failed_runs": 0}
            rows.append({"variant": name, "patient": patient or "all", **row, **costs})
    summary, row_count = pd.DataFrame(rows), len(study.variants) + len(references)

    units = table.groupby(["variant", "patient"], sort=False).f1.mean().dropna().reset_index()
    units = units.rename(columns={"patient": "unit"}).assign(cluster=units.patient.map(clusters), weight=1)
    seed_scores = table.groupby(["variant", "seed"]).f1.mean().unstack()
    seed_scores = seed_scores.reindex(columns=study.settings["seeds"]).T.fillna(seed_scores.mean(axis=1)).T
    comparison = compare_variants(
        units,
        F1,
        study.variants,
        references,
        failed,
        has_overlap=holdout.has_overlap,
        seed_scores=seed_scores,
    )
    overall = summary[:row_count].drop(columns="patient").join(comparison, on="variant")
    overall = correct_grids(overall, units, F1, study.grids, failed)
    summary = summary.join(overall[overall.columns.difference(summary.columns, sort=False)])
    run_scores = {run: _score_run(run_traces) for run, run_traces in traces.items()}
    return Evaluation(
        summary=summary.fillna({"verdict": ""}),
        overall=overall,
        results=tabulate_results(study, run_scores, ["fold", "seed", *RESULT_NAMES]),
        units=units,
        scores=SCORES,
        unit="patient",
        tables={
            "events.csv": pd.DataFrame(event_rows, columns=EVENT_NAMES),
            CURVE_TABLE: pd.DataFrame(curve_rows),
        },
        has_overlap=holdout.has_overlap,
    )


def _score_run(traces: Sequence[Trace]) -> dict[str, float]:
    scores = score_subjects([trace.stretch for trace in traces], [trace.find_events() for trace in traces])
    return {**scores.mean(), **vars(traces[0].rule)}


def _measure_latency(stretches: Sequence[Stretch], events: Sequence[np.ndarray]) -> pd.Series:
    """Return each patient's median latency."""
    latencies = pd.Series(
        map(Stretch.measure_latencies, stretches, events), [item.subject for item in stretches]
    )
    return latencies.explode().astype(float).groupby(level=0).median()


def _measure_auc(study: StudyRecord, runs: Sequence[RunRecord]) -> pd.Series:
    """Return the AUC of each patient's held-out windows, from the ranks of those in a seizure."""
    results = [run.result for run in runs if run.result]
    rows = study.datasets[""].metadata.iloc[np.concatenate([result.indices for result in results])]
    outputs = pd.Series(np.concatenate([result.outputs[:, 1] for result in results]), rows.index)
    ranks = outputs.groupby(rows.subject).rank()[rows.target == 1].groupby(rows.subject)
    return (ranks.mean() - (ranks.size() + 1) / 2) / (rows.target == 0).groupby(rows.subject).sum()


def _summarize_scores(rows: pd.DataFrame, clusters: pd.Series, variance_factor: float) -> dict[str, float]:
    """Return the mean over patients of each score, from a row for each seed and patient.

    An interval is the t-interval over patients, widened to the exact interval of the summed counts, as equal
    scores have no variance.
    """
    if rows.empty:
        return {}
    totals = rows.groupby("seed")[COUNT_NAMES].sum().mean()
    seizures, detected, false_alarms, days = totals
    jaccard = np.array(compute_binomial_interval(detected, seizures + false_alarms))
    exact_intervals: dict[Score, Any] = {
        F1: 2 * jaccard / (1 + jaccard),
        SENSITIVITY: compute_binomial_interval(detected, seizures),
        PRECISION: compute_binomial_interval(detected, detected + false_alarms),
        FALSE_ALARMS: compute_poisson_interval(false_alarms, days),
    }
    summary, by_seed = totals.to_dict(), rows.pivot(index="seed", columns="patient")
    for score in (score for score in SCORES if rows[score.name].notna().any()):
        summary |= summarize_subjects(score, by_seed[score.name], clusters, variance_factor)
        if score in exact_intervals:
            summary = score.widen_interval(summary, exact_intervals[score])
    return summary

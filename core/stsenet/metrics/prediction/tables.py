"""Score and compare the stored runs of a study of seizure prediction."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.prediction.pooling import (
    SUMMED_NAMES,
    compute_chance,
    compute_event_scores,
    pool_event_scores,
)
from stsenet.metrics.prediction.runs import ScoredRuns, create_scorers, separate_patients
from stsenet.metrics.prediction.summary import INTERVAL_SCORES, SUMMARY_NAMES, summarize_counts
from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.metrics.results import locate_run, summarize_costs, tabulate_results
from stsenet.statistics.comparison import compare_variants
from stsenet.statistics.means import MINIMUM_UNIT_COUNT
from stsenet.statistics.scores import AUC
from stsenet.statistics.selection import correct_grids

ALL_PATIENTS = "all"
CURVE_TABLE = "thresholds.csv"
CURVE_QUANTILES = 1 - np.geomspace(0.9, 1e-4, 22)
CURVE_THRESHOLDS = np.linspace(0, 1, 11)
RESULT_NAMES = [
    *("balanced_accuracy", "auc", "sensitivity", "false_alarms_per_hour", "time_in_warning"),
    *("preictal_min", "warning_min", "strict_sensitivity", "strict_false_alarms_per_hour"),
    *("expected_sensitivity", "control_share", "threshold"),
    *(name for name in SUMMED_NAMES if not name.endswith("predicted")),
]


def evaluate_prediction(study: StudyRecord) -> Evaluation:
    """Score the alarms of every run, and compare the variants by AUC over seizures or patients."""
    study = separate_patients(study)
    groups, counts, curves = study.group_runs(), {}, []
    run_scores: dict[RunRecord, Any] = {}
    for name, runs in groups.items():
        scored_runs = create_scorers(study, runs)
        counts[name] = _tabulate_counts(scored_runs) if scored_runs else pd.DataFrame()
        run_scores |= dict(zip((run for run, _ in scored_runs), counts[name].to_dict("records"), strict=True))
        if len(scored_runs) == len(runs):
            curves.append(_sweep_thresholds(scored_runs))

    overall = _summarize_variants(groups, counts, study.datasets)
    unit = "patient" if len(study.datasets) >= MINIMUM_UNIT_COUNT else "seizure"
    units = tabulate_units(pd.concat(counts.values()), unit)
    failed = set(overall.variant[overall.failed_runs > 0])
    has_overlap = any(dataset.attributes.get("has_overlap") for dataset in study.datasets.values())
    comparison = compare_variants(
        units, AUC, study.variants, study.references, failed, has_overlap=has_overlap
    )
    overall = overall.join(comparison, on="variant")
    overall = correct_grids(overall, units, AUC, study.grids, failed)
    summary = overall.assign(patient=next(iter(study.datasets)))
    if len(study.datasets) > 1:
        tables = [_summarize_variants(groups, counts, [name]).assign(patient=name) for name in study.datasets]
        summary = pd.concat([overall.assign(patient=ALL_PATIENTS), *tables]).fillna({"verdict": ""})
    return Evaluation(
        summary=summary[["variant", "patient", *overall.columns[1:]]].reset_index(drop=True),
        overall=overall,
        results=tabulate_results(study, run_scores, ["patient", "fold", "seed", *RESULT_NAMES]),
        units=units,
        scores=[AUC, *(score for score in INTERVAL_SCORES if score != AUC)],
        unit=unit,
        has_overlap=has_overlap,
        tables={CURVE_TABLE: pd.concat(curves, ignore_index=True)} if curves else {},
    )


def _tabulate_counts(scored_runs: ScoredRuns) -> pd.DataFrame:
    """Return a row for each run, with its counts and scores at the threshold that its training chose."""
    counts = pd.DataFrame(
        locate_run(run)
        | {"threshold": scorer.rule.threshold}
        | scorer.count_events(scorer.rule.threshold)
        | scorer.score_windows()
        for run, scorer in scored_runs
    )
    counts["chance"] = compute_chance(counts)
    return counts.assign(**compute_event_scores(counts.assign(run_count=1)))


def _summarize_variants(
    groups: Mapping[str, Sequence[RunRecord]], counts: Mapping[str, pd.DataFrame], patients: Collection[str]
) -> pd.DataFrame:
    """Pool `patients`. With a failed run there are no scores, as those of the others would be biased."""
    rows = []
    for name, runs in groups.items():
        costs = summarize_costs([run for run in runs if run.dataset in patients])
        rows.append({"variant": name, **dict.fromkeys(SUMMARY_NAMES, np.nan), **costs})
        if not costs["failed_runs"]:
            rows[-1] |= summarize_counts(counts[name][counts[name].patient.isin(list(patients))])
    return pd.DataFrame(rows)


def _sweep_thresholds(scored_runs: ScoredRuns) -> pd.DataFrame:
    """Return the first seed's pooled event scores at thresholds that all its folds share."""
    first_seed = [(run, scorer) for run, scorer in scored_runs if run.seed == scored_runs[0][0].seed]
    scores = np.nan_to_num(np.concatenate([scorer.scores for _, scorer in first_seed]))
    thresholds = np.union1d(np.quantile(scores, CURVE_QUANTILES), CURVE_THRESHOLDS)
    counts = pd.DataFrame(
        locate_run(run) | {"threshold": threshold} | scorer.count_events(threshold)
        for run, scorer in first_seed
        for threshold in thresholds
    )
    counts["chance"] = compute_chance(counts, ("patient", "threshold"))
    return pool_event_scores(counts, ["variant", "threshold"]).reset_index()


def tabulate_units(counts: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Return the AUC of each seizure or patient, averaged over seeds and weighted by its seizures."""
    keys = ["variant", "patient", "fold"]
    counts = counts.reindex(columns=[*keys, AUC.name]).dropna()
    seizures = counts.groupby(keys, sort=False, as_index=False)[AUC.name].mean()
    seizures["unit"] = [
        patient if unit == "patient" else f"{patient}, seizure {fold + 1}"
        for patient, fold in zip(seizures.patient, seizures.fold, strict=True)
    ]
    groups = seizures.assign(cluster=seizures.patient).groupby(["variant", "unit", "cluster"], sort=False)
    return groups[AUC.name].agg(**{AUC.name: "mean", "weight": "size"}).reset_index()

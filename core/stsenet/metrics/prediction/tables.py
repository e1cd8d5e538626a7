"""Score and compare the stored runs of a study of seizure prediction."""

from collections.abc import Sequence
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
    overall_rows, patient_rows, all_counts, curves = [], [], [], []
    run_scores: dict[RunRecord, Any] = {}
    for name, runs in study.group_runs().items():
        scored_runs = create_scorers(study, runs)
        counts = _tabulate_counts(scored_runs) if scored_runs else pd.DataFrame()
        run_scores |= dict(zip((run for run, _ in scored_runs), counts.to_dict("records"), strict=True))
        all_counts.append(counts)
        overall_rows.append({"variant": name, **_summarize_runs(runs, counts)})
        if len(scored_runs) == len(runs):
            curves.append(_sweep_thresholds(scored_runs))
        for patient in study.datasets if len(study.datasets) > 1 else ():
            patient_runs = [run for run in runs if run.dataset == patient]
            patient_rows.append(
                {"variant": name, "patient": patient, **_summarize_runs(patient_runs, counts)}
            )

    overall = pd.DataFrame(overall_rows)
    unit = "patient" if len(study.datasets) >= MINIMUM_UNIT_COUNT else "seizure"
    units = tabulate_units(pd.concat(all_counts), unit)
    failed = set(overall.variant[overall.failed_runs > 0])
    has_overlap = any(dataset.attributes.get("has_overlap") for dataset in study.datasets.values())
    comparison = compare_variants(
        units, AUC, study.variants, study.references, failed, has_overlap=has_overlap
    )
    overall = overall.join(comparison, on="variant")
    overall = correct_grids(overall, units, AUC, study.grids, failed)
    return Evaluation(
        summary=_append_patients(overall, patient_rows, list(study.datasets)),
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


def _summarize_runs(runs: Sequence[RunRecord], counts: pd.DataFrame) -> dict[str, float]:
    """With a failed run there are no scores, as those of the other runs alone would be biased."""
    costs, scores = summarize_costs(runs), dict.fromkeys(SUMMARY_NAMES, np.nan)
    if not costs["failed_runs"]:
        scores |= summarize_counts(counts[counts.patient.isin({run.dataset for run in runs})])
    return scores | costs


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
    groups = seizures.rename(columns={"patient": "cluster"}).groupby(
        ["variant", "unit", "cluster"], sort=False
    )
    return groups[AUC.name].agg(**{AUC.name: "mean", "weight": "size"}).reset_index()


def _append_patients(
    overall: pd.DataFrame, patient_rows: list[dict[str, Any]], patients: Sequence[str]
) -> pd.DataFrame:
    """Return ``summary.csv``: the overall rows and, with several patients, the rows of each."""
    table = overall.assign(patient=ALL_PATIENTS if patient_rows else patients[0])
    if patient_rows:
        by_patient = pd.DataFrame(sorted(patient_rows, key=lambda row: patients.index(row["patient"])))
        table = pd.concat([table, by_patient], ignore_index=True).fillna({"verdict": ""})
    return table[["variant", "patient", *overall.columns[1:]]]

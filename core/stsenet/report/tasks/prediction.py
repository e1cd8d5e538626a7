"""The answer and the methods of a study of seizure prediction, in words."""

import pandas as pd

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.prediction import summary
from stsenet.metrics.prediction.runs import CLOCK, read_protocol, separate_patients
from stsenet.metrics.records import StudyRecord
from stsenet.report.answer import (
    GRID_METHOD,
    compose_answer,
    describe_comparison,
    describe_grids,
    describe_test,
    join_names,
    join_sentences,
)
from stsenet.report.data import format_count
from stsenet.report.narrative import Narrative
from stsenet.report.section import Section
from stsenet.report.tables import (
    COST_COLUMNS,
    ROW_COLUMNS,
    Column,
    format_table,
    list_comparison_columns,
    list_metric_layouts,
    list_score_columns,
)
from stsenet.report.tasks.prediction_plots import list_curve_plots, list_timeline_plots
from stsenet.seizures.protocol import Protocol
from stsenet.statistics.comparison import UNCLEAR
from stsenet.statistics.means import ALPHA
from stsenet.statistics.scores import AUC
from stsenet.statistics.selection import create_corrected_score
from stsenet.training.references import BAND_POWER_DESCRIPTION

ONE_PATIENT_METHOD = "With one patient, the differences between variants were not tested."
POOLED_FOLDS = (
    "Each held-out lead seizure was scored with a contiguous share of its patient's interictal time."
)
FOLD_DESCRIPTIONS = {
    "leave-one-seizure-out": (
        "Each fold held out one lead seizure and a contiguous share of the interictal time, and trained on "
        "the rest of that patient's time. These folds train on the future as well as the past, so a device "
        "in use may do much worse."
    ),
    "chronological": "Each fold held out one lead seizure, and trained only on time before the previous one.",
}
EVENT_SCORES = (
    "A seizure counted as predicted if a warning had been open for the horizon at its onset, and as "
    "strictly predicted if an alarm came between the horizon and the horizon plus the preictal interval "
    "before it. False alarms were counted in interictal time, per hour outside refractory time or, "
    "strictly, per hour. Each held-out seizure's chance of being predicted was the largest share of "
    "warned moments in time-matched control periods (before it, after it, and at the same time of day "
    "on other days), and at least that of alarms at the patient's own constant rate (Schelter et al. "
    "2006). The number predicted was tested, one-sided, against the Poisson-binomial distribution of "
    "these chances."
)
LAYOUTS = (
    [
        *ROW_COLUMNS,
        *list_score_columns(summary.SENSITIVITY),
        Column("expected_sensitivity", "by chance", ".2f"),
        Column("p_chance", "p chance", ".2g"),
        *list_score_columns(summary.FALSE_ALARMS),
        Column(AUC.name, AUC.heading, AUC.format_spec),
    ],
    [
        *ROW_COLUMNS,
        *list_score_columns(AUC, create_corrected_score(AUC)),
        *list_comparison_columns(AUC),
        *COST_COLUMNS,
    ],
    [
        *ROW_COLUMNS,
        *list_score_columns(summary.STRICT_SENSITIVITY, summary.STRICT_FALSE_ALARMS),
        *list_score_columns(summary.TIME_IN_WARNING, summary.BALANCED_ACCURACY),
        Column("warning_min", "notice (min)", ".0f"),
        Column("preictal_min", "τ (min)", ".0f"),
    ],
)


def describe_prediction(study: StudyRecord, evaluation: Evaluation) -> Narrative:
    """Describe what `evaluate_prediction` found."""
    study = separate_patients(study)
    protocol, overall, grids = read_protocol(study), evaluation.overall, describe_grids(study, evaluation)
    alarms, differences = _describe_alarms(overall.iloc[0]), _describe_differences(study, evaluation)
    answer = compose_answer([alarms, _describe_clock(overall, len(study.variants))], [differences, grids])
    test = describe_test(evaluation, "patient") if len(study.datasets) > 1 else ONE_PATIENT_METHOD
    pooled_folds = next(iter(study.datasets.values())).attributes.get("split_description")
    folds = f"{pooled_folds} {POOLED_FOLDS}" if pooled_folds else FOLD_DESCRIPTIONS[protocol.folds]
    statistics = join_sentences(EVENT_SCORES, test, GRID_METHOD if grids else "")

    def list_sections() -> list[Section]:
        by_patient, curves = evaluation.summary[len(overall) :], list_curve_plots(study, evaluation)
        layouts = [*LAYOUTS, *list_metric_layouts(evaluation.metrics)]
        tables = [format_table(by_patient, layout, "seizures") for layout in layouts if len(by_patient)]
        return [
            Section("Sensitivity against false alarms", folds, plots=curves),
            Section("By patient", tables=tables),
            Section("Probability over time", plots=list_timeline_plots(study)),
        ]

    return Narrative(
        answer,
        _describe_protocol(protocol, len(study.datasets), folds),
        statistics,
        LAYOUTS,
        list_sections,
        "patients",
    )


def _describe_differences(study: StudyRecord, evaluation: Evaluation) -> str:
    overall = evaluation.overall
    if len(study.datasets) > 1 or overall.failed_runs.any():
        reason = "The seizures of one patient are not independent samples."
        finding, notes = describe_comparison(study, evaluation, "More patients", reason)
        return join_sentences(*finding, *notes)
    rows = overall[overall.variant.isin([*study.variants, CLOCK])]
    scores = join_names([f"{row.auc:.3f} for {row.variant}" for row in rows.itertuples()], limit=5)
    return (
        f"The AUC is {scores}. One patient cannot show that these differ, as a patient's seizures are "
        "not independent samples."
    )


def _describe_alarms(row: pd.Series) -> str:
    if row.failed_runs:
        return ""
    verb = "beats" if row.p_chance < ALPHA else "does not clearly beat"
    return (
        f"{row.variant} predicts {row.sensitivity:.0%} of {row.seizures:.0f} seizures with "
        f"{row.false_alarms_per_hour:.2f} false alarms an hour, which {verb} time-matched chance "
        f"({row.expected_sensitivity:.0%} expected, p = {row.p_chance:.2g})."
    )


def _describe_clock(overall: pd.DataFrame, variant_count: int) -> str:
    """Name the variants that the clock equals in AUC, or in both sensitivity and false alarms."""
    variants, [clock] = overall.iloc[:variant_count], overall[overall.variant == CLOCK].itertuples()
    has_no_better_alarms = (variants.sensitivity <= clock.sensitivity) & (
        variants.false_alarms_per_hour >= clock.false_alarms_per_hour
    )
    names = list(variants.variant[(variants.auc <= clock.auc) | has_no_better_alarms])
    sentences, baseline = [], variants.variant.iloc[0]
    if names:
        sentences.append(
            f"{join_names(names)} {'does' if len(names) == 1 else 'do'} no better than the clock."
        )
    if clock.verdict == UNCLEAR and baseline not in names:
        sentences.append(f"{baseline} is not shown to do better than the clock.")
    if sentences:
        sentences.append(
            f"Without any EEG, the clock predicts {clock.sensitivity:.0%} with "
            f"{clock.false_alarms_per_hour:.2f} false alarms an hour, at an AUC of {clock.auc:.3f}."
        )
    return " ".join(sentences)


def _describe_protocol(protocol: Protocol, patient_count: int, folds: str) -> str:
    """Describe the labels, folds, alarms and references for a methods section."""
    interval = (
        f"learned within each training fold ({protocol.shortest_min:g} to {protocol.longest_min:g} min)"
        if protocol.preictal_min == "learn"
        else f"{protocol.preictal_min:g} min long"
    )
    return (
        f"The task was to predict seizures in {format_count(patient_count, 'patient')}. Seizures less than "
        f"{protocol.cluster_min:g} min apart counted as one. The preictal interval was {interval}, and ended "
        f"at a horizon of {protocol.horizon_min:g} min before the onset. Interictal time was at least "
        f"{protocol.interictal_distance_min:g} min from every seizure. {folds} "
        "An alarm was raised when the "
        f"mean probability of the last {protocol.smoothing_min:g} min exceeded a threshold that was chosen "
        "by validation within the training fold. The references were logistic regression on "
        f"{BAND_POWER_DESCRIPTION} (band-power), "
        "logistic regression on the time of day and the elapsed time (clock), and random alarms (chance)."
    )

"""The answer, the methods and the figures of a study of seizure detection."""

from datetime import datetime
from pathlib import Path

import numpy as np

from stsenet.metrics.detection.runs import restore_traces, select_examples
from stsenet.metrics.detection.tables import CURVE_TABLE, F1, FALSE_ALARMS, LATENCY, SCORES, SENSITIVITY
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report import answer, tables
from stsenet.report.answer import join_names, join_sentences
from stsenet.report.data import format_count
from stsenet.report.narrative import Narrative
from stsenet.report.night import Excerpt, Night, plot_night
from stsenet.report.section import MAX_SERIES, Plot, Section, add_legend, create_figure, wrap_label
from stsenet.report.tables import ROW_COLUMNS, Column, format_table, list_score_columns
from stsenet.seizures.excerpts import get_excerpt_span
from stsenet.statistics.comparison import CHANCE
from stsenet.statistics.means import ALPHA, MINIMUM_UNIT_COUNT
from stsenet.statistics.selection import create_corrected_score
from stsenet.training.references import BAND_POWER_DESCRIPTION

LAYOUT = [
    *ROW_COLUMNS,
    *list_score_columns(F1),
    Column(SENSITIVITY.name, SENSITIVITY.heading, ".2f"),
    *list_score_columns(FALSE_ALARMS),
    Column(LATENCY.name, LATENCY.heading, ".0f"),
    Column("p_chance", "p chance", ".2g"),
]
DETAIL_LAYOUT = [*ROW_COLUMNS, *list_score_columns(*SCORES[1:3], *SCORES[4:])]
COMPARISON_LAYOUT = [
    *ROW_COLUMNS,
    *list_score_columns(create_corrected_score(F1)),
    *tables.list_comparison_columns(F1),
    *tables.COST_COLUMNS,
]
RULE_KEYS = ("smoothing_s", "threshold", "min_duration_s")
EXAMPLE_CAPTIONS = {
    "best": "The seizure with the highest score.",
    "missed": "The longest missed seizure.",
    "false": "The false alarm with the highest score.",
}
PROTOCOL = (
    "The task was to detect seizures. {split} Training undersampled the background, and testing covered all "
    "held-out time. A detection needed the moving median of the probability to exceed a threshold for a "
    "shortest duration. {rule} The "
    f"references were logistic regression on {BAND_POWER_DESCRIPTION} (band-power), line length relative to "
    "its median in the last five minutes (line-length), and the first variant's detections at random times "
    "(chance)."
)
EVENT_SCORES = (
    "Events were scored for each patient by the rules of SzCORE (Dan et al. 2024), and averaged. "
    "The number of detected seizures was tested, one-sided, against its exact distribution under circular "
    "shifts of the detections within each recording, with Holm's correction for the variants."
)


def describe_detection(study: StudyRecord, evaluation: Evaluation) -> Narrative:
    """Describe what `evaluate_detection` found."""
    overall, grids = evaluation.overall, answer.describe_grids(study, evaluation)
    patient_rows = evaluation.summary[len(overall) :]
    reason = "One model was tested with one seed, and another seed may rank them differently."
    comparison, notes = answer.describe_comparison(study, evaluation, "More patients", reason)
    finding = comparison if overall.failed_runs[0] else [_describe_result(study, evaluation)]

    def list_sections() -> list[Section]:
        layouts = [LAYOUT, DETAIL_LAYOUT, *tables.list_metric_layouts(evaluation.metrics)]
        return [
            Section("Comparison by F1", join_sentences(*comparison, *notes)),
            Section("Sensitivity against false alarms", plots=[_plot_curves(evaluation)]),
            Section(f"Detections of {study.variants[0]}", plots=_plot_examples(study)),
            Section(
                "By patient", tables=[format_table(patient_rows, layout, "seizures") for layout in layouts]
            ),
        ]

    protocol = PROTOCOL.format(
        split=study.datasets[""].attributes["split_description"], rule=_describe_rule(study)
    )
    statistics = join_sentences(
        EVENT_SCORES, answer.describe_test(evaluation, "fold"), answer.GRID_METHOD * bool(grids)
    )
    layouts = [LAYOUT, DETAIL_LAYOUT, COMPARISON_LAYOUT]
    return Narrative(
        answer.compose_answer(finding, [grids]), protocol, statistics, layouts, list_sections, "patients"
    )


def _describe_rule(study: StudyRecord) -> str:
    validated = {run.fold: run.result.details["is_validated"] for run in study.runs if run.result}
    smoothing_s, threshold, duration_s = (
        values[len(values) // 2] for values in map(study.settings["detection"].get, RULE_KEYS)
    )
    prior = (
        f"a median over {smoothing_s:g} s, a threshold of {threshold:g} and a duration of {duration_s:g} s"
    )
    if not any(validated.values()):
        return f"The rule was not fitted: it had {prior}."
    text = f"The rule was chosen by cross-validation within the training data, favouring {prior}."
    if count := len(validated) - sum(validated.values()):
        text += f" In {format_count(count, 'fold')} too few recordings had a seizure, so those were used."
    return text


def _describe_result(study: StudyRecord, evaluation: Evaluation) -> str:
    overall, patients = evaluation.overall, set(evaluation.summary.patient[len(evaluation.overall) :])
    row, chance, others = overall.iloc[0], overall.iloc[-1], overall[1:-1]
    total_count = len(set(study.datasets[""].attributes["subjects"].values()))
    clauses = [
        f"{verb} {join_names(list(names))}"
        for verdict, verb in answer.REFERENCE_VERBS.items()
        if len(names := others.variant[others.verdict == verdict])
    ]
    shortage = (
        f"{MINIMUM_UNIT_COUNT} patients"
        if evaluation.unit_count < MINIMUM_UNIT_COUNT
        else "two seeds or folds"
    )
    failed = list(overall.variant[overall.failed_runs > 0])
    seizures = format_count(int(row.seizures), "held-out seizure")
    share = f"{len(patients)} of " if len(patients) < total_count else ""
    f1_clause = "" if np.isnan(row.f1) else f" and an event F1 of {row.f1:.2f}"
    return join_sentences(
        f"{row.variant} detects {round(row.detected, 1):g} of {seizures} in {share}"
        f"{format_count(total_count, 'patient')}, with {row.false_alarms_per_day:.1f} false alarms a day"
        f"{f1_clause}.",
        f"That {'beats' if row.p_chance < ALPHA else 'does not clearly beat'} random alarms at its own rate, "
        f"which would detect {chance.detected:.1f} (p = {row.p_chance:.2g}).",
        f"In F1 it {', and '.join(clauses)}."
        if clauses
        else f"Comparing it with the other rows takes at least {shortage}.",
        f"Runs of {join_names(failed)} failed." if failed else "",
    )


def _plot_curves(evaluation: Evaluation) -> Plot:
    (figure, ax), curves = create_figure(3.4), evaluation.tables[CURVE_TABLE]
    rows = evaluation.overall.query("failed_runs == 0")
    for index, row in enumerate(rows[:MAX_SERIES].itertuples()):
        color = "0.5" if row.variant == CHANCE else f"C{index % 10}"
        curve = curves[curves.variant == row.variant]
        curve = curve[curve.false_alarms_per_day[::-1].cummax()[::-1] == curve.false_alarms_per_day]
        style = {"color": color, "zorder": 20 - index, "clip_on": False}
        ax.plot(curve.false_alarms_per_day, curve.sensitivity, lw=1.2, **style)
        ax.plot(row.false_alarms_per_day, row.sensitivity, "o", label=" " + wrap_label(row.variant), **style)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="false alarms a day", ylabel="sensitivity", xlim=(0, None), ylim=(-0.03, 1.03))
    add_legend(ax)
    caption = (
        "Dots are the reported scores, at the thresholds that each fold chose without its test data. Lines "
        "apply each threshold to all folds of the first seed, so a point picked from a line is optimistic. "
        "Thresholds at which false alarms merge, so that their number falls again, are left out."
    )
    return Plot("thresholds", caption, figure)


def _plot_examples(study: StudyRecord) -> list[Plot]:
    """Each run has stored the EEG of its own examples, among which are those of all runs."""
    runs = [run for run in study.group_runs()[study.variants[0]] if run.seed == study.settings["seeds"][0]]
    examples = [(select_examples(restore_traces(study, run)), run.result) for run in runs if run.result]
    plots = []
    for kind, caption in EXAMPLE_CAPTIONS.items():
        if candidates := [(*found[kind], result) for found, result in examples if kind in found]:
            _, trace, onset, result = max(candidates, key=lambda candidate: candidate[0])
            stretch, start = trace.stretch, study.datasets[""].attributes["starts"][trace.stretch.path]
            title, start = (
                f"{stretch.subject}: {Path(stretch.path).name}",
                start and datetime.fromisoformat(start),
            )
            night = Night(
                title, start, trace.rule, trace.times, trace.scores, trace.find_events(), stretch.seizures
            )
            lead_s = onset - get_excerpt_span(onset)[0]
            excerpt = Excerpt(onset, lead_s, result.arrays[f"excerpt:{kind}"], result.details["channels"])
            plots.append(Plot(f"detection-{kind}", caption, plot_night(night, [excerpt])))
    return plots

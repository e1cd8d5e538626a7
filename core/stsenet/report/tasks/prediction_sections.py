"""Choose and caption the figures of seizure prediction."""

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.prediction.runs import create_scorers, read_protocol
from stsenet.metrics.prediction.tables import CURVE_TABLE
from stsenet.metrics.records import StudyRecord
from stsenet.report.section import Plot
from stsenet.report.tasks.prediction_plots import plot_growth, plot_threshold_curves, plot_timeline

MAX_TIMELINE_COUNT = 12  # but the first variant is drawn for every patient
MAX_CURVE_VARIANTS = 7


def list_curve_plots(study: StudyRecord, evaluation: Evaluation) -> list[Plot]:
    """Return the figure of sensitivity against false alarms, unless every row has a failed run."""
    rows = evaluation.overall[evaluation.overall.failed_runs == 0]
    omitted = rows.variant[rows.variant.isin(study.variants)].iloc[MAX_CURVE_VARIANTS:]
    if rows.empty:
        return []
    caption = (
        "Lines apply each threshold to all folds of the first seed; earlier rows cover later ones. "
        "Dots are the reported scores, at the "
        "thresholds that each fold chose without its test data. A point picked from a line is optimistic. "
        "Strictly, an alarm must come within the preictal interval, and refractory time is not subtracted."
    ) + f" Only the first {MAX_CURVE_VARIANTS} variants are drawn." * (len(omitted) > 0)
    figure = plot_threshold_curves(evaluation.tables[CURVE_TABLE], rows.drop(omitted.index))
    return [Plot("thresholds", caption, figure)]


def list_timeline_plots(study: StudyRecord) -> list[Plot]:
    """Return the timeline of each patient for the first variants, and the growth of a learned interval."""
    plots = []
    succeeded = {name: [run for run in runs if run.result] for name, runs in study.group_runs().items()}
    variants = [name for name in study.variants if succeeded[name]]
    for variant in variants[: max(1, MAX_TIMELINE_COUNT // len(study.datasets))]:
        runs = succeeded[variant]
        for patient, dataset in study.datasets.items():
            folds = [run for run in runs if run.dataset == patient and run.seed == runs[0].seed]
            if not folds:
                continue
            onsets = [onset for onset, _ in dataset.attributes["seizures"]]
            scorers = [scorer for _, scorer in create_scorers(study, folds)]
            caption = (
                f"{variant}, {patient}, seed {runs[0].seed}: each part is from the fold that held it out."
            )
            plots.append(Plot("timeline", caption, plot_timeline(onsets, scorers, dataset.step_s)))
            if read_protocol(study).preictal_min == "learn":
                figure = plot_growth([run.result.details["growth"] for run in folds if run.result])
                plots.append(
                    Plot("growth", f"{variant}, {patient}: the growth of the preictal interval.", figure)
                )
    return plots

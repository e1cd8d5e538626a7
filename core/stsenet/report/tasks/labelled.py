"""The answer and the methods of a study of classification or regression, in words."""

from collections.abc import Callable

from stsenet.data.checks.confounds import measure_associations
from stsenet.metrics.confounds import CONFOUNDS
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report.answer import (
    GRID_METHOD,
    compose_answer,
    describe_comparison,
    describe_grids,
    describe_importance,
    describe_test,
    join_names,
    join_sentences,
)
from stsenet.report.narrative import Narrative
from stsenet.report.section import Section
from stsenet.report.tables import (
    COST_COLUMNS,
    ROW_COLUMNS,
    Column,
    list_comparison_columns,
    list_score_columns,
)
from stsenet.report.tasks.labelled_plots import plot_confusion, plot_predictions, plot_subjects
from stsenet.statistics.comparison import UNCLEAR
from stsenet.statistics.means import ALPHA, MINIMUM_UNIT_COUNT
from stsenet.statistics.selection import create_corrected_score
from stsenet.training.references import BAND_POWER_DESCRIPTION

CLASSIFICATION_SCORES = (
    "Balanced accuracy gave each class the same weight, and each of a class's subjects the same share of "
    "it. AUC is the mean over folds of each class against the rest, and Cohen's kappa is over all "
    "held-out windows."
)
REGRESSION_SCORES = (
    "The mean absolute error (MAE) and R² are over all held-out windows, with the same weight for each "
    "subject."
)
IMPORTANCE_METHOD = (
    "The importance of a band or channel is the loss of score when its content was replaced by that of "
    "another window."
)
IMPORTANCE_TEST = (
    "It was tested like a difference between variants, with Holm's correction over each variant's bands, and "
    "apart from those over its channels."
)
CONFOUND_METHOD = (
    "The reference confounds saw only the confounding columns. Whether a variant told more than these was "
    "tested, one-sided and with Holm's correction, by the covariance between each subject's held-out "
    "predictions and labels after both were regressed on them (Shah and Peters 2020)."
)
MIN_EXPLAINED_SHARE, MAX_ASSOCIATION_P = 0.1, 0.01
ONE_MODEL_REASON = (
    "All subjects were scored by the same models, trained with one seed, so a lucky run cannot be told from "
    "a better method. Set `seeds: [0, 1, 2, 3, 4]` to compare them."
)


def describe_classification(study: StudyRecord, evaluation: Evaluation) -> Narrative:
    """Describe what `evaluate_classification` found."""
    [dataset], confusion = study.datasets.values(), evaluation.tables["confusion.csv"]
    protocol = join_sentences(
        f"The task was to tell {len(dataset.labels)} classes apart ({join_names(dataset.labels, 10)}).",
        _describe_folds(study),
        f"The references were chance, and logistic regression on {BAND_POWER_DESCRIPTION}.",
    )
    scores = CLASSIFICATION_SCORES
    if "subject_auc" in evaluation.overall:
        scores += " Scores by subject used the mean of each subject's probabilities."
    return _describe_subjects(
        study,
        evaluation,
        protocol,
        scores,
        lambda: [
            Section("Which classes are confused", plots=plot_confusion(confusion)),
            Section("ROC curve and calibration", plots=plot_subjects(study, evaluation)),
        ],
    )


def describe_regression(study: StudyRecord, evaluation: Evaluation) -> Narrative:
    """Describe what `evaluate_regression` found."""
    [targets] = (dataset.metadata.target for dataset in study.datasets.values())
    protocol = join_sentences(
        f"A number from {targets.min():.4g} to {targets.max():.4g} was predicted for each window.",
        _describe_folds(study),
        "The references were chance, which predicts the mean of the training labels, and ridge regression "
        f"on {BAND_POWER_DESCRIPTION}.",
    )
    return _describe_subjects(
        study,
        evaluation,
        protocol,
        REGRESSION_SCORES,
        lambda: [Section("Predictions against labels", plots=plot_predictions(study))],
    )


def _describe_subjects(
    study: StudyRecord,
    evaluation: Evaluation,
    protocol: str,
    scores: str,
    list_sections: Callable[[], list[Section]],
) -> Narrative:
    fold_count = evaluation.units.cluster.nunique()
    has_shared_models = 1 < fold_count < evaluation.unit_count
    lacks_folds = has_shared_models and fold_count < MINIMUM_UNIT_COUNT <= evaluation.unit_count
    remedy = "More subjects, folds or seeds" if has_shared_models else "More subjects or seeds"
    grids, has_importance = describe_grids(study, evaluation), "importance.csv" in evaluation.tables
    finding, notes = describe_comparison(study, evaluation, remedy, ONE_MODEL_REASON)
    if lacks_folds and (evaluation.overall.verdict == UNCLEAR).any():
        notes.insert(0, f"The test over only {fold_count} folds is weak: raise `folds`.")
    notes += [grids, describe_importance(evaluation, study.variants[0])]
    answer = compose_answer([*finding, _describe_confounds(study, evaluation)], notes)
    statistics = join_sentences(
        scores,
        _describe_tests(study, evaluation, "fold" if has_shared_models else "subject"),
        CONFOUND_METHOD if "p_beyond_confounds" in evaluation.overall else "",
        GRID_METHOD if grids else "",
        IMPORTANCE_METHOD if has_importance else "",
        IMPORTANCE_TEST if has_importance and not evaluation.is_confounded_with_time else "",
    )
    compared, *others = evaluation.scores
    layouts = [
        [*ROW_COLUMNS, *list_score_columns(compared), *list_comparison_columns(compared)],
        [*ROW_COLUMNS, *list_score_columns(*others[:2], create_corrected_score(compared)), *COST_COLUMNS],
        [
            *ROW_COLUMNS,
            *list_score_columns(*others[2:]),
            Column("p_beyond_confounds", "p beyond confounds", ".2g"),
        ],
    ]
    return Narrative(
        answer, protocol, statistics, layouts, list_sections, "folds" if lacks_folds else "subjects"
    )


def _describe_confounds(study: StudyRecord, evaluation: Evaluation) -> str:
    """State which variants tell more than the confounds. Without any, name the columns that may be some."""
    [dataset], overall = study.datasets.values(), evaluation.overall.set_index("variant")
    if "p_beyond_confounds" in overall:
        p_values, score = overall.p_beyond_confounds.dropna(), evaluation.score
        value = overall[score.name][CONFOUNDS]
        confounds = f"{join_names(study.settings[CONFOUNDS])} alone ({value:{score.format_spec}})"
        found, others = (list(p_values.index[mask]) for mask in (p_values < ALPHA, p_values >= ALPHA))
        verb = "is" if len(others) == 1 else "are"
        return join_sentences(
            f"{join_names(found)} {'tells' if len(found) == 1 else 'tell'} more than {confounds}."
            if found
            else "",
            f"{join_names(others)} {verb} not shown to tell more than {confounds}." if others else "",
        )
    columns = measure_associations(dataset.metadata, study.settings["data"].get("label_column"))
    is_strong = (columns.explained_share >= MIN_EXPLAINED_SHARE) & (columns.p_value < MAX_ASSOCIATION_P)
    if study.settings.get(CONFOUNDS) or not (names := list(columns.column[is_strong])):
        return ""
    return f"The label goes with {join_names(names)}, which the EEG may show instead: add `confounds`."


def _describe_folds(study: StudyRecord) -> str:
    [dataset], data = study.datasets.values(), study.settings["data"]
    events = ", ".join(f"{event} ({label})" for event, label in (data.get("events") or {}).items())
    return join_sentences(
        f"Windows began {data['tmin_s']:+g} s from the events {events}." if events else "",
        dataset.attributes["split_description"],
    )


def _describe_tests(study: StudyRecord, evaluation: Evaluation, cluster: str) -> str:
    if evaluation.is_confounded_with_time:
        return "As the classes were confounded with time, no difference was tested."
    if evaluation.unit_count == 1:
        return "With one held-out subject, no difference was tested."
    sentences = [describe_test(evaluation, cluster)]
    if evaluation.has_overlap:
        sentences.append(
            "As folds share training data, the variance was doubled in the comparison with chance, and "
            "raised likewise between variants that both scored near chance."
        )
    has_complete_variant = (evaluation.overall.failed_runs[: len(study.variants)] == 0).any()
    if evaluation.units.cluster.nunique() == 1 and len(study.settings["seeds"]) > 1 and has_complete_variant:
        sentences.append("As all subjects shared their models, the variance between seeds was added.")
    return join_sentences(*sentences)

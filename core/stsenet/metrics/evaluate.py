"""The functions that a task names: from a stored study to its tables."""

import pandas as pd

from stsenet.metrics.classification import ClassificationScorer
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.holdout import read_holdout
from stsenet.metrics.prediction.runs import tabulate_alarms as tabulate_alarms
from stsenet.metrics.prediction.tables import evaluate_prediction as evaluate_prediction
from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.metrics.regression import RegressionScorer
from stsenet.metrics.subjects import evaluate_subjects
from stsenet.objectives import restore_objective


def evaluate_classification(study: StudyRecord) -> Evaluation:
    """Score every run, and compare the variants by balanced accuracy over the held-out subjects."""
    positive_label = study.settings.get("data", {}).get("positive_label")
    return evaluate_subjects(study, ClassificationScorer(read_holdout(study), positive_label))


def evaluate_regression(study: StudyRecord) -> Evaluation:
    """Score every run, and compare the variants by mean absolute error over the held-out subjects."""
    return evaluate_subjects(study, RegressionScorer(read_holdout(study)))


def tabulate_windows(study: StudyRecord, run: RunRecord) -> pd.DataFrame:
    """Return the columns of ``predictions.csv`` from ``label`` on, a row for each held-out window."""
    assert run.result is not None
    dataset = study.datasets[run.dataset]
    objective = restore_objective(dataset.labels)
    table = pd.DataFrame(run.result.outputs, columns=objective.output_names)
    table.insert(0, "label", objective.decode_targets(dataset.metadata.target.to_numpy()[run.result.indices]))
    return table

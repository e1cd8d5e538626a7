"""The task `regression`: predict a number for each window."""

import numpy as np
import pandas as pd

from stsenet.evaluation.evaluation import Evaluation
from stsenet.evaluation.holdout import read_holdout
from stsenet.evaluation.records import DatasetRecord, RunResult, StudyRecord
from stsenet.evaluation.regression import RegressionScorer
from stsenet.evaluation.subjects import evaluate_subjects
from stsenet.report.section import Section
from stsenet.tasks.labelled import LabelledWindowsTask
from stsenet.tasks.labelled_plots import plot_predictions
from stsenet.training.references import BAND_POWER_DESCRIPTION

MIN_LABEL_RANGE = 1e-7  # the statistics treat differences below 1e-12 as rounding errors


class RegressionTask(LabelledWindowsTask):
    """Windows whose label is a number, such as an age, compared by mean absolute error."""

    name = "regression"
    loss_description = "the squared error"
    numeric_labels = True

    def encode_targets(self, labels: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
        targets = np.array(labels, float)  # `numeric_labels` has refused any that is no finite number
        if np.ptp(targets) == 0:
            raise ValueError(
                f"Every label in {self.settings.data.path} is {labels[0]}. "
                "Regression needs labels that differ."
            )
        if np.ptp(targets) < MIN_LABEL_RANGE:
            raise ValueError(
                f"The labels in {self.settings.data.path} span only {np.ptp(targets):.2g}, and the limit is "
                f"{MIN_LABEL_RANGE:g}. Give them in a smaller unit, or as logarithms."
            )
        return targets, ()

    def tabulate_predictions(self, dataset: DatasetRecord, result: RunResult) -> pd.DataFrame:
        labels = dataset.metadata.target.to_numpy()[result.indices]
        return pd.DataFrame({"label": labels, "prediction": result.outputs[:, 0]})

    def evaluate(self, study: StudyRecord) -> Evaluation:
        return evaluate_subjects(study, RegressionScorer(read_holdout(study))).evaluation

    def list_sections(self, study: StudyRecord, evaluation: Evaluation) -> list[Section]:
        return [Section("Predictions against labels", plots=plot_predictions(study))]

    def describe_protocol(self, study: StudyRecord) -> str:
        [dataset] = study.datasets.values()
        targets = dataset.metadata.target
        return (
            f"A number from {targets.min():.4g} to {targets.max():.4g} was predicted for each window. "
            f"{self.describe_split()} The references were chance, which predicts the mean of the training "
            f"labels, and ridge regression on {BAND_POWER_DESCRIPTION}."
        )

"""The task `regression`: predict a number for each window."""

import numpy as np

from stsenet.metrics.evaluate import evaluate_regression, tabulate_windows
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report.narrative import Narrative
from stsenet.report.tasks import describe_regression
from stsenet.tasks.labelled import LabelledWindowsTask

MIN_LABEL_RANGE = 1e-7  # the statistics treat differences below 1e-12 as rounding errors


class RegressionTask(LabelledWindowsTask):
    """Windows whose label is a number, such as an age, compared by mean absolute error."""

    name = "regression"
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

    tabulate = staticmethod(tabulate_windows)
    evaluate = staticmethod(evaluate_regression)

    def describe(self, study: StudyRecord, evaluation: Evaluation) -> Narrative:
        return describe_regression(self.add_split_description(study), evaluation)

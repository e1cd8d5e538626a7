"""The task `classification`: predict each window's class."""

import numpy as np
import pandas as pd

from stsenet.metrics.evaluate import evaluate_classification, tabulate_windows
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report.narrative import Narrative
from stsenet.report.tasks import describe_classification
from stsenet.tasks.labelled import LabelledWindowsTask


class ClassificationTask(LabelledWindowsTask):
    """Windows with one of several labels, compared by balanced accuracy."""

    name = "classification"

    def encode_targets(self, labels: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
        targets, classes = pd.factorize(pd.Series(labels, dtype=object), sort=True)
        if len(classes) < 2:
            raise ValueError(
                f"{self.settings.data.path} has one class only, {classes[0]!r}. "
                "Classification needs two or more."
            )
        return targets, tuple(classes)

    tabulate = staticmethod(tabulate_windows)
    evaluate = staticmethod(evaluate_classification)

    def describe(self, study: StudyRecord, evaluation: Evaluation) -> Narrative:
        return describe_classification(self.add_split_description(study), evaluation)

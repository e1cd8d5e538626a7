"""The task `classification`: predict each window's class."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stsenet.evaluation.answer import join_names
from stsenet.evaluation.classification import ClassificationScorer
from stsenet.evaluation.evaluation import Evaluation
from stsenet.evaluation.holdout import read_holdout
from stsenet.evaluation.records import DatasetRecord, RunResult, StudyRecord
from stsenet.evaluation.subjects import evaluate_subjects
from stsenet.report.section import Section
from stsenet.tasks.labelled import LabelledWindowsTask
from stsenet.tasks.labelled_plots import plot_confusion
from stsenet.training.references import BAND_POWER_DESCRIPTION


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

    def tabulate_predictions(self, dataset: DatasetRecord, result: RunResult) -> pd.DataFrame:
        labels = np.array(dataset.labels, object)[dataset.metadata.target.to_numpy()[result.indices]]
        probabilities = {
            f"p_{label}": column for label, column in zip(dataset.labels, result.outputs.T, strict=True)
        }
        return pd.DataFrame({"label": labels, **probabilities})

    def evaluate(self, study: StudyRecord) -> Evaluation:
        scorer = ClassificationScorer(read_holdout(study))
        evaluation, complete = evaluate_subjects(study, scorer)
        return replace(
            evaluation, tables={"confusion.csv": scorer.tabulate_confusion(complete), **evaluation.tables}
        )

    def list_sections(self, study: StudyRecord, evaluation: Evaluation) -> list[Section]:
        return [
            Section("Which classes are confused", plots=plot_confusion(evaluation.tables["confusion.csv"]))
        ]

    def describe_protocol(self, study: StudyRecord) -> str:
        [dataset] = study.datasets.values()
        return (
            f"The task was to tell {len(dataset.labels)} classes apart ({join_names(dataset.labels, 10)}). "
            f"{self.describe_split()} The references were chance, and logistic regression on "
            f"{BAND_POWER_DESCRIPTION}."
        )

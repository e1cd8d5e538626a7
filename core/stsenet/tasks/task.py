"""The interface of a task."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import pandas as pd

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import RunRecord, RunResult, StudyRecord
from stsenet.report.narrative import Narrative
from stsenet.splits.splitter import Fold
from stsenet.tasks.settings import TaskSettings
from stsenet.training.estimator import Estimator, FitContext, Predictor

SettingsType = TypeVar("SettingsType", bound=TaskSettings)
VALIDATION_BLOCK_COUNT = 10
"""Within one subject, early stopping divides each class's training time into this many groups."""
Exclusions = list[tuple[str, str]]
"""What is left out, and why."""


class SplitDataset(NamedTuple):
    """A dataset with its folds."""

    plan: DatasetPlan
    folds: list[Fold]


class Task(ABC, Generic[SettingsType]):
    """What is predicted: its datasets, splitter, loss, references, metrics and report sections.

    A task is picklable, and holds only its settings. Its module imports torch only inside methods, so that
    `stsenet inspect` starts quickly.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[TaskSettings]]
    requires_causal_filters: ClassVar[bool] = False

    def __init__(self, settings: SettingsType) -> None:
        self.settings = settings

    @abstractmethod
    def plan_study(self, path: Path) -> tuple[list[SplitDataset], Exclusions]:
        """Read the headers at `path`, and split each dataset. Refuse data that cannot work."""

    @abstractmethod
    def plan_training(self, path: Path) -> SplitDataset:
        """As `plan_study`, with one fold that trains on everything."""

    @abstractmethod
    def apply_filter_margin(self, dataset: SplitDataset, reach_s: float) -> SplitDataset:
        """Return folds in which no filter reads a test window for a training window, or raise ``ValueError``.

        `reach_s` is the largest `Windowing.reach_s` of the rows that share the folds.
        """

    def fill_settings(self, datasets: list[SplitDataset]) -> dict[str, Any]:
        """Return the settings as JSON data, with the defaults that follow from the data filled in."""
        return self.settings.model_dump(mode="json")

    @abstractmethod
    def inspect_data(self, path: Path) -> dict[str, Any]:
        """Describe what `path` offers and what would be left out, as JSON data."""

    @abstractmethod
    def list_references(self) -> list[Estimator]:
        """Return the rows that show whether a variant was worth training."""

    @abstractmethod
    def get_fingerprint(self, dataset: WindowDataset, fold: Fold) -> Any:
        """Return the settings and metadata that decide a fold's result, as JSON data and numeric arrays."""

    @abstractmethod
    def count_workload(self, plan: DatasetPlan, fold: Fold) -> tuple[int, int]:
        """Return the most windows that a run trains on in an epoch of all its fits, and that it scores."""

    @abstractmethod
    def fit_fold(
        self, estimator: Estimator, dataset: WindowDataset, fold: Fold, context: FitContext
    ) -> Predictor:
        """Fit on `fold.train` alone. The predictor's `model` is ready to be saved."""

    def predict_fold(self, predictor: Predictor, dataset: WindowDataset, fold: Fold) -> RunResult:
        """Predict the held-out windows with what `fit_fold` returned."""
        outputs = predictor.predict(dataset, fold.test).astype("float32")
        return RunResult(fold.test, outputs, details=predictor.get_details())

    def list_removals(self, dataset: WindowDataset) -> list[str]:
        """Return the names in `RunResult.arrays` that a variant's run must hold for `importance`."""
        return []

    @abstractmethod
    def tabulate(self, study: StudyRecord, run: RunRecord) -> pd.DataFrame:
        """Return the columns of ``predictions.csv`` from ``label`` on, a row for each held-out window."""

    @abstractmethod
    def evaluate(self, study: StudyRecord) -> Evaluation:
        """Score and compare the stored predictions."""

    @abstractmethod
    def describe(self, study: StudyRecord, evaluation: Evaluation) -> Narrative:
        """Return the answer, the methods and the sections of the report."""

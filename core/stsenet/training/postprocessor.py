"""The interface of the step from a model's outputs to events. It is fitted without test data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.interfaces.splitter import Fold
from stsenet.metrics.records import RunResult
from stsenet.training.estimator import Predictor

Learner = Callable[[np.ndarray, np.ndarray], Predictor]
"""Fits the estimator on (window indices, their targets)."""


class FittedModel(NamedTuple):
    """A predictor, with its postprocessor's `rule` under the name of its kind, and report `details`."""

    predictor: Predictor
    rule: Mapping[str, Any]
    details: Mapping[str, Any]


@dataclass(frozen=True)
class Postprocessor:
    """This one makes no events: the outputs are the result. `settings` are the task's."""

    settings: Any = None

    @property
    def max_fit_count(self) -> int:
        """How often `fit` may call its learner."""
        return 1

    def get_fingerprint(self, dataset: WindowDataset) -> Any:
        """Return what decides a result beside the windows and targets, as JSON data and numeric arrays."""
        return None

    def count_workload(self, plan: DatasetPlan, fold: Fold) -> tuple[int, int]:
        """Return the most windows that a run trains on in an epoch of all its fits, and that it scores."""
        return len(fold.train), len(fold.test)

    def fit(self, learn: Learner, dataset: WindowDataset, train: np.ndarray, seed: int) -> FittedModel:
        """Fit the model and the rule, and read no window outside `train`."""
        return FittedModel(learn(train, dataset.metadata.target.to_numpy()[train]), {}, {})

    def predict(self, fitted: FittedModel, dataset: WindowDataset, test: np.ndarray) -> RunResult:
        """Return what a run stores of the held-out windows, without its details."""
        return RunResult(test, fitted.predictor.predict(dataset, test).astype(np.float32))

"""The interface that variants, outside models and reference rows share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import Objective


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a fit may read.

    Attributes
    ----------
    dataset : WindowDataset
        Only its rows at `indices` may be read.
    indices, targets, groups : numpy.ndarray of shape (n,)
        The training windows; the class index or number of each; and the group, such as the subject, that
        a validation split keeps whole.
    """

    dataset: WindowDataset
    indices: np.ndarray
    targets: np.ndarray
    groups: np.ndarray


def ignore_progress(fraction: float) -> None:
    """The progress callback of a fit that nobody observes."""


@dataclass(frozen=True)
class FitContext:
    """Where a fit runs, its seed, and a callback that receives the completed fraction of its epochs."""

    seed: int
    device: str = "cpu"
    report_progress: Callable[[float], None] = ignore_progress


class Predictor(ABC):
    """A fitted estimator."""

    model: Any = None
    """The trained model for `stsenet.save`, if the estimator has one."""

    @abstractmethod
    def predict(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        """Return (len(indices), outputs) values, as the objective names them."""

    @abstractmethod
    def get_details(self) -> dict[str, Any]:
        """Return JSON data for the report: ``parameters``, and any loss curves and learned quantities."""


class Estimator(ABC):
    """A row of the comparison. It is picklable, and `fit` does not change it."""

    name: str
    uses_device: bool = False
    """Whether the kind of device affects the predictions."""

    @property
    @abstractmethod
    def fingerprint(self) -> Any:
        """JSON data with everything in this estimator that decides its predictions, and not its name."""

    def describe_inputs(self, table: pd.DataFrame) -> list[np.ndarray]:
        """Return what a fit reads of the window table beside the targets and the training groups."""
        return []

    def check_fit(self, windowing: Windowing, objective: Objective) -> None:  # noqa: B027
        """Raise ``ValueError`` if no model can be built for such windows."""

    @abstractmethod
    def fit(self, training_set: TrainingSet, context: FitContext) -> Predictor:
        """Fit on the training set alone."""

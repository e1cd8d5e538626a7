"""What the estimators of all variants share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stsenet.data.signals.scaling import fit_spatial, measure_amplitude
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import Objective
from stsenet.registry.digest import compute_variant_digest
from stsenet.registry.variants import Variant
from stsenet.training.estimator import Estimator, TrainingSet
from stsenet.training.settings import TrainingSettings

READS_PER_MAPPING = 16


class Pace(NamedTuple):
    """A model's size, and the seconds that one window takes: to train on for all epochs, and to score."""

    parameter_count: int
    train_seconds: float
    score_seconds: float


@dataclass(frozen=True, eq=False)
class VariantEstimator(Estimator):
    """A variant with its training settings. `create_estimator` returns one.

    Attributes
    ----------
    variant : Variant
    settings : TrainingSettings
    ica : bool
        Whether FastICA, fitted on the training windows, unmixes the channels.
    """

    variant: Variant
    settings: TrainingSettings
    ica: bool = False
    uses_device = True
    """Whether the kind of device affects the predictions."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.variant.name

    @cached_property
    def fingerprint(self) -> Any:
        """Includes the code of plugins, which may be edited between runs."""
        return [
            self.variant.to_dict(),
            compute_variant_digest(self.variant),
            self.ica,
            self.describe_training(),
        ]

    @abstractmethod
    def check_fit(self, windowing: Windowing, objective: Objective) -> None:
        """Raise ``ValueError`` if no model can be built for such windows."""

    @abstractmethod
    def measure_pace(self, windowing: Windowing, objective: Objective, batch_size: int, device: str) -> Pace:
        """Time the model on `batch_size` windows of noise."""

    @abstractmethod
    def estimate_memory(self, dataset: WindowDataset) -> int:
        """Return roughly the most bytes that a fit on `dataset` allocates on the CPU."""

    @abstractmethod
    def describe_training(self) -> Any:
        """Return the JSON data, besides the variant, that decides the predictions."""

    def _fit_spatial(self, training_set: TrainingSet, seed: int) -> np.ndarray:
        windows: Any = _WindowReader(training_set.dataset)
        return fit_spatial(windows, training_set.indices, ica=self.ica, seed=seed, rows=windows.eeg_rows)

    def _measure_amplitude(self, training_set: TrainingSet) -> float:
        windows: Any = _WindowReader(training_set.dataset)
        return measure_amplitude(windows, training_set.indices, windows.eeg_rows)


class _WindowReader:
    """Indexes like `WindowDataset.windows`, but drops the mapping often.

    Mapped pages count as the process's memory, and Dask kills a worker that seems to use too much.
    """

    def __init__(self, dataset: WindowDataset) -> None:
        self._dataset, self._windows, self._read_count = dataset, dataset.windows, 0
        self.shape = self._windows.shape
        self.eeg_rows = dataset.windowing.checked_outputs if dataset.windowing else slice(None)

    def __getitem__(self, key: Any) -> np.ndarray:
        self._read_count += 1
        if self._read_count % READS_PER_MAPPING == 0:
            self._windows = self._dataset.windows
        return np.array(self._windows[key])


def create_noise_dataset(windowing: Windowing, objective: Objective, window_count: int) -> WindowDataset:
    """Return white noise in the format of `windowing`, with targets that cycle through the classes."""
    shape = window_count, len(windowing.output_channels), windowing.n_times
    windows = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    metadata = pd.DataFrame({"target": np.arange(window_count) % max(2, len(objective.output_names))})
    metadata = metadata.assign(
        subject=0, recording=0, context_time=np.arange(window_count) * windowing.step_s
    )
    return WindowDataset(windows, metadata, windowing.sfreq, objective, windowing)

"""The rows that show whether a variant was worth training."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.checks.confounds import encode_columns, find_confounds
from stsenet.data.windows.dataset import WindowDataset
from stsenet.metrics.confounds import CONFOUNDS
from stsenet.statistics.comparison import CHANCE
from stsenet.training.estimator import Estimator, FitContext, Predictor, TrainingSet
from stsenet.training.feature_store import FeatureStore, has_feature_store

BAND_EDGES_HZ = (1, 4, 8, 13, 30, 45)
BAND_POWER_DESCRIPTION = "each channel's log Welch power in five bands from 1 to 45 Hz"


@dataclass(frozen=True)
class FunctionPredictor(Predictor):
    """A predictor that consists of one function from (dataset, indices) to outputs."""

    function: Callable[[WindowDataset, np.ndarray], np.ndarray]
    parameter_count: int = 0

    def predict(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        return self.function(dataset, indices)

    def get_details(self) -> dict[str, Any]:
        return {"parameters": self.parameter_count}


class Chance(Estimator):
    """Gives every class the same probability or, for regression, predicts the training mean."""

    name = fingerprint = CHANCE

    def fit(self, training_set: TrainingSet, context: FitContext) -> Predictor:
        output = training_set.dataset.objective.compute_chance_output(training_set.targets)
        return FunctionPredictor(lambda dataset, indices: np.tile(output, (len(indices), 1)))


class LinearReference(Estimator):
    """Logistic or ridge regression on standardised features."""

    @abstractmethod
    def compute_features(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        """Return (len(indices), features)."""

    def fit(self, training_set: TrainingSet, context: FitContext) -> Predictor:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        objective = training_set.dataset.objective
        linear = objective.create_linear_model()
        model = make_pipeline(StandardScaler(), linear)
        model.fit(self.compute_features(training_set.dataset, training_set.indices), training_set.targets)
        return FunctionPredictor(
            lambda dataset, indices: objective.predict_with(model, self.compute_features(dataset, indices)),
            linear.coef_.size + np.size(linear.intercept_),
        )


@dataclass(frozen=True)
class Confounds(LinearReference):
    """Sees only further columns of the table."""

    columns: tuple[str, ...]
    label_column: str | None
    name = fingerprint = CONFOUNDS

    def describe_inputs(self, table: pd.DataFrame) -> list[np.ndarray]:
        return [encode_columns(table, find_confounds(table, self.columns, self.label_column))]

    def compute_features(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        return self.describe_inputs(dataset.metadata)[0][indices]


class BandPower(LinearReference):
    """Sees each channel's log power in the clinical bands."""

    name = fingerprint = "band-power"

    def compute_features(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        compute = partial(compute_log_band_power, sfreq=dataset.sfreq)
        if has_feature_store(dataset):
            return next(FeatureStore(dataset, BandPower.name, compute).iterate_features([indices]))
        return np.concatenate([compute(block) for block in dataset.iterate_blocks(indices)])


def compute_log_band_power(windows: np.ndarray, sfreq: float) -> np.ndarray:
    """(n, channels, time) in µV -> (n, channels * bands), by Welch's method with segments of 2 s."""
    from scipy.signal import welch

    frequencies_hz, density = welch(windows, sfreq, nperseg=min(windows.shape[2], round(2 * sfreq)))
    masks = [(low <= frequencies_hz) & (frequencies_hz < high) for low, high in pairwise(BAND_EDGES_HZ)]
    return np.log(density @ np.array(masks, np.float64).T + 1e-6).reshape(len(windows), -1)

"""The classic seizure detector, as a reference row."""

import numpy as np
import pandas as pd

from stsenet.data.windows.dataset import WindowDataset
from stsenet.training.estimator import Estimator, FitContext, Predictor, TrainingSet
from stsenet.training.feature_store import FeatureStore
from stsenet.training.references import FunctionPredictor

BACKGROUND_S = 300
MIDPOINT_RATIO, EXPONENT = 1.5, 6  # the default thresholds are then ratios from 1.5 to 4.7


class LineLength(Estimator):
    """Each channel's line length over its median in the last `BACKGROUND_S`, averaged over the channels.

    Nothing is trained. The probability is 0.5 at `MIDPOINT_RATIO`, and the task fits the threshold.
    """

    name = "line-length"
    fingerprint = (name, BACKGROUND_S, MIDPOINT_RATIO, EXPONENT)

    def fit(self, training_set: TrainingSet, context: FitContext) -> Predictor:
        return FunctionPredictor(_compute_probabilities)


def _compute_probabilities(dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
    table, ratios = dataset.metadata, np.zeros(len(dataset.metadata))
    store = FeatureStore(
        dataset, LineLength.name, lambda windows: np.abs(np.diff(windows)).mean(axis=2) + 1e-6
    )
    recordings = table.groupby("recording").indices
    batches = [recordings[number] for number in table.recording.iloc[indices].unique()]
    for rows, values in zip(batches, store.iterate_features(batches), strict=True):
        lengths = pd.DataFrame(values, pd.to_timedelta(table.onset.iloc[rows], unit="s"))
        ratios[rows] = (lengths / lengths.rolling(f"{BACKGROUND_S}s").median()).mean(axis=1)
    probabilities = 1 / (1 + (MIDPOINT_RATIO / ratios[indices]) ** EXPONENT)
    return np.column_stack([1 - probabilities, probabilities])

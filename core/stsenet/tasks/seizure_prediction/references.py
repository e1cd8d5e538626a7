"""The reference rows of seizure prediction that read no EEG."""

import numpy as np

from stsenet.data.windows.dataset import WindowDataset
from stsenet.metrics.prediction.runs import CLOCK
from stsenet.seizures.controls import DAY_S
from stsenet.statistics.comparison import CHANCE
from stsenet.training.estimator import Estimator, FitContext, Predictor, TrainingSet
from stsenet.training.references import FunctionPredictor

BURST_S = 300
BURST_PROBABILITY = 0.1


class Clock(Estimator):
    """Logistic regression on the time of day and the elapsed time.

    The sine and the cosine together fit any phase, so the time of day of the clock's origin is not needed.
    """

    name = fingerprint = CLOCK

    def fit(self, training_set: TrainingSet, context: FitContext) -> Predictor:
        from sklearn.linear_model import LogisticRegression

        training_times = _get_times(training_set.dataset, training_set.indices)
        mean, scale = training_times.mean(), training_times.std()

        def compute_features(times: np.ndarray) -> np.ndarray:
            phases = 2 * np.pi * times / DAY_S
            return np.column_stack([np.sin(phases), np.cos(phases), (times - mean) / scale])

        model = LogisticRegression(class_weight="balanced", max_iter=2000)
        model.fit(compute_features(training_times), training_set.targets)
        return FunctionPredictor(
            lambda dataset, indices: model.predict_proba(compute_features(_get_times(dataset, indices))),
            model.coef_.size + model.intercept_.size,
        )


class RandomAlarms(Estimator):
    """A probability of 0.5, with bursts of random height at random times.

    The protocol sets its threshold as it does for any model, so it alarms at about the rate that it allows.
    """

    name, fingerprint = CHANCE, ("random-alarms", BURST_S, BURST_PROBABILITY)

    def fit(self, training_set: TrainingSet, context: FitContext) -> Predictor:
        rng = np.random.default_rng(context.seed)
        block_count = int(training_set.dataset.metadata["time"].max() // BURST_S) + 1
        levels = np.where(rng.random(block_count) < BURST_PROBABILITY, rng.random(block_count), 0.5)
        outputs = np.column_stack([1 - levels, levels])
        return FunctionPredictor(
            lambda dataset, indices: outputs[(_get_times(dataset, indices) // BURST_S).astype(int)]
        )


def _get_times(dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
    return dataset.metadata["time"].to_numpy()[indices]

"""The estimator of an outside scikit-learn model."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.memory import get_available_memory
from stsenet.model.trained import TrainedEstimator, create_trained_model
from stsenet.objectives import Objective
from stsenet.training.base_estimator import Pace, VariantEstimator, create_noise_dataset
from stsenet.training.estimator import FitContext, Predictor, TrainingSet
from stsenet.training.scope import FitScope

COPY_FACTOR = 6
"""The bytes that a fit is assumed to hold for each byte of its windows: they, and a few float64 copies."""


@dataclass(eq=False)
class SklearnPredictor(Predictor):
    """A fitted scikit-learn estimator."""

    seed: int
    model: TrainedEstimator

    def predict(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        with FitScope(self.seed, "cpu"):
            return np.concatenate(list(map(self.model.predict_outputs, dataset.iterate_blocks(indices))))

    def get_details(self) -> dict[str, Any]:
        """Count the coefficients of the last step, if it is linear."""
        _, last_step = _find_last_step(self.model.estimator)
        if not hasattr(last_step, "coef_"):
            return {"parameters": None}
        return {"parameters": int(np.size(last_step.coef_) + np.size(getattr(last_step, "intercept_", ())))}


@dataclass(frozen=True, eq=False)
class SklearnEstimator(VariantEstimator):
    """Fits on all training windows at once, in µV and on the CPU. The training settings have no effect."""

    def fit(self, training_set: TrainingSet, context: FitContext) -> SklearnPredictor:
        dataset, indices, targets = training_set.dataset, training_set.indices, training_set.targets
        needed_bytes = 2 * 4 * len(indices) * math.prod(dataset.window_shape)  # the blocks, and them joined
        if needed_bytes > (available_bytes := get_available_memory()):
            raise ValueError(
                f"{self.name} reads all {len(indices)} training windows at once, which needs "
                f"{needed_bytes / 1e9:.1f} GB, and {available_bytes / 1e9:.1f} GB are available. "
                "Lower --jobs or data.sfreq, or raise data.step_s."
            )
        unmixing = self._fit_spatial(training_set, context.seed) if self.ica else None
        with FitScope(context.seed, "cpu"):
            model = self._create_model(dataset, unmixing, self._measure_amplitude(training_set))
            blocks = map(torch.from_numpy, dataset.iterate_blocks(indices))
            windows = np.concatenate([model.convert_windows(block) for block in blocks])
            weights = dataset.objective.compute_sample_weights(targets)
            model.estimator.fit(windows, targets, **_pass_weights(model.estimator, weights))
        context.report_progress(1.0)
        model.checks_unit = True
        return SklearnPredictor(context.seed, model.eval())

    def check_fit(self, windowing: Windowing, objective: Objective) -> None:
        with FitScope(0, "cpu"):
            self._create_model(create_noise_dataset(windowing, objective, 0), None, None)

    def measure_pace(self, windowing: Windowing, objective: Objective, batch_size: int, device: str) -> Pace:
        window_count = max(
            batch_size, 10 * len(objective.output_names)
        )  # enough for an inner cross-validation
        dataset, rows = create_noise_dataset(windowing, objective, window_count), np.arange(window_count)
        training_set = TrainingSet(dataset, rows, dataset.metadata.target.to_numpy(), rows)
        for _ in range(2):  # the first pass imports libraries
            start = time.perf_counter()
            predictor = replace(self, ica=False).fit(training_set, FitContext(0))
            fit_end = time.perf_counter()
            predictor.predict(dataset, rows)
        seconds = fit_end - start, time.perf_counter() - fit_end
        return Pace(predictor.get_details()["parameters"], *(value / window_count for value in seconds))

    def estimate_memory(self, dataset: WindowDataset) -> int:
        return COPY_FACTOR * 4 * len(dataset.metadata) * math.prod(dataset.window_shape)

    def describe_training(self) -> Any:
        return None

    def _create_model(
        self, dataset: WindowDataset, unmixing: np.ndarray | None, amplitude_uv: float | None
    ) -> TrainedEstimator:
        channel_count, n_times = dataset.window_shape
        spatial = np.eye(channel_count) if unmixing is None else unmixing
        options: dict[str, Any] = {"n_times": n_times, "amplitude_uv": amplitude_uv}
        model = create_trained_model(
            self.variant, spatial, dataset.sfreq, dataset.objective, dataset.windowing, **options
        )
        assert isinstance(model, TrainedEstimator)
        if not hasattr(model.estimator, method := dataset.objective.predict_method):
            raise ValueError(
                f"{self.name} builds a {type(model.estimator).__name__}, which has no method {method}."
            )
        return model


def _find_last_step(estimator: Any) -> tuple[str, Any]:
    """Return the last step of nested pipelines, and the prefix of its parameters."""
    prefix = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _pass_weights(estimator: Any, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    """Return the arguments of `fit` that apply `weights`, unless the estimator sets its own."""
    from sklearn.utils.validation import has_fit_parameter

    prefix, last_step = _find_last_step(estimator)
    is_unweighted = getattr(last_step, "class_weight", None) is None
    if weights is not None and is_unweighted and has_fit_parameter(last_step, "sample_weight"):
        return {f"{prefix}sample_weight": weights}
    return {}

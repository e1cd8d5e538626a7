"""The estimator of an outside scikit-learn model."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.memory import get_available_memory
from stsenet.model.assembly import build_model
from stsenet.objectives import Objective
from stsenet.training.base_estimator import Pace, VariantEstimator, create_model_spec, create_noise_dataset
from stsenet.training.estimator import FitContext, Predictor, TrainingSet
from stsenet.training.scope import FitScope

COPY_FACTOR = 6
"""The bytes that a fit is assumed to hold for each byte of its windows: they, and a few float64 copies."""


@dataclass(frozen=True, eq=False)
class SklearnPredictor(Predictor):
    """A fitted scikit-learn estimator. It has no `model`, since loading one would have to run code."""

    estimator: Any
    unmixing: np.ndarray | None
    objective: Objective
    seed: int

    def predict(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        with FitScope(self.seed, "cpu"):
            blocks = (_unmix(block, self.unmixing) for block in dataset.iterate_blocks(indices))
            outputs = np.concatenate([self.objective.predict_with(self.estimator, block) for block in blocks])
        if not np.isfinite(outputs).all():
            raise ValueError(f"{type(self.estimator).__name__} predicts values that are not finite.")
        return outputs

    def get_details(self) -> dict[str, Any]:
        """Count the coefficients of the last step, if it is linear."""
        _, last_step = _find_last_step(self.estimator)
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
        windows = np.concatenate([_unmix(block, unmixing) for block in dataset.iterate_blocks(indices)])
        with FitScope(context.seed, "cpu"):
            estimator = self._build_estimator(dataset, unmixing)
            estimator.fit(
                windows,
                targets,
                **_pass_weights(estimator, dataset.objective.compute_sample_weights(targets)),
            )
        context.report_progress(1.0)
        return SklearnPredictor(estimator, unmixing, dataset.objective, context.seed)

    def check_fit(self, windowing: Windowing, objective: Objective) -> None:
        with FitScope(0, "cpu"):
            self._build_estimator(create_noise_dataset(windowing, objective, 0))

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

    def _build_estimator(self, dataset: WindowDataset, unmixing: np.ndarray | None = None) -> Any:
        spec = create_model_spec(dataset)
        if unmixing is not None:
            spec = replace(spec, channels=tuple(f"IC{index + 1}" for index in range(len(unmixing))))
        estimator, method = build_model(self.variant, spec), dataset.objective.predict_method
        if not hasattr(estimator, method):
            raise ValueError(
                f"{self.name} builds a {type(estimator).__name__}, which has no method {method}."
            )
        return estimator


def _unmix(windows: np.ndarray, unmixing: np.ndarray | None) -> np.ndarray:
    return windows if unmixing is None else unmixing @ windows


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

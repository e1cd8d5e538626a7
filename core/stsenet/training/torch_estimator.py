"""The estimator of a variant of stages, or of an outside torch model."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.model.fitting import fit_statistics
from stsenet.model.network import count_parameters, use_eval_mode
from stsenet.model.probe import check_stage_shapes
from stsenet.model.response import measure_response
from stsenet.model.trained import TrainedModel, TrainedNetwork, create_trained_model
from stsenet.objectives import Objective
from stsenet.stages import Stage
from stsenet.training.base_estimator import Pace, VariantEstimator, create_noise_dataset
from stsenet.training.batches import BatchSource, create_batch_source, split_batches
from stsenet.training.estimator import FitContext, Predictor, TrainingSet
from stsenet.training.feature_cache import MAX_CACHE_BYTES, cache_features
from stsenet.training.fine_tuning import FineTuning, freeze_stages
from stsenet.training.replay import CHECKED_STEPS, WARM_UP_STEPS
from stsenet.training.scope import FitScope
from stsenet.training.trainer import History, Trainer
from stsenet.training.validation import split_validation_groups

ACTIVATION_FACTOR = 200
"""The bytes that a training step holds for each byte of its batch. It is an upper bound for `paper`."""


class TorchPredictor(Predictor):
    """A trained model in eval mode, on the device on which it was fitted, with its loss curves."""

    model: TrainedModel

    def __init__(self, model: TrainedModel, history: History, seed: int, device: str) -> None:
        self.model, self.history, self.seed, self.device = model, history, seed, device

    def predict(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        scope, outputs = (
            FitScope(self.seed, self.device),
            [np.empty((0, len(self.model.objective.output_names)))],
        )
        for block in dataset.iterate_blocks(indices):
            with scope:
                outputs.append(self.model.predict_outputs(block))
        return np.concatenate(outputs)

    def get_details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"parameters": count_parameters(self.model), **self.history}
        if isinstance(self.model, TrainedNetwork):
            with FitScope(self.seed, self.device):
                details["matrices"] = _describe_matrices(self.model)
                details["response"] = measure_response(self.model.frontend)
        return details


@dataclass(frozen=True, eq=False)
class TorchEstimator(VariantEstimator):
    """Fits the spatial matrix and the stages' statistics, and then trains with `Trainer`."""

    fine_tuning: FineTuning | None = None

    def fit(self, training_set: TrainingSet, context: FitContext) -> TorchPredictor:
        dataset, targets = training_set.dataset, training_set.targets
        scope, rng = FitScope(context.seed, context.device), np.random.default_rng(context.seed)
        rows, validation_rows = self._split_rows(training_set, rng)
        spatial = None if self.fine_tuning else self._fit_spatial(training_set, context.seed)
        options = {"amplitude_uv": self._measure_amplitude(training_set)}
        options["target_mean"], options["target_scale"] = dataset.objective.measure_targets(targets)

        with scope:
            model = self._create_model(dataset, spatial, options)
            _check_outputs(model.to(scope.device))
            source = self._create_source(training_set, scope)
            fit_statistics(
                model,
                lambda: self._iterate_standardized_batches(model, source, rows),
                groups=training_set.groups[rows],
                skipped_stages=self.fine_tuning.list_fitted_stages() if self.fine_tuning else (),
            )
            loss = dataset.objective.create_loss(targets[rows]).to(scope.device)
        with freeze_stages(model, self.fine_tuning.frozen_stages if self.fine_tuning else ()):
            with scope:
                module, source = cache_features(model, source, self.settings.batch_size)
            trainer = Trainer(
                module, loss, source, self.settings, scope, rng, self.name, context.report_progress
            )
            history = trainer.fit(rows, validation_rows)
        model.checks_unit = True
        return TorchPredictor(model.eval(), history, context.seed, context.device)

    def check_fit(self, windowing: Windowing, objective: Objective) -> None:
        with FitScope(0, "cpu"):
            self._create_model(create_noise_dataset(windowing, objective, 0), None, {"amplitude_uv": None})

    def measure_pace(self, windowing: Windowing, objective: Objective, batch_size: int, device: str) -> Pace:
        dataset, scope = create_noise_dataset(windowing, objective, batch_size), FitScope(0, device)
        rows, targets = np.arange(batch_size), dataset.metadata.target.to_numpy()
        step_count = 3 + (WARM_UP_STEPS + CHECKED_STEPS) * (scope.device.type == "cuda")
        settings = self.settings.model_copy(
            update={"epochs": step_count, "batch_size": batch_size, "lr": 0.0}
        )
        with scope:
            model = self._create_model(dataset, None, {"amplitude_uv": None})
            _check_outputs(model.to(scope.device))
            source = create_batch_source(dataset, rows, targets, batch_size, scope.device)
            module, source = cache_features(model, source, batch_size)
            loss = objective.create_loss(targets).to(scope.device)

        timestamps: list[float] = []

        def record_time(fraction: float = 0) -> None:
            timestamps.append(time.perf_counter())

        Trainer(module, loss, source, settings, scope, np.random.default_rng(0), self.name, record_time).fit(
            rows
        )
        step_seconds = min(np.diff(timestamps[:-1]), default=0.0)
        timestamps.clear()
        for _ in range(3):
            with scope:
                model.predict_outputs(dataset.windows)
            record_time()
        score_seconds = min(np.diff(timestamps))
        train_seconds = self.settings.epochs * step_seconds + (0 if module is model else score_seconds)
        return Pace(count_parameters(model), train_seconds / batch_size, score_seconds / batch_size)

    def estimate_memory(self, dataset: WindowDataset) -> int:
        window_count, window_bytes = len(dataset.metadata), 4 * math.prod(dataset.window_shape)
        step_bytes = ACTIVATION_FACTOR * min(self.settings.batch_size, window_count) * window_bytes
        head = self.variant.parts.get("head")
        if head is None or head.factory.fit_statistics is Stage.fit_statistics:
            return step_bytes
        # A head that is fitted in closed form holds a few copies of the features of many windows.
        return max(step_bytes, min(4 * window_count * window_bytes, MAX_CACHE_BYTES))

    def describe_training(self) -> Any:
        return [self.settings.model_dump(), self.fine_tuning and self.fine_tuning.compute_fingerprint()]

    def _split_rows(
        self, training_set: TrainingSet, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        rows = np.arange(len(training_set.indices))
        if self.settings.patience is None:
            return rows, None
        strata = training_set.dataset.objective.stratify(training_set.targets)
        is_validation = split_validation_groups(training_set.groups, strata, rng)
        return rows[~is_validation], rows[is_validation]

    def _create_model(
        self, dataset: WindowDataset, spatial: np.ndarray | Tensor | None, options: dict[str, Any]
    ) -> TrainedModel:
        """Fine-tuning brings its own `spatial`. Otherwise None stands for the identity."""
        channel_count, n_times = dataset.window_shape
        if self.fine_tuning:
            self.fine_tuning.check_input(channel_count, dataset.sfreq, dataset.windowing)
            spatial = self.fine_tuning.initial_model.spatial.cpu().clone()
        elif spatial is None:
            spatial = np.eye(channel_count)

        def create_untrained(objective: Objective) -> TrainedModel:
            return create_trained_model(
                self.variant, spatial, dataset.sfreq, objective, dataset.windowing, n_times=n_times, **options
            )

        if self.fine_tuning:
            model = self.fine_tuning.create_model(create_untrained, dataset.objective)
        else:
            model = create_untrained(dataset.objective)
        if isinstance(model, TrainedNetwork):
            model.frontend.require_length(n_times)
        return model.train()

    def _create_source(self, training_set: TrainingSet, scope: FitScope) -> BatchSource:
        return create_batch_source(
            training_set.dataset,
            training_set.indices,
            training_set.targets,
            self.settings.batch_size,
            scope.device,
        )

    def _iterate_standardized_batches(
        self, model: TrainedModel, source: BatchSource, rows: np.ndarray
    ) -> Iterator[tuple[Tensor, Tensor]]:
        for inputs, targets in source.iterate_batches(split_batches(rows, self.settings.batch_size)):
            yield inputs, ((targets - model.target_mean) / model.target_scale).to(targets.dtype)


def _describe_matrices(model: TrainedNetwork) -> dict[str, Any]:
    axes = {"bands": [band.name for band in model.frontend.bands], "channels": model.get_component_names()}
    with use_eval_mode(model):
        return {
            title: {"values": matrix.cpu().double().round(decimals=4).tolist(), "names": axes[axis]}
            for title, (matrix, axis) in model.head.matrices().items()
        }


def _check_outputs(model: TrainedModel) -> None:
    """Pass noise through `model` in eval mode. That also gives lazy modules their parameters."""
    assert model.n_times is not None
    if isinstance(model, TrainedNetwork):
        check_stage_shapes(model, model.n_times)
        return
    with use_eval_mode(model):
        outputs = model(torch.randn(2, model.spatial.shape[1], model.n_times).to(model.spatial))
    expected_shape = (2, len(model.objective.output_names))
    if (shape := getattr(outputs, "shape", type(outputs).__name__)) != expected_shape:
        raise ValueError(
            f"{model.variant.name} returns {shape} for 2 windows, and not {expected_shape} logits."
        )

"""The estimator of a variant of stages, or of an outside torch model."""

import math
import time
import timeit
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from stsenet.data.signals.scaling import round_scales
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.model.fitting import fit_statistics
from stsenet.model.network import count_parameters, use_eval_mode
from stsenet.model.probe import check_stage_shapes
from stsenet.model.response import measure_response
from stsenet.model.trained import TrainedModel, TrainedNetwork, create_trained_model
from stsenet.objectives import Objective
from stsenet.stages import fits_statistics
from stsenet.training.base_estimator import Pace, VariantEstimator, create_noise_dataset
from stsenet.training.batches import BatchSource, create_batch_source, split_batches
from stsenet.training.estimator import FitContext, Predictor, TrainingSet
from stsenet.training.feature_cache import HeadModel, cache_features, can_cache_features
from stsenet.training.feature_store import get_block_size, has_feature_store
from stsenet.training.fine_tuning import FineTuning, freeze_stages
from stsenet.training.head_inputs import fit_context, iterate_head_inputs
from stsenet.training.replay import CHECKED_STEPS, WARM_UP_STEPS
from stsenet.training.scope import FitScope
from stsenet.training.shared_features import SharedFeatures, can_share_features
from stsenet.training.trainer import History, Trainer
from stsenet.training.validation import split_validation_groups

ACTIVATION_FACTOR = 200
"""The bytes that a training step holds for each byte of its batch. It is an upper bound for `paper`."""
FIXED_FRONTEND_MESSAGE = (
    "{} has a `context` or an `align` that reads other windows, which needs a front-end without trained "
    "parameters or random steps. Extend a variant such as recommended, or set that key to `none`."
)


@dataclass(eq=False)
class TorchPredictor(Predictor):
    """A trained model in eval mode, on the device on which it was fitted, with its loss curves."""

    model: TrainedModel = field()
    history: History
    seed: int
    device: str
    shared_features: SharedFeatures | None = None

    def predict(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        model, shared = self.model, self.shared_features
        outputs = [np.empty((0, len(model.objective.output_names)))]
        with FitScope(self.seed, self.device), use_eval_mode(model):
            shared = shared if has_feature_store(dataset) else None
            if isinstance(model, TrainedNetwork) and (shared or model.reads_other_windows) and len(indices):
                inputs = iterate_head_inputs(model, shared, dataset, indices, get_block_size(dataset))
                outputs += map(model.predict_from_head_inputs, inputs)
            else:
                outputs += map(model.predict_outputs, dataset.iterate_blocks(indices))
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
        spatial = None if self.fine_tuning else self._fit_spatial(training_set, context.seed)
        options = {"amplitude_uv": self._measure_amplitude(training_set)}
        options["target_mean"], options["target_scale"] = dataset.objective.measure_targets(targets)

        with ExitStack() as stack:
            with scope:
                model = self._create_model(dataset, spatial, options)
                _check_outputs(model.to(scope.device))
                rows, validation_rows = self._split_rows(model, training_set, rng)
                loss = dataset.objective.create_loss(targets[rows]).to(scope.device)
                if self.fine_tuning:
                    stack.enter_context(freeze_stages(model, self.fine_tuning.frozen_stages))
                module, source, shared_features = self._fit_stages(model, training_set, rows, stack)
            trainer = Trainer(
                module, loss, source, self.settings, scope, rng, self.name, context.report_progress
            )
            history = trainer.fit(rows, validation_rows, is_solved=_is_solved(model))
        model.checks_unit = True
        return TorchPredictor(model.eval(), history, context.seed, context.device, shared_features)

    def check_fit(self, windowing: Windowing, objective: Objective) -> None:
        with FitScope(0, "cpu"):
            self._create_model(create_noise_dataset(windowing, objective, 0), None, {"amplitude_uv": None})

    def measure_pace(self, windowing: Windowing, objective: Objective, batch_size: int, device: str) -> Pace:
        dataset, rows = create_noise_dataset(windowing, objective, batch_size), np.arange(batch_size)
        step_count = 3 + (WARM_UP_STEPS + CHECKED_STEPS) * (torch.device(device).type == "cuda")
        settings = self.settings.model_copy(
            update={"epochs": step_count, "batch_size": batch_size, "lr": 0.0, "patience": None}
        )
        timestamps: list[float] = []
        predictor = replace(self, settings=settings, ica=False).fit(
            TrainingSet(dataset, rows, dataset.metadata.target.to_numpy(), rows),
            FitContext(0, device, lambda fraction: timestamps.append(time.perf_counter())),
        )
        step_seconds = min(np.diff(timestamps[:-1]), default=0.0)
        score_seconds = min(timeit.repeat(lambda: predictor.predict(dataset, rows), number=1, repeat=3))
        train_seconds = self.settings.epochs * step_seconds + score_seconds  # one pass computes features
        return Pace(count_parameters(predictor.model), train_seconds / batch_size, score_seconds / batch_size)

    def estimate_memory(self, dataset: WindowDataset) -> int:
        window_count, window_bytes = len(dataset.metadata), 4 * math.prod(dataset.window_shape)
        step_bytes = ACTIVATION_FACTOR * min(self.settings.batch_size, window_count) * window_bytes
        head = self.variant.parts.get("head")
        if head is None or not fits_statistics(head.factory):
            return step_bytes
        # A head that is fitted in closed form holds a few copies of the features of many windows.
        return max(step_bytes, 3 * window_count * window_bytes)

    def describe_inputs(self, table: pd.DataFrame) -> Any:
        columns = [table.recording, table.context_time] * ("context" in self.variant.parts)
        return [
            np.asarray(column) for column in columns + [table.subject.factorize()[0]] * self.variant.align
        ]

    def describe_training(self) -> Any:
        return [self.settings.model_dump(), self.fine_tuning and self.fine_tuning.compute_fingerprint()]

    def _split_rows(
        self, model: TrainedModel, training_set: TrainingSet, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        rows = np.arange(len(training_set.indices))
        if self.settings.patience is None or _is_solved(model):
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
            if not self.ica and can_share_features(model):
                model.spatial.copy_(torch.from_numpy(round_scales(model.spatial.numpy())))
        if isinstance(model, TrainedNetwork):
            model.frontend.require_length(n_times)
            if model.reads_other_windows and count_parameters(model.frontend):
                raise ValueError(FIXED_FRONTEND_MESSAGE.format(self.name))
            if "context_time" not in dataset.metadata:
                model.check_separate_windows()
            if count_parameters(model.context):
                raise ValueError(f"The context of {self.name} has parameters. Fit buffers in fit_statistics.")
        return model.train()

    def _fit_stages(
        self, model: TrainedModel, training_set: TrainingSet, rows: np.ndarray, stack: ExitStack
    ) -> tuple[nn.Module, BatchSource, SharedFeatures | None]:
        """Fit the statistics on `rows`, and return the module to train with the source of its inputs.

        With fixed features these are the head and the features, which last until `stack` is closed.
        """
        dataset, indices, batch_size = training_set.dataset, training_set.indices, self.settings.batch_size
        source = create_batch_source(dataset, indices, training_set.targets, batch_size, model.spatial.device)
        batches = split_batches(rows, batch_size)

        def fit_module(module: nn.Module, source: BatchSource, **options: Any) -> None:
            fit_statistics(
                module,
                lambda: ((x, model.standardize_targets(y)) for x, y in source.iterate_batches(batches)),
                groups=training_set.groups[rows],
                skipped_stages=self.fine_tuning.list_fitted_stages() if self.fine_tuning else (),
                **options,
            )

        if not isinstance(model, TrainedNetwork):
            fit_module(model, source)
            return model, source, None

        is_shareable = not self.ica and can_share_features(model) and has_feature_store(dataset)
        shared = SharedFeatures(model) if is_shareable else None
        load_stored = shared and partial(shared.load_stored, dataset, [indices[batch] for batch in batches])
        fit_module(model, source, within=model.frontend, load_stored=load_stored)

        examples = torch.from_numpy(dataset.read_windows(indices[: min(2, batch_size)])).to(model.spatial)
        if not can_cache_features(model, examples):
            if model.reads_other_windows:
                raise ValueError(FIXED_FRONTEND_MESSAGE.format(self.name))
            fit_module(model, source, within=model.context)
            fit_module(model, source, within=model.head)
            return model, source, None

        shared = shared if shared and shared.matches_forward(examples) else None
        features = iterate_head_inputs(model, shared, dataset, indices, batch_size)
        directory = dataset.source.parent if isinstance(dataset.source, Path) else None
        with use_eval_mode(model):
            if not self.fine_tuning:
                fit_context(model, shared, training_set, rows)
            cache = stack.enter_context(cache_features(features, source.targets, batch_size, directory))
        fit_module(head := HeadModel(model), cache)
        return head, cache, shared


def _is_solved(model: TrainedModel) -> bool:
    return isinstance(model, TrainedNetwork) and not (
        model.head.needs_epochs or count_parameters(model.frontend)
    )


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

"""The training loop of every torch model."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from stsenet.model.fitting import average_norm_statistics
from stsenet.model.network import use_eval_mode
from stsenet.training.batches import BatchSource, split_batches
from stsenet.training.estimator import ignore_progress
from stsenet.training.replay import StepRunner
from stsenet.training.scope import FitScope
from stsenet.training.settings import TrainingSettings
from stsenet.training.step import MAX_SCHEDULED_STEPS, TrainingStep

MIN_RELATIVE_IMPROVEMENT = 1e-4

History = dict[str, list[float]]
"""``train_loss`` and, with early stopping, ``valid_loss``: a value for each epoch."""


@dataclass(frozen=True, eq=False)
class Trainer:
    """Trains a model in place, by AdamW with a cosine decay of the learning rate at every step.

    On a GPU the steps are replays of a CUDA graph.

    Attributes
    ----------
    model, loss : torch.nn.Module
        On the device of `scope`. Modules in eval mode stay in it, and keep their statistics.
    source : BatchSource
        The inputs and targets.
    settings : TrainingSettings
        The recipe.
    scope : FitScope
        The random state of the model.
    rng : numpy.random.Generator
        Shuffles the batches.
    name : str
        The variant's name, for the log.
    report_progress : callable
        Receives the completed fraction of the steps.
    """

    model: nn.Module
    loss: nn.Module
    source: BatchSource
    settings: TrainingSettings
    scope: FitScope
    rng: np.random.Generator
    name: str = "The model"
    report_progress: Callable[[float], None] = ignore_progress

    def fit(
        self, train_rows: np.ndarray, validation_rows: np.ndarray | None = None, *, is_solved: bool = False
    ) -> History:
        """Run the epochs unless the model `is_solved`, and then measure the batch norms' statistics again.

        With `validation_rows`, training stops after ``settings.patience`` epochs in which their loss has not
        improved, and the model gets the weights of the best epoch. Without epochs the history is empty.
        """
        history: History = {}
        with self.scope:
            if not is_solved and any(parameter.requires_grad for parameter in self.model.parameters()):
                history = self._run_epochs(train_rows, validation_rows)
            self._measure_batch_norms(train_rows)
        self.report_progress(1.0)
        return history

    def _run_epochs(self, train_rows: np.ndarray, validation_rows: np.ndarray | None) -> History:
        step = TrainingStep(self.model, self.loss, self.source, self.settings)
        runner = StepRunner(step, self.name)
        history: History = {"train_loss": []}
        best_loss, best_epoch, best_state = math.inf, 0, None
        for epoch in range(self.settings.epochs):
            history["train_loss"].append(self._train_epoch(step, runner, train_rows, epoch))
            if validation_rows is None:
                continue
            loss = self._compute_validation_loss(validation_rows, epoch)
            history.setdefault("valid_loss", []).append(loss)
            if loss < best_loss * (1 - MIN_RELATIVE_IMPROVEMENT):
                best_loss, best_epoch, best_state = loss, epoch, deepcopy(self.model.state_dict())
            elif epoch - best_epoch == self.settings.patience:
                break
        if best_state is not None:
            self.model.load_state_dict(best_state)
        return history

    def _train_epoch(self, step: TrainingStep, runner: StepRunner, rows: np.ndarray, epoch: int) -> float:
        batches = self._shuffle_batches(rows)
        step_numbers = epoch * len(batches) + np.arange(len(batches) + 1)
        fractions = step_numbers / (self.settings.epochs * len(batches))
        lr_factors = (1 + np.cos(np.pi * fractions[:-1])) / 2
        # Reading a loss empties a GPU's queue, so there it is done for many steps at once.
        chunk_size, losses = MAX_SCHEDULED_STEPS if self.scope.device.type == "cuda" else 1, []
        for start in range(0, len(batches), chunk_size):
            chunk = batches[start : start + chunk_size]
            step.schedule_steps(chunk, lr_factors[start : start + chunk_size])
            for batch in chunk:
                self.source.prefetch_inputs(batch)
                runner.run_step(len(batch))
            losses += _require_finite(step.losses[: len(chunk)].tolist(), epoch)
            self.report_progress(float(fractions[len(losses)]))
        runner.publish_updates()
        return _average_losses(losses, batches)

    def _compute_validation_loss(self, rows: np.ndarray, epoch: int) -> float:
        batches = self._shuffle_batches(rows)
        with use_eval_mode(self.model):
            pairs = self.source.iterate_batches(batches)
            losses = [self.loss(self.model(inputs), targets).item() for inputs, targets in pairs]
        return _average_losses(_require_finite(losses, epoch), batches)

    @torch.no_grad()
    def _measure_batch_norms(self, rows: np.ndarray) -> None:
        """Running statistics lag behind the weights. After few steps they are still near their start."""
        norms = [m for m in self.model.modules() if isinstance(m, _BatchNorm) and m.training]
        for norm in norms:
            norm.reset_running_stats()
        average_norm_statistics(
            self.model, norms, lambda: self.source.iterate_batches(self._shuffle_batches(rows))
        )

    def _shuffle_batches(self, rows: np.ndarray) -> list[np.ndarray]:
        return split_batches(self.rng.permutation(rows), self.settings.batch_size)


def _require_finite(losses: list[float], epoch: int) -> list[float]:
    if not all(map(math.isfinite, losses)):
        raise ValueError(f"Training diverged in epoch {epoch + 1}. Lower train.lr.")
    return losses


def _average_losses(losses: Sequence[float], batches: Sequence[np.ndarray]) -> float:
    return float(np.average(losses, weights=[len(batch) for batch in batches]))

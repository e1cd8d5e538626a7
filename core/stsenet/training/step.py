"""One training step, with all that varies between steps held in tensors on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stsenet.training.batches import BatchSource, copy_to_device
from stsenet.training.optimizer import StageAdamW
from stsenet.training.settings import TrainingSettings

MAX_SCHEDULED_STEPS = 32


class TrainingStep:
    """Selects a batch, computes the loss and its gradient, and updates the parameters.

    `run` reads its rows and its learning rate from a schedule on the device, and writes its loss there. So
    the same call serves every step of one batch size, and a CUDA graph can replay it.

    Parameters
    ----------
    model, loss : torch.nn.Module
        On the device of `source`.
    source : BatchSource
        The inputs and targets.
    settings : TrainingSettings
        The optimizer's settings and the largest batch.
    """

    def __init__(
        self, model: nn.Module, loss: nn.Module, source: BatchSource, settings: TrainingSettings
    ) -> None:
        self.model, self.loss, self.source = model, loss, source
        self.optimizer, self.device = StageAdamW(model, settings), source.targets.device
        row_count = min(settings.batch_size, len(source.targets))
        self._rows = torch.zeros(MAX_SCHEDULED_STEPS, row_count, dtype=torch.long, device=self.device)
        self._lr_factors = torch.zeros(MAX_SCHEDULED_STEPS, dtype=torch.float32, device=self.device)
        self._step_index = torch.zeros(1, dtype=torch.long, device=self.device)
        self.losses = torch.zeros_like(self._lr_factors)

    def schedule_steps(self, batches: Sequence[np.ndarray], lr_factors: np.ndarray) -> None:
        """Give the next calls of `run`, at most `MAX_SCHEDULED_STEPS`, their rows and learning rates."""
        table = np.zeros((len(batches), self._rows.shape[1]), np.int64)
        for table_row, rows in zip(table, batches, strict=True):
            table_row[: len(rows)] = rows
        copy_to_device(self._rows[: len(batches)], table)
        copy_to_device(self._lr_factors[: len(batches)], lr_factors.astype(np.float32))
        self._step_index.zero_()

    def run(self, batch_size: int) -> None:
        """Take the next scheduled step. Its inputs must have been prefetched."""
        rows = self._rows.index_select(0, self._step_index)[0, :batch_size]
        self.optimizer.clear_gradients()
        with torch.enable_grad():
            outputs = self.model(self.source.select_inputs(rows))
            loss = self.loss(outputs, self.source.targets.index_select(0, rows))
            loss.backward()
        self.optimizer.update_parameters(self._lr_factors.index_select(0, self._step_index)[0])
        self.optimizer.clear_gradients()
        self.losses.index_copy_(0, self._step_index, loss.detach().float()[None])
        self._step_index += 1

    def list_tensors(self) -> list[Tensor]:
        """Return every tensor that `run` may write."""
        return [*self.optimizer.list_tensors(), *self.model.buffers(), self.losses, self._step_index]

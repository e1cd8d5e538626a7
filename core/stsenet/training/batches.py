"""Deliver batches of training windows to a device."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from stsenet.data.windows.dataset import WindowDataset

RESIDENT_FRACTION = 1 / 8
"""Of a GPU's free memory, the most that the windows of one fit may occupy."""


class BatchSource(ABC):
    """The inputs and targets of a fit, addressed by row.

    Attributes
    ----------
    targets : torch.Tensor of shape (n,)
        On the fit's device.
    """

    targets: Tensor

    @abstractmethod
    def prefetch_inputs(self, rows: np.ndarray) -> None:
        """Do the part of loading the next batch that needs the host."""

    @abstractmethod
    def select_inputs(self, rows: Tensor) -> Tensor:
        """Return a new tensor with the batch that was prefetched. A CUDA graph can capture this."""

    def iterate_batches(self, batches: Iterable[np.ndarray]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the inputs and the targets of each array of rows."""
        for rows in batches:
            self.prefetch_inputs(rows)
            device_rows = torch.from_numpy(rows).to(self.targets.device)
            yield self.select_inputs(device_rows), self.targets[device_rows]


class ResidentSource(BatchSource):
    """Holds all (n, ...) inputs on the device."""

    def __init__(self, inputs: Tensor, targets: Tensor) -> None:
        self.inputs, self.targets = inputs, targets

    def prefetch_inputs(self, rows: np.ndarray) -> None:
        pass

    def select_inputs(self, rows: Tensor) -> Tensor:
        return self.inputs.index_select(0, rows)


class StreamedSource(BatchSource):
    """Reads each batch with `read_rows`, into a `buffer` on the device that holds the largest batch."""

    def __init__(
        self, read_rows: Callable[[np.ndarray], np.ndarray], targets: Tensor, buffer: Tensor
    ) -> None:
        self.read_rows, self.targets, self._buffer = read_rows, targets, buffer

    def prefetch_inputs(self, rows: np.ndarray) -> None:
        copy_to_device(self._buffer[: len(rows)], self.read_rows(rows))

    def select_inputs(self, rows: Tensor) -> Tensor:
        return self._buffer[: len(rows)].clone()


def create_batch_source(
    dataset: WindowDataset, indices: np.ndarray, targets: np.ndarray, batch_size: int, device: torch.device
) -> BatchSource:
    """Copy the windows to a GPU that has room for them, or else stream them. Both give the same batches.

    Parameters
    ----------
    dataset : WindowDataset
        Its objective gives the type of `targets`.
    indices, targets : numpy.ndarray of shape (n,)
        The dataset's index and the target of each row of the source.
    batch_size : int
        The most rows that will be requested at once.
    device : torch.device
        Where the batches are needed.
    """
    device_targets = torch.tensor(targets.astype(dataset.objective.target_dtype).tolist()).to(device)
    byte_count = 4 * len(indices) * math.prod(dataset.window_shape)
    if device.type != "cuda" or byte_count > RESIDENT_FRACTION * torch.cuda.mem_get_info(device)[0]:
        buffer = _allocate_windows(dataset, min(batch_size, len(indices)), device)
        return StreamedSource(lambda rows: dataset.read_windows(indices[rows]), device_targets, buffer)
    windows, start = _allocate_windows(dataset, len(indices), device), 0
    for block in dataset.iterate_blocks(indices):
        copy_to_device(windows[start : start + len(block)], block)
        start += len(block)
    return ResidentSource(windows, device_targets)


def split_batches(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Divide `rows` into the fewest batches of at most `batch_size`. Their sizes differ by at most one."""
    return np.array_split(rows, math.ceil(len(rows) / batch_size))


def copy_to_device(destination: Tensor, values: np.ndarray) -> None:
    """Copy without synchronising. CUDA has read pageable memory by the time that the call returns."""
    destination.copy_(torch.from_numpy(values).to(destination.dtype), non_blocking=destination.is_cuda)


def _allocate_windows(dataset: WindowDataset, count: int, device: torch.device) -> Tensor:
    return torch.empty(count, *dataset.window_shape, dtype=torch.float32, device=device)

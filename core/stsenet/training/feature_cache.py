"""Compute the features once a fit, and not once an epoch, if nothing ahead of the head is trained."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from stsenet.model.fitting import has_fixed_features
from stsenet.model.trained import TrainedNetwork
from stsenet.training.batches import BatchSource, ResidentSource, StreamedSource
from stsenet.training.feature_store import explain_write_error
from stsenet.training.host_state import record_host_state

MAX_CACHE_BYTES = 2**30
"""Of features in memory."""


class HeadModel(nn.Module):
    """The part of `model` that maps features to outputs. It shares the model's weights."""

    def __init__(self, model: TrainedNetwork) -> None:
        super().__init__()
        self.head, self.rescale_outputs = model.head, model.rescale_outputs

    def forward(self, features: Tensor) -> Tensor:
        return self.rescale_outputs(self.head(features))


def can_cache_features(model: TrainedNetwork, windows: Tensor) -> bool:
    """Return whether every epoch would compute the same features, judging by a few `windows`.

    An augmentation may leave one batch unchanged, but it still advances a generator or a counter.
    """
    frontend = model.frontend
    if not any(stage.training for stage in frontend.children()):
        return True
    host_state = record_host_state(frontend, windows.device)
    is_fixed = has_fixed_features(frontend, model.scale_windows(windows))
    return is_fixed and record_host_state(frontend, windows.device) == host_state


@contextmanager
def cache_features(
    batches: Iterator[Tensor], targets: Tensor, batch_size: int, directory: Path | None
) -> Iterator[BatchSource]:
    """Consume `batches`, and yield a source of their features.

    Parameters
    ----------
    batches : iterator of torch.Tensor
        The features of consecutive rows, on the device of `targets`.
    targets : torch.Tensor of shape (n,)
    batch_size : int
        The most rows that will be requested at once.
    directory : pathlib.Path or None
        Where features beyond `MAX_CACHE_BYTES` go. With None, the system's temporary directory.
    """
    first_batch = next(batches)
    batches, shape = chain([first_batch], batches), (len(targets), *first_batch.shape[1:])
    if first_batch[0].nbytes * len(targets) <= MAX_CACHE_BYTES:
        features, start = first_batch.new_empty(shape), 0
        for batch in batches:
            features[start : start + len(batch)] = batch
            start += len(batch)
        yield ResidentSource(features, targets)
        return
    directory, dtype = directory or Path(tempfile.gettempdir()), first_batch.cpu().numpy().dtype
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        with explain_write_error(directory), open(file.fileno(), "wb", closefd=False) as writer:
            writer.writelines(batch.cpu().numpy().tobytes() for batch in batches)
        buffer = first_batch.new_empty(min(batch_size, len(targets)), *shape[1:])
        yield StreamedSource(lambda rows: np.memmap(file, dtype, "r", shape=shape)[rows], targets, buffer)

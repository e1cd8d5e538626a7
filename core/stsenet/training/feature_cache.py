"""Compute the features once, and not once an epoch, if nothing ahead of the head is trained."""

import numpy as np
from torch import Tensor, nn

from stsenet.model.fitting import has_fixed_features
from stsenet.model.network import use_eval_mode
from stsenet.model.trained import TrainedModel, TrainedNetwork
from stsenet.training.batches import BatchSource, ResidentSource, split_batches
from stsenet.training.host_state import record_host_state

MAX_CACHE_BYTES = 2**30


def cache_features(
    model: TrainedModel, source: BatchSource, batch_size: int
) -> tuple[nn.Module, BatchSource]:
    """Return the head of `model` and the features of all rows, if training on them gives the same result.

    Otherwise, or if the features exceed `MAX_CACHE_BYTES`, return `model` and `source`.
    """
    if not isinstance(model, TrainedNetwork) or not any(p.requires_grad for p in model.head.parameters()):
        return model, source
    rows = np.arange(len(source.targets))
    inputs, _ = next(source.iterate_batches([rows[: min(2, batch_size)]]))
    is_frozen = not any(stage.training for stage in model.frontend.children())
    if not is_frozen and not _is_stateless(model.frontend, model.scale_windows(inputs)):
        return model, source
    with use_eval_mode(model):
        example = model.compute_features(inputs)[0]
        if example.nbytes * len(rows) > MAX_CACHE_BYTES:
            return model, source
        features, batches = example.new_empty(len(rows), *example.shape), split_batches(rows, batch_size)
        for batch, (inputs, _) in zip(batches, source.iterate_batches(batches), strict=True):
            features[batch[0] : batch[-1] + 1] = model.compute_features(inputs)
    return _HeadModel(model), ResidentSource(features, source.targets)


def _is_stateless(frontend: nn.Module, inputs: Tensor) -> bool:
    """An augmentation may leave one batch unchanged, but it still advances a generator or a counter."""
    host_state = record_host_state(frontend, inputs.device)
    return has_fixed_features(frontend, inputs) and record_host_state(frontend, inputs.device) == host_state


class _HeadModel(nn.Module):
    def __init__(self, model: TrainedNetwork) -> None:
        super().__init__()
        self.head, self.rescale_outputs = model.head, model.rescale_outputs

    def forward(self, features: Tensor) -> Tensor:
        return self.rescale_outputs(self.head(features))

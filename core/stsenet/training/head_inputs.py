"""The head's input for any windows of a dataset: a fixed front-end's features, after the context."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stsenet.data.windows.dataset import WindowDataset
from stsenet.model.trained import TrainedNetwork
from stsenet.stages import ContextList, TrainingBatches, find_context_rows
from stsenet.training.batches import split_batches
from stsenet.training.estimator import TrainingSet
from stsenet.training.feature_store import get_block_size
from stsenet.training.shared_features import SharedFeatures

MAX_SPAN_WINDOWS = 2048
"""The most consecutive windows of a recording whose outputs one call of a context computes."""


def iterate_head_inputs(
    model: TrainedNetwork,
    shared: SharedFeatures | None,
    dataset: WindowDataset,
    indices: np.ndarray,
    batch_size: int,
    member_count: int | None = None,
) -> Iterator[Tensor]:
    """Yield batches of the head's input for the windows at `indices`, in that order. Call it in eval mode.

    A context reads all the windows of the same recording within its reach, also those outside `indices`,
    and `align` reads all those of the same subject. With
    `member_count`, only that many of the model's contexts are applied.
    """

    def compute_features(window_indices: np.ndarray) -> Iterator[Tensor]:
        batches = split_batches(window_indices, batch_size)
        if shared:
            return shared.iterate_features(dataset, batches)
        return (model.compute_features(torch.from_numpy(dataset.read_windows(batch))) for batch in batches)

    def iterate_features(window_indices: np.ndarray) -> Iterator[Tensor]:
        pairs = zip(split_batches(window_indices, batch_size), compute_features(window_indices), strict=True)
        return (
            x - torch.stack([means[key] for key in subjects[batch]]) if means else x for batch, x in pairs
        )

    subjects, means = np.asarray(dataset.metadata.subject if model.variant.align else ()), {}
    for subject in set(subjects[indices]) if model.variant.align else ():
        rows = np.flatnonzero(subjects == subject)
        means[subject] = torch.stack([x.sum(0) for x in compute_features(rows)]).sum(0) / len(rows)
    members: list[Any] = list(model.context.members)
    context = ContextList(model.context.spec, members[:member_count])
    if not context.reach_s:
        for features in iterate_features(indices):
            yield context(features, np.arange(len(features), dtype=float), np.arange(len(features)))
        return
    recordings, onsets = dataset.metadata.recording.to_numpy(), dataset.metadata.context_time.to_numpy(float)
    order = np.lexsort((onsets, recordings))
    ranks, ordered_recordings = order.argsort()[indices], recordings[order]
    is_new_span = (np.diff(ranks) <= 0) | (np.diff(ranks // MAX_SPAN_WINDOWS) != 0)
    for span in np.split(ranks, 1 + np.flatnonzero(is_new_span | (np.diff(recordings[indices]) != 0))):
        start, stop = (
            ordered_recordings.searchsorted(ordered_recordings[span[0]], side) for side in ("left", "right")
        )
        inputs = start + find_context_rows(context, onsets[order[start:stop]], span - start)
        features = torch.cat(list(iterate_features(order[inputs])))
        yield context(features, onsets[order[inputs]], inputs.searchsorted(span))


def fit_context(
    model: TrainedNetwork, shared: SharedFeatures | None, training_set: TrainingSet, rows: np.ndarray
) -> None:
    """Fit the statistics of each context on its input for the `rows` of `training_set`."""
    dataset, indices = training_set.dataset, training_set.indices[rows]
    targets = torch.tensor(training_set.targets[rows].astype(dataset.objective.target_dtype).tolist())
    targets = model.standardize_targets(targets).to(model.spatial.device)
    groups = torch.as_tensor(np.unique(training_set.groups[rows], return_inverse=True)[1])

    def iterate_batches(member_count: int) -> Iterator[tuple[Tensor, Tensor]]:
        stop = 0
        for x in iterate_head_inputs(model, shared, dataset, indices, get_block_size(dataset), member_count):
            yield x, targets[stop : (stop := stop + len(x))]

    members: list[Any] = list(model.context.members)
    for index, member in enumerate(members):
        member.fit_statistics(TrainingBatches(partial(iterate_batches, index), groups))

"""Fit the stages' fixed statistics on the training windows, and tell when features can be computed once."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stsenet.stages import PoolingList, Stage, TrainingBatches, fits_statistics

BatchFactory = Callable[[], Iterable[tuple[Tensor, Tensor]]]
"""Starts a pass over the training windows, as (inputs, targets)."""

CALIBRATION_BATCH_COUNT = 8


def fit_statistics(
    network: nn.Module,
    iterate_batches: BatchFactory,
    *,
    groups: np.ndarray | None = None,
    skipped_stages: Collection[str] = (),
    within: nn.Module | None = None,
    load_stored: Callable[..., Iterator[Tensor]] | None = None,
) -> None:
    """Call `Stage.fit_statistics` of each stage that overrides it, in the order of the data flow.

    Parameters
    ----------
    network : torch.nn.Module
        Any module that contains stages. Without such a stage, no batch is read and nothing changes.
    iterate_batches : callable
        Each call yields the (inputs, targets) of all training windows in the same order, on the network's
        device. Targets are class indices as integers, or standardised regression targets as floats.
    groups : numpy.ndarray of shape (windows,), optional
        The group of each window in that order, such as its subject.
    skipped_stages : collection of str
        The stages that keep their statistics, such as those that a fine-tuning run has loaded.
    within : torch.nn.Module, optional
        The part of `network` whose stages are fitted. By default all of it.
    load_stored : callable, optional
        ``load_stored(stage, method)`` yields what `TrainingBatches.map_fixed` would compute.
    """
    selected = set((within or network).modules())
    stages: list[Any] = [
        module
        for name, module in network.named_modules()
        if module in selected
        and fits_statistics(type(module))
        and set(name.split(".")).isdisjoint(skipped_stages)
    ]
    if not stages:
        return
    group_ids = None if groups is None else torch.as_tensor(np.unique(groups, return_inverse=True)[1])
    # A list's members share its input. Capturing it there spares the forward pass of the earlier members.
    lists = [module for module in network.modules() if isinstance(module, PoolingList)]
    owners = {member: pooling_list for pooling_list in lists for member in pooling_list.members}
    with torch.no_grad(), _use_mode(network, training=False):
        _calibrate_batch_norms(network, iterate_batches)
        for stage in stages:
            iterate = partial(_iterate_stage_inputs, network, owners.get(stage, stage), iterate_batches)
            load = partial(load_stored, stage) if load_stored else None
            stage.fit_statistics(TrainingBatches(iterate, group_ids, load))


def average_norm_statistics(network: nn.Module, norms: Sequence[Any], iterate_batches: BatchFactory) -> None:
    """Set the running statistics of `norms` to their mean over the first `CALIBRATION_BATCH_COUNT` batches.

    Parameters
    ----------
    network : torch.nn.Module
        It is called on each batch's inputs.
    norms : sequence of torch.nn.Module
        Batch norms of `network`, in training mode. If there are none, no batch is read.
    iterate_batches : callable
        As in `fit_statistics`.
    """
    if not norms:
        return
    momenta = [norm.momentum for norm in norms]
    for batch_count, (inputs, _) in enumerate(islice(iterate_batches(), CALIBRATION_BATCH_COUNT), 1):
        for norm in norms:
            norm.momentum = 1 / batch_count  # None would give the mean too, but reads a counter on the host
        network(inputs)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum


def has_fixed_features(frontend: nn.Module, inputs: Tensor) -> bool:
    """Return whether training can compute each window's features once, and not once an epoch.

    That holds if `frontend` has no trainable parameter, draws no random number from torch, updates no buffer,
    and gives the same result in training mode as in eval mode.

    Parameters
    ----------
    frontend : torch.nn.Module
        The module ahead of the head. Its buffers and modes, and the random state, stay as they are.
    inputs : torch.Tensor of shape (batch, channels, time)
        Two or more windows, on the module's device.
    """
    if any(parameter.requires_grad for parameter in frontend.parameters()):
        return False
    accelerators = [] if inputs.is_cpu else [inputs.device]

    def get_random_state() -> Tensor:
        states = [torch.get_device_module(device).get_rng_state(device) for device in accelerators]
        return torch.cat([torch.get_rng_state(), *states])

    buffers = {name: buffer.clone() for name, buffer in frontend.named_buffers()}
    with torch.no_grad(), torch.random.fork_rng(accelerators, device_type=inputs.device.type):
        random_state, outputs = get_random_state(), []
        for training in (False, True):
            with _use_mode(frontend, training=training):
                outputs.append(torch.func.functional_call(frontend, buffers, inputs))
        return (
            random_state.equal(get_random_state())
            and all(buffer.equal(buffers[name]) for name, buffer in frontend.named_buffers())
            and outputs[0].allclose(outputs[1], atol=1e-3)
        )


class _StopForward(Exception):
    """Ends a forward pass at the stage whose input is required."""


def _iterate_stage_inputs(
    network: nn.Module, stage: Stage, iterate_batches: BatchFactory
) -> Iterator[tuple[Any, Tensor]]:
    captured: list[Any] = []

    def capture_input(module: nn.Module, arguments: tuple[Any, ...]) -> None:
        captured.append(arguments[0])
        raise _StopForward

    for inputs, targets in iterate_batches():
        # A front-end with a hook runs a batch whole, and not in tiles.
        with stage.register_forward_pre_hook(capture_input), suppress(_StopForward):
            network(inputs)
        yield captured.pop(), targets


def _calibrate_batch_norms(network: nn.Module, iterate_batches: BatchFactory) -> None:
    """Give untrained batch norms the data's statistics, so that eval mode shows what training will see."""
    norms = [module for module in network.modules() if getattr(module, "num_batches_tracked", None) == 0]
    for norm in norms:
        norm.training = True
    average_norm_statistics(network, norms, iterate_batches)
    for norm in norms:
        norm.training = False


@contextmanager
def _use_mode(model: nn.Module, *, training: bool) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.train(training)
    try:
        yield
    finally:
        for module, mode in modes:
            module.training = mode

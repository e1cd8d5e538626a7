"""Isolate a fit from its caller, and from the fits in other threads of the process."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

_global_state_lock = threading.RLock()


class FitScope:
    """A reusable context in which a fit has the process's global state to itself.

    Inside it, the global random generators of torch, NumPy and Python continue this fit's own sequences,
    and cuDNN is deterministic. Leaving it restores the caller's state. Only one thread is inside a scope at
    a time, so all code of a model runs in one. Replaying a CUDA graph needs none.

    Parameters
    ----------
    seed : int
        Seeds every generator.
    device : str
        Where the fit computes.
    """

    def __init__(self, seed: int, device: str) -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda":
            torch.cuda.init()
            self.device = torch.device("cuda", _get_cuda_index(self.device))
            self._cuda_generator = torch.Generator(self.device).manual_seed(seed)
        self._seed = seed
        self._random_states: list[Any] | None = None
        self._exit_stacks: list[ExitStack] = []

    def __enter__(self) -> None:
        with ExitStack() as stack:
            stack.enter_context(_global_state_lock)
            if not self._exit_stacks:
                stack.enter_context(self._use_random_states())
                if self.device.type == "cuda":
                    stack.enter_context(self._use_cuda_state())
            self._exit_stacks.append(stack.pop_all())

    def __exit__(self, *exception: object) -> None:
        self._exit_stacks.pop().close()

    def renew_cuda_generator(self) -> None:
        """Continue with a copy of the CUDA generator. An aborted capture leaves the original unusable."""
        self._cuda_generator = self._cuda_generator.clone_state()
        torch.cuda.default_generators[self.device.index].graphsafe_set_state(self._cuda_generator)

    @contextmanager
    def _use_random_states(self) -> Iterator[None]:
        accessors: list[tuple[Any, Any, Any]] = [
            (torch.get_rng_state, torch.set_rng_state, torch.default_generator.manual_seed),
            (np.random.get_state, np.random.set_state, np.random.seed),
            (random.getstate, random.setstate, random.seed),
        ]
        if self.device.type == "mps":
            accessors.append((torch.mps.get_rng_state, torch.mps.set_rng_state, torch.mps.manual_seed))
        outer_states = [get_state() for get_state, _, _ in accessors]
        try:
            for index, (_, set_state, set_seed) in enumerate(accessors):
                set_state(self._random_states[index]) if self._random_states else set_seed(self._seed)
            yield
        finally:
            self._random_states = [get_state() for get_state, _, _ in accessors]
            for (_, set_state, _), state in zip(accessors, outer_states, strict=True):
                set_state(state)

    @contextmanager
    def _use_cuda_state(self) -> Iterator[None]:
        # A graph keeps advancing the generator state that it was captured with. So the state is exchanged by
        # reference, and not by value.
        default_generator, cudnn = torch.cuda.default_generators[self.device.index], torch.backends.cudnn
        outer_generator = default_generator.graphsafe_get_state()
        # `cudnn.flags` would also read allow_tf32, which raises once `fp32_precision` has been set.
        outer_flags = cudnn.deterministic, cudnn.benchmark
        try:
            default_generator.graphsafe_set_state(self._cuda_generator)
            default_generator.set_state(default_generator.get_state())  # reseeds the dropout of cuDNN's RNNs
            cudnn.deterministic, cudnn.benchmark = True, False
            with torch.cuda.device(self.device):
                yield
        finally:
            cudnn.deterministic, cudnn.benchmark = outer_flags
            default_generator.graphsafe_set_state(outer_generator)


def _get_cuda_index(device: torch.device) -> int:
    return torch.cuda.current_device() if device.index is None else device.index

"""Give a fit its own random sequences, and leave its caller's as they were."""

import random
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch


class FitScope:
    """A reusable, re-entrant context in which the global random generators continue a fit's own sequences.

    It covers the generators of torch, NumPy and Python, and makes cuDNN deterministic. Leaving it restores
    the caller's state. That state belongs to the process, so fits in several threads are not reproducible.

    Parameters
    ----------
    seed : int
        Seeds every generator.
    device : str
        Where the fit computes.
    """

    def __init__(self, seed: int, device: str) -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda" and self.device.index is None:
            self.device = torch.device("cuda", torch.cuda.current_device())
        self._depth, self._exit_stack = 0, ExitStack()
        self._random_states: list[Any] = [
            random.Random(seed).getstate(),
            np.random.RandomState(seed).get_state(),
            torch.Generator().manual_seed(seed).get_state(),
        ]
        if self.device.type != "cpu":
            self._random_states.append(torch.Generator(self.device).manual_seed(seed).get_state())

    def __enter__(self) -> None:
        if self._depth == 0:
            self._exit_stack.callback(set_random_states, get_random_states(self.device), self.device)
            set_random_states(self._random_states, self.device)
            if self.device.type == "cuda":
                self._exit_stack.enter_context(torch.cuda.device(self.device))
                # `cudnn.flags` would also read allow_tf32, which raises once `fp32_precision` has been set.
                cudnn = torch.backends.cudnn
                for name, value in (("deterministic", True), ("benchmark", False)):
                    self._exit_stack.callback(setattr, cudnn, name, getattr(cudnn, name))
                    setattr(cudnn, name, value)
        self._depth += 1

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            with self._exit_stack:
                self._random_states = get_random_states(self.device)


def get_random_states(device: torch.device) -> list[Any]:
    """Return the states of the global generators: Python's, NumPy's, and torch's on the CPU and `device`."""
    states = [random.getstate(), np.random.get_state(), torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device))
    return states


def set_random_states(states: list[Any], device: torch.device) -> None:
    """Restore the `states` that `get_random_states` returned."""
    random.setstate(states[0])
    np.random.set_state(states[1])
    torch.set_rng_state(states[2])
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(states[3], device)

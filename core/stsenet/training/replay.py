"""Replace training steps with replays of a captured graph, once the two have been shown to agree."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from stsenet.training import cuda_graph
from stsenet.training.host_state import record_host_state
from stsenet.training.scope import get_random_states, set_random_states
from stsenet.training.step import TrainingStep

WARM_UP_STEPS = 1
CHECKED_STEPS = 2
TOLERANCE = 1e-4  # relative; kernels with atomic additions round differently in each launch

logger = logging.getLogger(__name__)


class StepRunner:
    """Runs a `TrainingStep` as a graph for each batch size, or eagerly if that is not safe.

    The first step of a size is eager. Each of the next `CHECKED_STEPS` is taken twice from the same state,
    eagerly and as a replay. If they differ, if the step changes anything on the host, or if anything
    fails, the fit continues eagerly from the eager result, and the log gives the reason.

    Parameters
    ----------
    step : TrainingStep
        The step to run.
    name : str
        The variant's name, for the log.
    """

    def __init__(self, step: TrainingStep, name: str) -> None:
        self._step, self._name = step, name
        self._is_eager = not cuda_graph.is_capture_enabled(step.device)
        self._replays: dict[int, Callable[[], None]] = {}
        self._step_counts: Counter[int] = Counter()

    def run_step(self, batch_size: int) -> None:
        """Take the next scheduled step."""
        self._step_counts[batch_size] += 1
        step_count = self._step_counts[batch_size]
        if self._is_eager or step_count <= WARM_UP_STEPS:
            self._step.run(batch_size)
            return
        run = self._run_checked_step if step_count <= WARM_UP_STEPS + CHECKED_STEPS else self._replay_step
        if reason := run(batch_size):
            logger.warning("%s trains without a CUDA graph, which is slower: %s.", self._name, reason)
            self._is_eager = True
            self._replays.clear()

    def publish_updates(self) -> None:
        """Raise the version counters of the model's tensors, which a replay does not. Caches rely on them."""
        if self._replays:
            model = self._step.model
            torch.autograd.graph.increment_version([*model.parameters(), *model.buffers()])

    def _replay_step(self, batch_size: int) -> str:
        """Take one step. Return the reason why its replay failed, or an empty string."""
        try:
            self._replays[batch_size]()
        except Exception as error:
            self._step.run(batch_size)
            return f"a replay failed ({_describe_error(error)})"
        return ""

    def _run_checked_step(self, batch_size: int) -> str:
        """Take one step. Return the reason why a replay cannot replace it, or an empty string."""
        step, run_eagerly = self._step, partial(self._step.run, batch_size)
        initial_state, initial_host_state = _Checkpoint(step), record_host_state(step.model, step.device)
        try:
            cuda_graph.warm_up_function(run_eagerly)
        except Exception as error:
            initial_state.restore()
            run_eagerly()
            return f"its step waits for the GPU, as `.item()` does, or failed ({_describe_error(error)})"
        for name, value in record_host_state(step.model, step.device).items():
            if initial_host_state.get(name) != value:
                return f"its step changes {name}, which a replay would not do"

        expected_state, expected_results = _Checkpoint(step), _collect_results(step)
        try:
            if batch_size not in self._replays:
                self._replays[batch_size] = cuda_graph.capture_graph(run_eagerly)
            initial_state.restore()
            self._replays[batch_size]()
        except Exception as error:
            expected_state.restore()
            return f"the capture failed ({_describe_error(error)})"
        for name, actual in _collect_results(step).items():
            expected = expected_results[name]
            if expected.isfinite().all() and not (actual - expected).norm() <= TOLERANCE * expected.norm():
                expected_state.restore()
                return f"a replay and an eager step give different {name}"
        return ""


class _Checkpoint:
    """A copy of the tensors and the random states that a step changes."""

    def __init__(self, step: TrainingStep) -> None:
        self._tensors = [tensor.detach() for tensor in step.list_tensors()]
        self._copies = [tensor.clone() for tensor in self._tensors]
        self._device, self._random_states = step.device, get_random_states(step.device)

    def restore(self) -> None:
        for tensor, copy in zip(self._tensors, self._copies, strict=True):
            tensor.copy_(copy)
        set_random_states(self._random_states, self._device)


def _describe_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]


def _collect_results(step: TrainingStep) -> dict[str, Tensor]:
    """The parameters are not compared: AdamW magnifies the rounding error of a gradient that is near zero."""
    statistics = [buffer for buffer in step.model.buffers() if buffer.is_floating_point()]
    results: dict[str, Sequence[Tensor]] = {
        "losses": [step.losses],
        "gradients": step.optimizer.list_first_moments(),
        "buffers": statistics,
    }
    return {name: torch.cat([t.flatten() for t in tensors]) for name, tensors in results.items() if tensors}

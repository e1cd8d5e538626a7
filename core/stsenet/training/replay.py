"""Replace training steps with replays of a captured graph, once the two have been shown to agree."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from stsenet.training.cuda_graph import CudaGraphRecorder
from stsenet.training.host_state import record_host_state
from stsenet.training.scope import FitScope
from stsenet.training.step import TrainingStep

WARM_UP_STEPS = 1
CHECKED_STEPS = 2
TOLERANCE = 1e-4  # relative; kernels with atomic additions round differently in each launch

logger = logging.getLogger(__name__)


class StepRunner:
    """Runs a `TrainingStep` as a graph for each batch size, or eagerly if that is not safe.

    The first step of a size is eager. Each of the next `CHECKED_STEPS` is taken twice from the same state,
    eagerly and as a replay. If they differ, if the step changes anything on the host, or if the capture
    fails, this fit continues eagerly from the eager result, and the log gives the reason.

    Parameters
    ----------
    step : TrainingStep
        What to run.
    scope : FitScope
        Entered for everything but a replay.
    recorder : CudaGraphRecorder or None
        None runs every step eagerly.
    name : str
        The variant's name, for the log.
    """

    def __init__(
        self, step: TrainingStep, scope: FitScope, recorder: CudaGraphRecorder | None, name: str
    ) -> None:
        self._step, self._scope, self._recorder, self._name = step, scope, recorder, name
        self._replays: dict[int, Callable[[], None]] = {}
        self._step_counts: Counter[int] = Counter()
        self._model_tensors = [*step.model.parameters(), *step.model.buffers()]

    def run_step(self, batch_size: int) -> None:
        """Take the next scheduled step."""
        self._step_counts[batch_size] += 1
        step_count = self._step_counts[batch_size]
        if batch_size in self._replays and step_count > WARM_UP_STEPS + CHECKED_STEPS:
            self._replays[batch_size]()
            return
        with self._scope:
            if self._recorder is None or step_count <= WARM_UP_STEPS:
                self._step.run(batch_size)
            elif reason := self._run_checked_step(self._recorder, batch_size):
                logger.warning("%s trains without a CUDA graph, which is slower: %s", self._name, reason)
                self.close()

    def publish_updates(self) -> None:
        """Raise the version counters of the model's tensors, which a replay does not. Caches rely on them."""
        if self._replays:
            torch.autograd.graph.increment_version(self._model_tensors)

    def close(self) -> None:
        """Release the graphs. Further steps are eager."""
        if self._recorder is not None:
            with self._scope:
                self._replays.clear()
                self._recorder.release_graphs()
            self._recorder = None

    def _run_checked_step(self, recorder: CudaGraphRecorder, batch_size: int) -> str:
        """Take one step. Return why a replay cannot replace it, or an empty string."""
        step, run_eagerly = self._step, partial(self._step.run, batch_size)
        initial_state, initial_host_state = _Checkpoint(step), record_host_state(step.model, step.device)
        try:
            with recorder.forbid_synchronization():
                run_eagerly()
        except RuntimeError as error:
            initial_state.restore()
            run_eagerly()
            return f"its step waits for the GPU, as `.item()` or a copy from the host does ({error})."
        for name, value in record_host_state(step.model, step.device).items():
            if initial_host_state.get(name) != value:
                return f"its step changes {name}, which a replay would not do."

        expected_state, expected_results = _Checkpoint(step), _collect_results(step)
        try:
            if batch_size not in self._replays:
                self._replays[batch_size] = recorder.capture_graph(run_eagerly)
            initial_state.restore()
            self._replays[batch_size]()
        except Exception as error:
            expected_state.restore()
            return f"the capture failed ({type(error).__name__}: {str(error).partition(chr(10))[0]})."
        for name, actual in _collect_results(step).items():
            expected = expected_results[name]
            if expected.isfinite().all() and not (actual - expected).norm() <= TOLERANCE * expected.norm():
                expected_state.restore()
                return f"a replay and an eager step give different {name}."
        return ""


class _Checkpoint:
    """A copy of everything on the device that a step changes."""

    def __init__(self, step: TrainingStep) -> None:
        self._tensors = [tensor.detach() for tensor in step.list_tensors()]
        self._copies = [tensor.clone() for tensor in self._tensors]
        is_cuda = step.device.type == "cuda"
        self._generator = (
            torch.cuda.default_generators[step.device.index] if is_cuda else torch.default_generator
        )
        self._random_state = self._generator.get_state()

    def restore(self) -> None:
        for tensor, copy in zip(self._tensors, self._copies, strict=True):
            tensor.copy_(copy)
        self._generator.set_state(self._random_state)


def _collect_results(step: TrainingStep) -> dict[str, Tensor]:
    """The parameters are not compared: AdamW magnifies the rounding error of a gradient that is near zero."""
    statistics = [buffer for buffer in step.model.buffers() if buffer.is_floating_point()]
    results: dict[str, Sequence[Tensor]] = {
        "losses": [step.losses],
        "gradients": step.optimizer.list_first_moments(),
        "buffers": statistics,
    }
    return {name: torch.cat([t.flatten() for t in tensors]) for name, tensors in results.items() if tensors}

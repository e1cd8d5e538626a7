"""The checks of a context: that it reads only the windows that it declares, in any chunks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from stsenet.model.probe import get_declared_shapes
from stsenet.stages import Spec, TrainingBatches, find_context_rows, paper_bands
from stsenet.testing import modules
from stsenet.testing.subject import require

WINDOW_COUNT = 240


class ContextSubject(modules.ModuleSubject):
    """A context, with a recording that has a gap and is several times as long as the context's reach."""

    def create_module(self) -> Any:
        return next(self.iterate_instances([Spec(4, 5, 16, paper_bands(16))]))

    def create_inputs(self, module: Any, batch_size: int = WINDOW_COUNT) -> list[Tensor]:
        spec = module.spec
        return [torch.randn(batch_size, len(spec.bands) * spec.n_features, 1, spec.n_chans)]

    def create_onsets(self, module: Any) -> np.ndarray:
        """Return the onsets of the windows of `create_inputs`."""
        steps = np.arange(WINDOW_COUNT) + 7 * (np.arange(WINDOW_COUNT) > WINDOW_COUNT // 2)
        return steps * max(1.0, 4 * module.reach_s / WINDOW_COUNT)

    def run_forward(self, module: Any, inputs: list[Tensor]) -> list[Tensor]:
        return [module(inputs[0], self.create_onsets(module), np.arange(WINDOW_COUNT))]

    def fit_statistics(self, module: Any) -> None:
        batch = self.create_inputs(module)[0] + 1, torch.arange(WINDOW_COUNT) % 2
        module.fit_statistics(TrainingBatches(lambda: iter([batch])))


def check_shapes(subject: ContextSubject) -> None:
    """The output has the declared shape, also for a recording of one window."""
    module = subject.create_module()
    [x], [shape] = subject.create_inputs(module), get_declared_shapes("context", module, 0)
    for count in (1, WINDOW_COUNT):
        actual = tuple(module(x[:count], subject.create_onsets(module)[:count], np.arange(count)).shape)
        require(actual == (count, *shape), f"{count} windows give {actual}, not {(count, *shape)}")


def check_causality(subject: ContextSubject) -> None:
    """No output depends on a window that starts later than `future_s` and `lead_in_s` allow."""
    module = subject.simulate_training(subject.create_module())
    [x], onsets = subject.create_inputs(module), subject.create_onsets(module)
    [expected] = subject.run_forward(module, [x])
    for row in range(0, WINDOW_COUNT, 7):
        stop = find_context_rows(module, onsets, np.array([row]))[-1] + 1
        [actual] = subject.run_forward(module, [torch.cat((x[:stop], 3 * x[stop:] - 5))])
        message = f"it reads more than future_s = {module.future_s:g} s ahead: declare its delay"
        require(modules.are_close([actual[row]], [expected[row]]), message)


def check_chunks(subject: ContextSubject) -> None:
    """Any rows give the same result from the windows within `past_s` and `future_s` of them alone."""
    module = subject.simulate_training(subject.create_module())
    [x], onsets = subject.create_inputs(module), subject.create_onsets(module)
    [expected] = subject.run_forward(module, [x])
    for rows in [*np.arange(0, WINDOW_COUNT, 7)[:, None], np.arange(90, 130), np.arange(3, WINDOW_COUNT, 75)]:
        inputs = find_context_rows(module, onsets, rows)
        actual = module(x[inputs], onsets[inputs], inputs.searchsorted(rows))
        message = (
            f"row {rows[0]} depends on `rows`, on earlier calls, or on windows beyond past_s and future_s"
        )
        require(modules.are_close([actual], [expected[rows]]), message)


CHECKS = (
    check_shapes,
    modules.check_finite,
    check_causality,
    check_chunks,
    modules.check_save_and_load,
    modules.check_device,
)

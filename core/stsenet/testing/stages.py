"""Inputs for each of the six stages, and the checks of a stage's shapes and precision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from stsenet.model.probe import get_declared_shapes
from stsenet.stages import Spec, TrainingBatches, paper_bands
from stsenet.testing.modules import ModuleSubject, are_close
from stsenet.testing.subject import require

RATES = (256, 8, 64, 128, 500, 1024)
OUTPUT_COUNT = 3


class StageSubject(ModuleSubject):
    """A component of one of the six stages."""

    @property
    def takes_bands(self) -> bool:
        """Whether the input is a list with a tensor for each band."""
        return self.kind in ("gcse", "pooling")

    def iterate_modules(
        self, n_chans: int = 3, rates: Sequence[float] = RATES, *, required: bool = True
    ) -> Iterator[Any]:
        """Yield a module for each of `rates` that the component accepts."""
        n_features = 1 if self.kind == "embedding" else 4
        branches = {"temporal": (4,), "gcse": (2, 2)}.get(self.kind, ())
        spec = Spec(n_features, n_chans, 0, (), branches, OUTPUT_COUNT)
        specs = (replace(spec, sfreq=sfreq, bands=paper_bands(sfreq)) for sfreq in rates)
        return self.iterate_instances(specs, required=required)

    def create_module(self) -> Any:
        return next(self.iterate_modules())

    def create_inputs(self, module: Any, batch_size: int = 3, n_times: int = 0) -> list[Tensor]:
        spec = module.spec
        n_times = n_times or round(2 * spec.sfreq)
        if self.kind == "head":
            return [torch.randn(batch_size, len(spec.bands) * spec.n_features, 1, spec.n_chans)]
        strides = [band.stride for band in spec.bands] if self.takes_bands else [1]
        return [torch.randn(batch_size, spec.n_features, spec.n_chans, n_times // step) for step in strides]

    def run_forward(self, module: Any, inputs: list[Tensor]) -> list[Tensor]:
        output = module(self._create_argument(module, inputs))
        return [output] if self.kind in ("embedding", "head") else list(output)

    def fit_statistics(self, module: Any) -> None:
        targets = torch.arange(4 * OUTPUT_COUNT) % OUTPUT_COUNT
        inputs = [  # with a difference between the classes, so that a fitted head uses every feature
            x + (torch.randn(OUTPUT_COUNT, *x.shape[1:]))[targets]
            for x in self.create_inputs(module, len(targets))
        ]
        module.fit_statistics(
            TrainingBatches(lambda: iter([(self._create_argument(module, inputs), targets)]))
        )

    def needs_input_gradient(self, module: Any) -> bool:
        return bool(module.out_features)

    def _create_argument(self, module: Any, inputs: list[Tensor]) -> Any:
        if self.kind == "gcse":
            return [module.join(*x.chunk(2, 1)) for x in inputs]
        return inputs if self.takes_bands else inputs[0]


def check_shapes(subject: StageSubject) -> None:
    """Outputs have the declared shapes at several rates, lengths, channel counts and batch sizes."""
    for n_chans, batch_size, extra_samples in ((3, 2, 0), (1, 1, 7)):
        for module in subject.iterate_modules(n_chans, required=n_chans > 1):
            sfreq = module.spec.sfreq
            n_times = 2 * round(sfreq) + extra_samples
            expected = [(batch_size, *shape) for shape in get_declared_shapes(subject.kind, module, n_times)]
            outputs = subject.run_forward(module, subject.create_inputs(module, batch_size, n_times))
            actual = [tuple(y.shape) for y in outputs]
            hint = "A band is (batch, `out_features`, channels, time)"
            require(
                actual == expected, f"{n_times} samples at {sfreq} Hz give {actual}, not {expected}. {hint}"
            )


def check_float64(subject: StageSubject) -> None:
    """It computes in the precision of its weights and input."""
    module = subject.create_module().eval()
    inputs = subject.create_inputs(module)
    single = subject.run_forward(module, inputs)
    double = subject.run_backward(module.double(), [x.double() for x in inputs])
    require(all(y.dtype == torch.float64 for y in double), "float64 input gives another dtype")
    require(are_close(single, double[: len(single)]), "float32 and float64 disagree")


def check_autocast(subject: StageSubject) -> None:
    """It trains under mixed precision, also after a stage that gives half precision."""
    for dtype in (torch.float32,) if subject.kind == "embedding" else (torch.float32, torch.bfloat16):
        module = subject.create_module()
        with torch.autocast("cpu", torch.bfloat16):
            values = subject.run_backward(module, [x.to(dtype) for x in subject.create_inputs(module)])
        require(all(v.isfinite().all() for v in values), "an output or gradient is not finite")

"""A front-end with a head."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stsenet.model.assembly import build_context, build_stage, require_integer
from stsenet.model.frontend import FrontEnd
from stsenet.registry.variants import VariantLike
from stsenet.stages import DEFAULT_WINDOW_S, ContextList, Head, Spec

MIN_DEVIATION = 1e-3  # EEG in volts is near 1e-5; the square root of batch norm's epsilon is 3e-3
CHECKED_WINDOW_COUNT = 4


class Network(nn.Module):
    """Maps (batch, channels, time) to (batch, n_outputs) logits.

    The input must be in µV or standardised. Input in volts raises ``ValueError``, as it would vanish in
    batch norm's epsilon.

    Parameters
    ----------
    variant : str, path, mapping or None
        A variant's name, a YAML file or its content. None is the default variant.
    n_chans : int, optional
        The number of channels. It is required unless `chs_info` is given.
    sfreq : float
        The sampling rate in Hz. The paper's bands need one within 3% of a power of two.
    n_outputs : int
        The number of logits.
    chs_info : sequence, optional
        An item for each channel, as braindecode passes it.
    n_times : int, optional
        Samples in a window, as braindecode passes it. Any sufficient length works all the same.

    Examples
    --------
    >>> Network({"gcse": "eca"}, n_chans=4, sfreq=128, n_outputs=3)(torch.randn(8, 4, 256)).shape
    torch.Size([8, 3])
    """

    _has_checked_scale = False

    def __init__(
        self,
        variant: VariantLike = None,
        n_chans: int | None = None,
        sfreq: float | None = None,
        n_outputs: int = 2,
        chs_info: Sequence[Any] | None = None,
        n_times: int | None = None,
    ) -> None:
        super().__init__()
        if chs_info is not None and n_chans not in (None, len(chs_info)):
            raise ValueError(f"n_chans is {n_chans}, but chs_info describes {len(chs_info)} channels.")
        n_chans = n_chans if chs_info is None else len(chs_info)
        if n_chans is None or sfreq is None:
            raise ValueError("A network needs n_chans (or chs_info) and sfreq, the sampling rate in Hz.")
        self.n_outputs = require_integer("n_outputs", n_outputs)
        self.frontend = frontend = FrontEnd(variant, n_chans, sfreq)
        if n_times is not None:
            frontend.require_length(n_times)
        width, branches = frontend.pooling.out_features, frontend.pooling.branches
        window_s = n_times / frontend.sfreq if n_times else DEFAULT_WINDOW_S
        spec = Spec(
            width, frontend.n_chans, frontend.sfreq, frontend.bands, branches, self.n_outputs, window_s
        )
        self.context, spec = build_context(frontend.variant, spec)
        self.head: Head = build_stage(frontend.variant, "head", spec)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "context" not in self._modules:  # a pickle of an earlier release
            self.context = ContextList(self.head.spec, ())

    @property
    def reads_other_windows(self) -> bool:
        """Whether a window's output depends on other windows."""
        return bool(self.context.reach_s or self.frontend.variant.align)

    def check_separate_windows(self) -> None:
        """Raise ``ValueError`` if `reads_other_windows`."""
        if self.reads_other_windows:
            key = "align" if self.frontend.variant.align else "context"
            raise ValueError(
                f"The `{key}` of {self.frontend.variant.name} reads the other windows of a recording, so it "
                f"cannot take separate windows. Use a study, `train` or `predict`, or set `{key}: none`."
            )

    def apply_context(self, features: Tensor) -> Tensor:
        """Map the features of separate windows to the head's input."""
        self.check_separate_windows()
        if not self.context.members:
            return features
        rows = np.arange(len(features))
        return self.context(features, rows.astype(float), rows)

    def forward(self, x: Tensor) -> Tensor:
        features = self.frontend(x)
        # Reading a value waits for an accelerator, so there only the first batch with a signal is checked.
        if has_readable_values(x) and (x.is_cpu or not self._has_checked_scale):
            self._check_scale(x)
        return self.head(self.apply_context(features))

    def _check_scale(self, x: Tensor) -> None:
        windows = x.detach()[:: -(-len(x) // CHECKED_WINDOW_COUNT)].float()
        deviations = (windows - windows[..., :1]).std(-1)  # exactly 0 for a flat channel
        deviation = float(deviations[deviations > 0].median())  # NaN if all are flat
        if deviation < MIN_DEVIATION:
            raise ValueError(
                f"The input has a standard deviation of {deviation:.2g}, so its unit is probably volts, "
                "as in MNE. A Network cannot learn from values that small. Convert them to µV, as in "
                "`X * 1e6` or `epochs.get_data(units='uV')`, or use stsenet.Classifier, "
                "which scales its input."
            )
        self._has_checked_scale = deviation > 0


def has_readable_values(x: Tensor) -> bool:
    """Return whether Python may branch on the values of `x`: they exist, and no graph is being recorded."""
    return not (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or x.is_meta
        or torch._C._are_functorch_transforms_active()
        or (x.is_cuda and torch.cuda.is_current_stream_capturing())
    )


@contextmanager
def use_eval_mode(model: nn.Module) -> Iterator[None]:
    """Put a model in eval mode without gradients, and restore each module's mode afterwards."""
    training_modules = [module for module in model.modules() if module.training]
    for module in training_modules:
        module.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for module in training_modules:
            module.training = True


def get_frontend(model: Any) -> FrontEnd:
    """Return the front-end of a `FrontEnd` or a `Network`, or raise ``ValueError``."""
    if isinstance(model, FrontEnd | Network):
        return model if isinstance(model, FrontEnd) else model.frontend
    raise ValueError(
        f"This needs a FrontEnd or a Network, but the model is a {type(model).__name__}, which has no stages."
    )


def count_parameters(model: nn.Module) -> int:
    """Count the trainable values."""
    return sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)

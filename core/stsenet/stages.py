"""The stage interfaces: the one file that a plugin author must read.

    windows -> embedding -+-> spectral -+-> per band: join -> gcse -> pooling -> (context) -> head
                          +-> temporal -+

A component subclasses one of the six stages. Its constructor is told what comes in by a `Spec`, and declares
what goes out by setting `out_features` (and, for a decomposer, `bands`). Its keyword-only arguments are its
options in YAML, and their type hints are the schema. It raises `ValueError` if it does not fit the `Spec`.

Between stages a tensor is (batch, features, channels, time), in any memory format. In eval mode a window's
result must not depend on the rest of its batch, because the core may run a batch in parts.

A component that needs fixed statistics of the training windows, such as a whitening, overrides
`Stage.fit_statistics`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from stsenet.layers import join
from stsenet.rates import get_nominal_rate

ONSET_TOLERANCE_S = 1e-6
DEFAULT_WINDOW_S = 5  # for a network that has no training windows

Count = Annotated[int, Field(ge=1, le=4096)]
"""The type of an option such as a width."""
Depth = Annotated[int, Field(ge=1, le=64)]
"""The type of an option that counts layers."""


@dataclass(frozen=True)
class Band:
    """A frequency band. Its tensors hold `time // stride` samples."""

    name: str
    low_hz: float
    high_hz: float
    stride: int


def paper_bands(sfreq: float) -> tuple[Band, ...]:
    """Return those of the paper's bands that lie below the Nyquist frequency, with their true edges."""
    nominal = get_nominal_rate(sfreq)
    edges = {"gamma": (32, 64), "beta": (16, 32), "alpha": (8, 16), "theta": (4, 8), "delta": (0, 4)}
    return tuple(
        Band(name, low * sfreq / nominal, high * sfreq / nominal, nominal // (2 * (high - low)))
        for name, (low, high) in edges.items()
        if 2 * high <= nominal
    )


@dataclass(frozen=True)
class Spec:
    """What comes into a stage."""

    n_features: int
    n_chans: int
    sfreq: float
    bands: tuple[Band, ...]
    """The paper's bands up to the decomposer, and the decomposer's own after it. Highest first."""
    branches: tuple[int, ...] = ()
    """The widths of the branches present so far: (spectral,) for temporal, (temporal, spectral) for gcSE,
    and one for each pooling for the head. Empty if the features form one branch."""
    n_outputs: int = 2
    window_s: float = DEFAULT_WINDOW_S
    """The length of the training windows, for a context."""


@dataclass(frozen=True)
class TrainingBatches:
    """The training windows as one stage receives them. Each iteration yields ``(inputs, targets)`` pairs.

    `inputs` is the argument of the stage's `forward`. `targets` has the shape (batch,), and holds class
    indices as integers, or standardised regression targets as floats. Each pass has the same order.

    Attributes
    ----------
    groups : torch.Tensor of shape (windows,), or None
        An integer on the CPU for each window, in that order. Windows with the same one, such as those of a
        subject, are not independent. None if the groups are unknown.
    load_stored : callable or None
        The study's implementation of `map_fixed`.
    """

    iterate: Callable[[], Iterator[tuple[Any, Tensor]]]
    groups: Tensor | None = None
    load_stored: Callable[[Callable[[Any], Tensor]], Iterator[Tensor]] | None = None

    def __iter__(self) -> Iterator[tuple[Any, Tensor]]:
        return self.iterate()

    def map_fixed(self, method: Callable[[Any], Tensor]) -> Iterator[Tensor]:
        """Yield ``method(inputs)`` for each batch. For a pooling, a study may compute it once for all folds.

        `method` is a method of the stage that returns (batch, ...), and reads no fitted statistic.
        """
        return self.load_stored(method) if self.load_stored else (method(inputs) for inputs, _ in self)


class Stage(nn.Module):
    """What all stages share."""

    lr_scale: float = 1.0
    """A factor on the learning rate of this component's parameters."""
    weight_decay: bool = True
    """Whether weight decay applies to them. It is wrong for a parameter such as a frequency."""
    skipped_checks: tuple[str, ...] = ()
    """The names of the conformance checks that do not apply to this component."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.out_features = spec.n_features

    @property
    def takes_any_channels(self) -> bool:
        """Whether its state is valid for any number and order of channels. By default, if it has no state."""
        return not self.state_dict()

    def fit_statistics(self, batches: TrainingBatches) -> None:
        """Fit fixed statistics on the training windows, and copy them into buffers. The default fits none.

        It is called once before the first training step, in eval mode and without gradients, after the
        earlier stages have fitted theirs. Other training loops, such as skorch's, never call it, so the
        buffers must start at usable values. Unlike `forward`, it may read values and compute on the host.
        """


def fits_statistics(factory: type) -> bool:
    """Return whether `factory` is a stage that overrides `Stage.fit_statistics`."""
    return issubclass(factory, Stage) and factory.fit_statistics is not Stage.fit_statistics


class Embedding(Stage):
    """Lifts the raw signal to several features, at the full rate."""

    def forward(self, x: Tensor) -> Tensor:
        """(batch, 1, channels, time) -> (batch, out_features, channels, time)"""
        raise NotImplementedError


class Spectral(Stage):
    """Splits each feature into frequency bands."""

    separates_bands: bool = True
    """Whether a tone inside a band comes out strongest in that band. The conformance checks test it."""
    takes_any_rate: bool = False
    """Whether it works at a rate that is not near a power of two, which the paper's bands do not."""
    preprocess: tuple[dict[str, Any], ...] = ()
    """Steps that a study applies to the continuous signal for this component, written as in YAML."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.bands = spec.bands

    def forward(self, x: Tensor) -> list[Tensor]:
        """(batch, n_features, channels, time) -> per band (batch, out_features, channels, time // stride)"""
        raise NotImplementedError


class Temporal(Stage):
    """Describes the waveform at each band's time scale."""

    def forward(self, x: Tensor) -> list[Tensor]:
        """(batch, n_features, channels, time) -> per band (batch, out_features, channels, time // stride)"""
        raise NotImplementedError


class GcSE(Stage):
    """Refines each band's joined features: the temporal ones first, then the spectral ones."""

    def join(self, temporal: Tensor, spectral: Tensor) -> Any:
        """Make one band's input. A component that treats the branches apart can save itself this copy."""
        return join(temporal, spectral)

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        """Per band (batch, n_features, channels, samples) -> (batch, out_features, channels, samples)"""
        raise NotImplementedError


class Pooling(Stage):
    """Summarises each band over time.

    If the front-end has no parameters, a study stores the result of `compute_fixed_part` for all folds. By
    default that is the whole output. A pooling that fits statistics can override it and `apply_fitted_part`.
    """

    @property
    def branches(self) -> tuple[int, ...]:
        """The widths of the consecutive groups of output features, which the head gets as `Spec.branches`."""
        return (self.out_features,)

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        """Per band (batch, n_features, channels, samples) -> (batch, out_features, channels, 1)"""
        raise NotImplementedError

    @property
    def has_fixed_part(self) -> bool:
        """Whether the result of `compute_fixed_part` is independent of `fit_statistics`."""
        is_split = type(self).compute_fixed_part is not Pooling.compute_fixed_part
        return is_split or not fits_statistics(type(self))

    def compute_fixed_part(self, bands: list[Tensor]) -> Tensor:
        """Do the steps of `forward` that precede any fitted statistic, and return (batch, ...) values."""
        return torch.stack(self(bands), 1)

    def apply_fitted_part(self, values: Tensor) -> list[Tensor]:
        """Map the result of `compute_fixed_part` to that of `forward`."""
        return list(values.unbind(1))


class PoolingList(Pooling):
    """What a list of poolings in YAML builds: all get the same bands, and their features are concatenated."""

    def __init__(self, spec: Spec, members: Sequence[Pooling]) -> None:
        super().__init__(spec)
        self.members = nn.ModuleList(members)
        self._branches = tuple(width for member in members for width in member.branches)
        self.out_features = sum(self._branches)

    @property
    def branches(self) -> tuple[int, ...]:
        return self._branches

    def forward(self, bands: list[Tensor]) -> list[Tensor]:
        outputs = (member(bands) for member in self.members)
        return [torch.cat(band_outputs, 1) for band_outputs in zip(*outputs, strict=True)]


class Context(Stage):
    """An optional step between the pooling and the head, on the features of one recording's windows.

    It keeps no state between calls. The core passes every window from `past_s` before to `future_s` after
    those whose output it requests, and possibly others, which must not affect the result.
    """

    past_s: float = 0.0
    """The most seconds by which the onset of a window that is read precedes that of the output's window."""
    future_s: float = 0.0
    """The most seconds by which it follows, which is the delay of a stream."""
    lead_in_s: float = 0.0
    """For an earlier window, `future_s` counts from this time in the recording. A stream waits for it."""
    max_spacing_s: float = np.inf
    """Onsets that are further apart have a gap between them, which the context does not cross."""
    out_chans: int | None = None
    """The length of the output's last axis, if it is reduced to one that does not depend on the channels."""

    @property
    def reach_s(self) -> float:
        """The most seconds between the onsets of a window and of another one that its output depends on."""
        return max(self.past_s, self.lead_in_s + self.future_s)

    @property
    def branches(self) -> tuple[int, ...]:
        """As `Pooling.branches`. By default those of the input, unless the number of features changes."""
        return self.spec.branches if self.out_features == self.spec.n_features else ()

    def forward(self, x: Tensor, onsets: np.ndarray, rows: np.ndarray) -> Tensor:
        """(windows, bands * n_features, 1, channels) -> (len(rows), bands * out_features, 1, out_chans)

        `onsets` holds each window's seconds into the recording, ascending and with gaps where the signal is
        bad. A join or the edge of an epoch counts as a short gap. `rows` holds the ascending indices of the
        requested windows, at least one.
        """
        raise NotImplementedError


class ContextList(Context):
    """A network's contexts, each of which takes the output of the one before. There may be none."""

    def __init__(self, spec: Spec, members: Sequence[Context]) -> None:
        super().__init__(spec)
        self.members = nn.ModuleList(members)
        self.past_s = sum(member.past_s for member in members)
        self.future_s = sum(member.future_s for member in members)
        self.max_spacing_s = min((member.max_spacing_s for member in members), default=np.inf)
        self.lead_in_s = max((member.lead_in_s for member in members), default=0.0)

    def forward(self, x: Tensor, onsets: np.ndarray, rows: np.ndarray) -> Tensor:
        requested = [rows]
        for member in self.members[:0:-1]:
            requested.insert(0, find_context_rows(member, onsets, requested[0]))
        available = np.arange(len(onsets))
        for member, member_rows in zip(self.members, requested, strict=False):
            x, available = member(x, onsets[available], available.searchsorted(member_rows)), member_rows
        return x if self.members else x[rows]


def find_context_rows(context: Any, onsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the ascending indices of the `onsets` that `context` may read for the windows at `rows`."""
    starts = onsets.searchsorted(onsets[rows] - context.past_s - ONSET_TOLERANCE_S)
    stops = onsets.searchsorted(onsets[rows].clip(context.lead_in_s) + context.future_s + ONSET_TOLERANCE_S)
    indices = np.arange(starts[0], stops[-1])
    return indices[starts.searchsorted(indices, "right") > stops.searchsorted(indices, "right")]


class Head(Stage):
    """Turns the features of all bands into logits."""

    needs_epochs: bool = True
    """False if `fit_statistics` solves it. After a front-end without parameters, a fit then runs no epoch."""

    def forward(self, x: Tensor) -> Tensor:
        """(batch, bands * n_features, 1, channels) -> (batch, n_outputs)"""
        raise NotImplementedError

    def matrices(self) -> dict[str, tuple[Tensor, str]]:
        """Learned square matrices for the report to draw: title -> (matrix, "channels" or "bands")."""
        return {}

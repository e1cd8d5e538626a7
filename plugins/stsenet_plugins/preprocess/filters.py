"""FIR filters with 60 dB or more of attenuation: zero-phase, or minimum-phase where they must be causal."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from stsenet.interfaces.transform import SignalSpec
from stsenet_plugins.preprocess.design import Edge, create_lower_edge, create_upper_edge
from stsenet_plugins.preprocess.fir import FirFilter

Frequency = Annotated[float, Field(gt=0)]
BandEdge = Annotated[float, Field(ge=0)]
Transition = Annotated[float, Field(ge=0.01)]


class Notch(FirFilter):
    """An FIR notch filter of `width_hz` Hz around `hz` Hz.

    `hz` may be a list, such as [60, 120].

    A frequency above a recording's Nyquist frequency is not in that recording, and is skipped.
    """

    example_options: ClassVar[dict[str, Any]] = {"hz": 50}

    def __init__(
        self,
        spec: SignalSpec,
        *,
        hz: Frequency | Annotated[list[Frequency], Field(min_length=1, max_length=64)],
        width_hz: Frequency = 0.5,
        transition_hz: Transition = 1.0,
    ) -> None:
        bands = [(centre - width_hz / 2, centre + width_hz / 2) for centre in np.atleast_1d(hz)]
        super().__init__(spec, merge_bands(bands, transition_hz, spec, is_passband=False))


class BandStop(FirFilter):
    """An FIR filter that removes all of `low_hz` to `high_hz` Hz.

    The transitions lie outside that range.
    """

    example_options: ClassVar[dict[str, Any]] = {"low_hz": 8, "high_hz": 13}

    def __init__(
        self, spec: SignalSpec, *, low_hz: BandEdge, high_hz: Frequency, transition_hz: Transition = 1.0
    ) -> None:
        super().__init__(spec, merge_bands([(low_hz, high_hz)], transition_hz, spec, is_passband=False))


class BandPass(FirFilter):
    """An FIR band-pass filter.

    It keeps all of `low_hz` to `high_hz`. With only one of them, it is a high-pass or a low-pass filter.

    The transitions lie outside that range. By default each is a quarter of its edge's frequency and at least
    2 Hz, as in MNE. None extends below 0 Hz or above the Nyquist frequency.
    """

    example_options: ClassVar[dict[str, Any]] = {"low_hz": 1, "high_hz": 40}

    def __init__(
        self,
        spec: SignalSpec,
        *,
        low_hz: BandEdge | None = None,
        high_hz: Frequency | None = None,
        transition_hz: Transition | None = None,
    ) -> None:
        if not low_hz and not high_hz:
            raise ValueError("it needs low_hz above 0, high_hz, or both.")
        check_band(low_hz or 0, high_hz or math.inf)
        stopbands = []
        if low_hz:
            edge = create_lower_edge(low_hz, transition_hz or max(low_hz / 4, 2), spec, is_passband=True)
            stopbands.append((edge._replace(cutoff_hz=-math.inf), edge))
        if high_hz:
            edge = create_upper_edge(high_hz, transition_hz or max(high_hz / 4, 2), spec)
            stopbands.append((edge, edge._replace(cutoff_hz=math.inf)))
        super().__init__(spec, stopbands)


class KeepBands(FirFilter):
    """An FIR filter that keeps only the bands `bands` Hz.

    It removes all that is further than `transition_hz` from each `[low, high]`.
    """

    example_options: ClassVar[dict[str, Any]] = {"bands": [[4, 8], [13, 30]]}

    def __init__(
        self,
        spec: SignalSpec,
        *,
        bands: Annotated[list[tuple[BandEdge, Frequency]], Field(min_length=1, max_length=256)],
        transition_hz: Transition = 1.0,
    ) -> None:
        passbands = merge_bands(bands, transition_hz, spec, is_passband=spec.revision > 1)
        edges = [edge for passband in passbands for edge in passband]
        edges = [Edge(-math.inf, transition_hz), *edges, Edge(math.inf, transition_hz)]
        super().__init__(spec, zip(edges[::2], edges[1::2], strict=True))


def check_band(low_hz: float, high_hz: float) -> None:
    """Raise ``ValueError`` unless the band has a positive width."""
    if low_hz >= high_hz:
        raise ValueError(f"a band must run from low to high, but one runs from {low_hz:g} to {high_hz:g} Hz.")


def merge_bands(
    bands: Iterable[tuple[float, float]], transition_hz: float, spec: SignalSpec, *, is_passband: bool
) -> list[tuple[Edge, Edge]]:
    """Return the edges of the union of `bands`, in rising order, with each transition outside its band."""
    merged: list[tuple[Edge, Edge]] = []
    for low_hz, high_hz in sorted(bands):
        check_band(low_hz, high_hz)
        lower = create_lower_edge(low_hz, transition_hz, spec, is_passband=is_passband)
        upper = create_upper_edge(high_hz, transition_hz, spec)
        if merged and lower <= merged[-1][1]:
            lower, previous_upper = merged.pop()
            upper = max(upper, previous_upper)
        merged.append((lower, upper))
    return merged

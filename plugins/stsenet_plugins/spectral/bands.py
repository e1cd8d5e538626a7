"""Bands that the user names, and the strides that alias none of their frequencies."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field

from stsenet.stages import Band, Spec

Hertz = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Edges = Annotated[dict[str, tuple[Hertz, Hertz]], Field(min_length=1, max_length=256)] | Literal["clinical"]
"""name -> (low, high) in Hz, or those of `CLINICAL` that lie below the Nyquist frequency."""
CLINICAL = {
    "gamma": (32.0, 45.0),
    "beta": (13.0, 30.0),
    "alpha": (8.0, 13.0),
    "theta": (4.0, 8.0),
    "delta": (0.5, 4.0),
}
NARROWEST_HZ = 0.25


def choose_stride(low_hz: float, high_hz: float, spec: Spec) -> int:
    """Return the largest power of two, up to delta's stride, that folds no frequency of a band onto another.

    That holds when the band lies between two neighbouring multiples of the new Nyquist frequency.
    """
    stride = spec.bands[-1].stride
    while stride > 1:
        zone = spec.sfreq / (2 * stride)
        if high_hz / zone <= math.floor(low_hz / zone + 1e-9) + 1 + 1e-9:
            break
        stride //= 2
    return stride


def resolve_bands(edges: Edges | None, spec: Spec) -> tuple[Band, ...]:
    """Return the user's bands, highest first, or the paper's if there are none."""
    if edges is None:
        return spec.bands
    if edges == "clinical":
        nyquist = spec.sfreq / 2
        edges = {
            name: (low, min(high, nyquist))
            for name, (low, high) in CLINICAL.items()
            if low + high < spec.sfreq
        }
    for name, (low, high) in edges.items():
        if high - low < NARROWEST_HZ:
            raise ValueError(
                f"the band {name!r} runs from {low:g} to {high:g} Hz. "
                f"Give [low, high], at least {NARROWEST_HZ} Hz apart."
            )
        if high > spec.sfreq / 2:
            raise ValueError(
                f"the band {name!r} reaches {high:g} Hz, but a rate of {spec.sfreq:g} Hz holds nothing above "
                f"{spec.sfreq / 2:g} Hz. Lower the band, or raise the rate."
            )
    bands = [Band(name, low, high, choose_stride(low, high, spec)) for name, (low, high) in edges.items()]
    return tuple(sorted(bands, key=lambda band: (band.high_hz, band.low_hz), reverse=True))


def list_band_steps(edges: Edges | None, bands: tuple[Band, ...]) -> tuple[dict[str, Any], ...]:
    """Return `Spectral.preprocess`: if the user named the `bands`, the step that removes all outside them.

    The filters of a stage cannot do that. They are short and see one window, and the temporal branch
    bypasses them.
    """
    if edges is None:
        return ()
    return ({"use": "stsenet:keep-bands", "bands": [[band.low_hz, band.high_hz] for band in bands]},)

"""Draw each band's frequency response."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from stsenet.files import PathLike, write_atomically
from stsenet.model.frontend import FrontEnd
from stsenet.model.network import get_frontend
from stsenet.model.response import measure_response
from stsenet.model.saving import is_variant, open_model

FLAT_GAIN = 0.01


def draw_response(ax: Any, response: Mapping[str, Any], trained: Sequence[Any] = ()) -> None:
    """Draw each band's gain, relative to its peak before training.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
    response : mapping
        A result of `measure_response`.
    trained : sequence of arrays of shape (bands, frequencies)
        The ``after`` gains of each run to draw. With any, the gains before training are dotted.
    """
    from matplotlib.ticker import FuncFormatter

    hz, before = response["frequencies_hz"], np.array(response["before"])
    peaks = before.max(1).clip(min=1e-12)
    for index, band in enumerate(response["bands"]):
        label, color = f"{band['name']} {band['low_hz']:.3g}–{band['high_hz']:.3g} Hz", f"C{index % 10}"
        if trained:
            ax.plot(hz, before[index] / peaks[index], ":", color=color)
        for run, gains in enumerate(trained or [before]):
            ax.plot(
                hz, np.array(gains[index]) / peaks[index], color=color, lw=1.2, label=None if run else label
            )
    if trained:
        ax.plot([], [], ":", color="0.3", label="before training")
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.set(xlabel="frequency (Hz)", ylabel="relative gain", xlim=(hz[0], hz[-1]), ylim=(0, None))
    column_count = 1 + (len(before) - 1) // 14
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small", ncols=column_count)


def plot_bands(
    model: Any = None, path: PathLike | None = None, *, n_chans: int = 19, sfreq: float = 256
) -> Any:
    """Draw the frequency response of each band of a decomposer, without the preprocessing steps before it.

    Parameters
    ----------
    model : variant, model or path, optional
        A variant, a network, or the directory of a saved one. By default, the default variant. For a
        decomposer that has been trained, the figure shows the response before and after.
    path : path, optional
        A file to save the figure to, in the format of its suffix.
    n_chans : int
        The number of channels, for a variant.
    sfreq : float
        The sampling rate in Hz, for a variant.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with torch.random.fork_rng(devices=[]):
        frontend = FrontEnd(model, n_chans, sfreq) if is_variant(model) else get_frontend(open_model(model))
    if (response := measure_response(frontend)) is None:
        raise ValueError(f"{frontend.variant.name} has no spectral branch, so it has no response to draw.")
    if response["after"] is None and np.ptp(response["before"]) <= FLAT_GAIN:
        raise ValueError(
            f"{frontend.variant.name} has no filters to draw: it passes all frequencies to its poolings. "
            "To see what it relies on, add `importance: [bands, channels]` to a study."
        )
    is_trained = response["after"] and not np.allclose(response["before"], response["after"], atol=2e-4)
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(8.5, 3.4), dpi=130, layout="constrained")
        ax = figure.subplots()
        draw_response(ax, response, [response["after"]] if is_trained else [])
        ax.set_title(f"{frontend.variant.name} at {frontend.sfreq:g} Hz")
        if path is not None:
            with write_atomically(path) as temporary_path:
                figure.savefig(temporary_path, format=temporary_path.suffix[1:] or "png")
    return figure

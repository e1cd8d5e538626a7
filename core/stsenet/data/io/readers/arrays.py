"""Bare arrays: the `.npy` format, and what it shares with `.mat` files and signals in text files."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.interfaces.reader import Annotation, Contents, Gap, Signal

SUFFIXES = (".npy",)
MAX_CHANNELS = 512
MIN_SAMPLES_PER_CHANNEL = 4  # a matrix's time axis is at least this many times as long as its other axis


@lru_cache(maxsize=1)
def load_cached(load: Callable[[], Any]) -> Any:
    """Return ``load()``. Of the formats that load whole, only the file last used stays in memory."""
    return load()


def read_npy(name: str, path: Path, sfreq: float | None) -> Contents:
    """Describe a `.npy` file, which states no rate, unit or channel names."""
    get_epochs = partial(_map_npy, name, path)
    return describe_epochs(get_epochs, create_signals(get_epochs().shape[1], require_rate(name, sfreq)))


def require_rate(name: str, sfreq: float | None) -> float:
    """Return `sfreq`, or raise if neither the file nor the caller gave one."""
    if sfreq is None:
        raise ValueError(
            f"{name} does not hold its sampling rate. State it as `sfreq`, in Hz (a column of the table)."
        )
    return float(sfreq)


def create_signals(count: int, sfreq: float, unit: str = "") -> list[Signal]:
    """Return signals that are known only by their position."""
    return [Signal(f"Ch{row + 1}", unit, sfreq) for row in range(count)]


def describe_epochs(
    get_epochs: Callable[[], np.ndarray],
    signals: Sequence[Signal],
    *,
    labels: Sequence[str] = (),
    tmin_s: float = 0.0,
    positional: bool = True,
) -> Contents:
    """Describe (epochs, channels, time) as epochs end to end, each annotated with its entry in `labels`."""
    epoch_count, _, sample_count = get_epochs().shape
    epoch_s = sample_count / signals[0].sfreq
    onsets = (np.arange(epoch_count) * sample_count / signals[0].sfreq).tolist()

    def load(rows: Sequence[int], start: int, stop: int) -> np.ndarray:
        epochs = get_epochs()
        pieces = [
            epochs[epoch][list(rows), max(start - epoch * sample_count, 0) : stop - epoch * sample_count]
            for epoch in range(start // sample_count, -(-stop // sample_count))
        ]
        return np.concatenate(pieces, axis=1, dtype=np.float64)

    return Contents(
        signals,
        epoch_count * epoch_s,
        load,
        annotations=[Annotation(onset, epoch_s, label) for onset, label in zip(onsets, labels, strict=False)],
        gaps=[Gap(onset) for onset in onsets[1:]],
        epoch_tmin_s=tmin_s if epoch_count > 1 or len(labels) else None,
        positional=positional,
    )


def orient_array(name: str, data: np.ndarray) -> np.ndarray:
    """Return a view of a vector, a matrix or an array of epochs as (epochs, channels, time)."""
    if data.dtype.kind not in "fiu" or data.size < 2:
        raise ValueError(
            f"{name} holds {data.size} values of type {data.dtype}, not a signal of real numbers."
        )
    shape = data.shape
    if data.ndim == 1:
        data = data[None, None]
    elif data.ndim == 2 and max(shape) >= MIN_SAMPLES_PER_CHANNEL * min(shape):
        data = (data if shape[0] < shape[1] else data.T)[None]
    if data.ndim != 3 or data.shape[1] > min(MAX_CHANNELS, data.shape[2]):
        raise ValueError(
            f"{name} has the shape {shape}, so it is not clear which axis is time. Save it as a .npy file of "
            f"(epochs, channels, time), with at most {MAX_CHANNELS} channels; one epoch will do."
        )
    return data


def _map_npy(name: str, path: Path) -> np.ndarray:
    try:
        data = np.lib.format.open_memmap(path, mode="r")  # never unpickles
    except ValueError as error:
        raise ValueError(f"{name} is not a whole .npy array of numbers ({error}). Save it again.") from error
    return orient_array(name, data)

"""BCI2000's `.dat` format, of which MNE reads neither the calibration nor the channel names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from stsenet.interfaces.reader import Contents, Signal

MAGIC = (b"BCI2000V", b"HeaderLen")
_EVENT_STATE = re.compile(r"^(StimulusCode|TargetCode) +(\d+) +\d+ +(\d+) +(\d+)", re.MULTILINE)
_QUANTITY = re.compile(r"([-+\d.e]+)(\w*)")


@dataclass(frozen=True)
class _Frames:
    """The stored samples. A frame has a value for each channel, and then a bit field of states."""

    path: Path
    header_bytes: int
    dtype: np.dtype
    count: int
    offsets: Sequence[float]
    gains: Sequence[float]
    states: Sequence[tuple[int, int]]  # the first bit and the bit count

    def load(self, rows: Sequence[int], start: int, stop: int) -> np.ndarray:
        frames = np.memmap(self.path, self.dtype, "r", self.header_bytes, self.count)[start:stop]
        bits = np.unpackbits(frames["states"], axis=1, bitorder="little")
        codes = [bits[:, first : first + count] @ 2 ** np.arange(count) for first, count in self.states]
        return np.vstack([((frames["values"] - self.offsets) * self.gains).T, *codes])[list(rows)]


def read_bci2000(name: str, path: Path) -> Contents:
    """Describe a BCI2000 file. The states StimulusCode and TargetCode are its stimulus channels."""
    try:
        return _parse_header(path)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{name} has a damaged BCI2000 header ({error!r}). Export it as EDF.") from error


def _parse_header(path: Path) -> Contents:
    with path.open("rb") as file:
        fields = dict(re.findall(r"(\w+)= *(\S+)", file.readline().decode("latin-1").lower()))
        header_bytes, channel_count = int(fields["headerlen"]), int(fields["sourcech"])
        header = file.read(header_bytes - file.tell()).decode("latin-1")
    parameters = {
        key: values.split() for key, values in re.findall(r" (\w+)= ([^\r\n]*?)(?://|\r?\n)", header)
    }
    labels, offsets, gains = (
        parameters.get(key, ["0"])[: channel_count + 1]
        for key in ("ChannelNames", "SourceChOffset", "SourceChGain")
    )
    labels = labels[1 : int(labels[0]) + 1] or [f"Ch{index + 1}" for index in range(channel_count)]
    quantities = [_QUANTITY.findall(gain)[0] for gain in gains[1:]]
    sfreq = float(parameters["SamplingRate"][0].removesuffix("Hz"))
    signals = [
        Signal(unquote(label), unit.replace("mu", "u") or "uV", sfreq)
        for label, (_, unit), _ in zip(labels, quantities, offsets[1:], strict=True)
    ]
    states = _EVENT_STATE.findall(header)
    dtype = np.dtype(
        [
            ("values", np.dtype(fields.get("dataformat", "int16")), (channel_count,)),
            ("states", np.uint8, (int(fields["statevectorlen"]),)),
        ]
    )
    frames = _Frames(
        path,
        header_bytes,
        dtype,
        (path.stat().st_size - header_bytes) // dtype.itemsize,
        list(map(float, offsets[1:])),
        [float(gain) for gain, _ in quantities],
        [(8 * int(byte) + int(bit), int(count)) for _, count, byte, bit in states],
    )
    signals += [Signal(label, "", sfreq, "stim") for label, *_ in states]
    return Contents(signals, frames.count / sfreq, frames.load)

"""BCI2000's `.dat` format, of which MNE reads neither the calibration nor the channel names."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from stsenet.interfaces.reader import Contents, Signal

MAGIC = (b"BCI2000V", b"HeaderLen")
_EVENT_STATE = re.compile(r"^(StimulusCode|TargetCode) +(\d+) +\d+ +(\d+) +(\d+)", re.MULTILINE)
_QUANTITY = re.compile(r"([-+\d.e]+)(\w*)")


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
    assignments = re.findall(r" (\w+)= ([^\r\n]*?)(?://|\r?\n)", header)
    parameters = {key: values.split() for key, values in assignments}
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
    signals += [Signal(label, "", sfreq, "stim") for label, *_ in states]
    bit_ranges = [(8 * int(byte) + int(bit), int(count)) for _, count, byte, bit in states]
    zeros, scales = list(map(float, offsets[1:])), [float(gain) for gain, _ in quantities]
    # A frame has a value for each channel, and then a bit field of states.
    value_field = ("values", np.dtype(fields.get("dataformat", "int16")), (channel_count,))
    dtype = np.dtype([value_field, ("states", np.uint8, (int(fields["statevectorlen"]),))])
    frame_count = (path.stat().st_size - header_bytes) // dtype.itemsize

    def load(rows: Sequence[int], start: int, stop: int) -> np.ndarray:
        frames = np.memmap(path, dtype, "r", header_bytes, frame_count)[start:stop]
        bits = np.unpackbits(frames["states"], axis=1, bitorder="little")
        codes = [bits[:, first : first + count] @ 2 ** np.arange(count) for first, count in bit_ranges]
        return np.vstack([((frames["values"] - zeros) * scales).T, *codes])[list(rows)]

    return Contents(signals, frame_count / sfreq, load)

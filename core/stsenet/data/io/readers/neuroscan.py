"""What MNE does not read from the headers of Neuroscan's formats, CNT and Curry."""

import re
import struct
from pathlib import Path

import numpy as np

_HEADER_BYTES, _CHANNEL_BYTES = 900, 75
_EXCERPT_SAMPLES = 4096


def detect_sample_format(path: Path) -> str:
    """Return whether a CNT file holds "int16" or "int32", which its header does not state."""
    with path.open("rb") as file:
        channel_count, sample_count, stop = struct.unpack_from("<H492xi18xi", file.read(_HEADER_BYTES), 370)
        start = _HEADER_BYTES + _CHANNEL_BYTES * channel_count
        for sample_format, size in (("int16", 2), ("int32", 4)):
            if stop - start == sample_count * channel_count * size:
                return sample_format
        # The high half of a 32-bit sample hardly varies. Two 16-bit samples vary alike.
        file.seek(start)
        count = min(_EXCERPT_SAMPLES, (stop - start) // (4 * channel_count))
        halves = np.fromfile(file, "<i2", 2 * count * channel_count).reshape(count, channel_count, 2)
    low, high = np.median(halves.std(axis=0), axis=0)
    if low / 10 <= high <= low / 2:
        raise ValueError("its samples may have 16 or 32 bits. Convert it with mne.io.read_raw_cnt")
    return "int16" if high > low / 2 else "int32"


def read_epoch_start(path: Path) -> float | None:
    """Return the seconds from the event to an epoch's first sample, if `path` belongs to a Curry file."""
    stem = re.sub(r"(?i)(\.cdt)?\.\w+$", "", path.name)
    for header in (path.with_name(stem + suffix) for suffix in (".cdt.dpa", ".cdt.dpo", ".dap")):
        if header.is_file() and (match := re.search(rb"TriggerOffsetUsec\s*=\s*(\S+)", header.read_bytes())):
            return float(match[1]) / 1e6
    return None

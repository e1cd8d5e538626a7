"""Open a recording in any format. Readers report what a source states, and `selection` what is used."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stsenet.data.io.bids.sidecars import apply_sidecars
from stsenet.data.io.readers import arrays, edf, matlab, mne_formats, text
from stsenet.data.io.readers.plugins import find_plugin_reader, read_with_plugin
from stsenet.data.signals.creation import create_recording
from stsenet.data.signals.recording import Recording
from stsenet.data.signals.units import check_unit
from stsenet.interfaces.reader import Contents

SUFFIXES = (*edf.SUFFIXES, *arrays.SUFFIXES, *matlab.SUFFIXES, *text.SUFFIXES, *mne_formats.SUFFIXES)


def open_recording(
    source: Any, *, sfreq: float | None = None, unit: str | None = None, channels: Sequence[str] = ()
) -> Recording:
    """Read the header and the annotations of a recording, and the BIDS sidecar files that apply to it.

    `source` is an MNE Raw or Epochs, or a path; ``"file.mat#name"`` selects a variable. `sfreq` (Hz) and
    `unit` apply where the source states none: a stated rate must agree, and a stated unit takes precedence.
    `channels` are columns of a text file to read, although their names do not say that they are EEG.
    """
    check_unit(unit)
    if sfreq is not None and not 0 < sfreq < math.inf:
        raise ValueError(f"{source}: a sampling rate of {sfreq} Hz is impossible.")
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        path, selector = matlab.split_selector(Path(name).expanduser().absolute())
        try:
            contents, event_columns = apply_sidecars(path, _read_file(name, path, selector, sfreq, channels))
        except OSError as error:
            raise ValueError(f"{name} cannot be read: {error.strerror or error}.") from error
        recording = create_recording(name, path, contents, unit=unit, event_columns=event_columns)
    else:
        recording = create_recording(f"<{type(source).__name__}>", None, mne_formats.read_object(source))
    if sfreq is not None and not math.isclose(sfreq, recording.sfreq, rel_tol=1e-4):
        raise ValueError(
            f"{recording.name} says that its rate is {recording.sfreq:g} Hz, not {sfreq:g} Hz. "
            "Give `sfreq` only for files that state no rate."
        )
    return recording


def is_recording(path: Path) -> bool:
    """Return whether the name of `path` is that of a recording. A few formats are directories."""
    path, _ = matlab.split_selector(path)
    suffixes = mne_formats.DIRECTORY_SUFFIXES if path.is_dir() else SUFFIXES
    return path.name.lower().endswith(suffixes) or find_plugin_reader(path) is not None


def _read_file(
    name: str, path: Path, selector: str, sfreq: float | None, channels: Sequence[str]
) -> Contents:
    lower_name = path.name.lower()
    if not path.exists():
        raise ValueError(f"{name} does not exist.")
    if reader := find_plugin_reader(path):
        return read_with_plugin(name, path, reader)
    if path.is_dir() and not is_recording(path):
        raise ValueError(f"{name} is a directory, not a recording.")
    if lower_name.endswith(edf.SUFFIXES):
        return edf.read_edf(name, path)
    if lower_name.endswith(arrays.SUFFIXES):
        return arrays.read_npy(name, path, sfreq)
    if lower_name.endswith(matlab.SUFFIXES):
        return matlab.read_mat(name, path, selector, sfreq)
    if lower_name.endswith(text.SUFFIXES):
        return text.read_text(name, path, sfreq, channels)
    if lower_name.endswith(mne_formats.SUFFIXES):
        return mne_formats.read_file(name, path)
    raise ValueError(f"{name} is not in a known format. A recording's name ends in {', '.join(SUFFIXES)}.")

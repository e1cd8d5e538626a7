"""The formats that MNE's generic reader knows, and MNE's Raw and Epochs objects."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.io.readers.arrays import describe_epochs, load_cached
from stsenet.data.io.readers.brainvision import read_pauses
from stsenet.data.signals.selection import BRAIN_TYPES
from stsenet.interfaces.reader import Annotation, Contents, Signal

DIRECTORY_SUFFIXES = (".mff", ".mefd", ".ds")
_BRAINVISION_SUFFIXES = (".vhdr", ".ahdr")
_CURRY_SUFFIXES = (".cdt", ".cdt.dpa", ".cdt.cef", ".cef", ".dap", ".rs3", ".dat")
SUFFIXES = (
    *(".fif", ".fif.gz", ".set", ".gdf", ".cnt", ".eeg", ".lay", ".data", ".nedf", ".nxe", ".ns3"),
    *(".sqd", ".con", ".bin", ".snirf", ".hdr", ".asc"),
    *_BRAINVISION_SUFFIXES,
    *_CURRY_SUFFIXES,
    *DIRECTORY_SUFFIXES,
)
# MNE imports these on demand. Where it tries several readers for a suffix, its error does not name them.
_OPTIONAL_PACKAGES = {
    ".cnt": "antio",
    ".mff": "mffpy",
    ".mefd": "pymef",
    ".set": "pymatreader",
    ".ns3": "neo",
    **dict.fromkeys(_CURRY_SUFFIXES, "curryreader"),
}


def read_file(name: str, path: Path) -> Contents:
    """Describe a file of continuous or epoched data."""
    get_source = partial(load_cached, partial(_open_file, name, path))
    contents = _describe_source(name, get_source)
    if path.suffix.lower() in _BRAINVISION_SUFFIXES:
        contents = replace(contents, gaps=read_pauses(path, contents.signals[0].sfreq))
        shifted = [
            each._replace(onset=contents.get_elapsed_time(each.onset)) for each in contents.annotations
        ]
        contents = replace(contents, annotations=shifted)
    return contents


def read_object(source: Any) -> Contents:
    """Describe an MNE Raw or Epochs, which is left unchanged."""
    mne = sys.modules.get("mne")
    if mne is None or not isinstance(source, mne.io.BaseRaw | mne.BaseEpochs):
        raise ValueError(f"A recording is a path, or an MNE Raw or Epochs, not a {type(source).__name__}.")
    if isinstance(source, mne.BaseEpochs) and not source.preload:
        with mne.use_log_level("error"):
            source = source.copy().load_data()
    return _describe_source(f"<{type(source).__name__}>", partial(_return_argument, source))


def _return_argument(source: Any) -> Any:
    return source


def _open_file(name: str, path: Path) -> Any:
    if path.suffix.lower() == ".eeg" and (header := path.with_suffix(".vhdr")).exists():
        raise ValueError(f"{name} holds only the samples of a BrainVision recording. Give {header.name}.")
    try:
        import mne
    except ImportError as error:
        raise ValueError(f"{name} needs MNE to be read: pip install 'stsenet[mne]'.") from error

    read_epochs = mne.read_epochs_eeglab if path.suffix.lower() == ".set" else mne.read_epochs
    options = {"ch_type": "eeg"} if path.suffix.lower() == ".data" else {}  # Nicolet states no types
    errors = []
    for read in (partial(mne.io.read_raw, **options), read_epochs):
        try:
            return read(path, verbose="error")
        except Exception as error:  # MNE raises many kinds for a damaged file
            errors.append(error)
    package = _OPTIONAL_PACKAGES.get(path.suffix.lower())
    cause = (
        f"this format may need `pip install {package}`"
        if package and not (sys.modules.get(package) or find_spec(package))
        else "it is damaged, incomplete or in another format"
    )
    raise ValueError(f"{name} cannot be read: {cause} (MNE: {errors[0]}).") from errors[0]


def _describe_source(name: str, get_source: Callable[[], Any]) -> Contents:
    source = get_source()
    sfreq, bad_labels = float(source.info["sfreq"]), source.info["bads"]
    signals = [
        Signal(label, "V", sfreq, channel_type, "marked as bad" if label in bad_labels else "")
        for label, channel_type in zip(source.ch_names, source.get_channel_types(), strict=True)
    ]
    if isinstance(source, sys.modules["mne"].BaseEpochs):
        if not len(source):
            raise ValueError(f"{name} holds no epochs: all of them were dropped.")
        names = {code: text for text, code in source.event_id.items()}
        labels = [names.get(code, str(code)) for code in source.events[:, 2]]
        get_epochs = partial(_get_epochs_data, get_source)
        return describe_epochs(get_epochs, signals, labels=labels, tmin_s=source.tmin, positional=False)
    _check_projectors(name, source.info["projs"], signals)
    annotations = [
        Annotation(
            float(each["onset"] - source.first_time), float(each["duration"]), str(each["description"])
        )
        for each in source.annotations
    ]
    start = source.info["meas_date"]
    start = start and start.replace(tzinfo=None) + timedelta(seconds=source.first_time)
    return Contents(
        signals, source.n_times / sfreq, partial(_load_raw, name, get_source), annotations, start=start
    )


def _check_projectors(name: str, projectors: Sequence[Any], signals: Sequence[Signal]) -> None:
    """Epochs apply an inactive projector, and ``get_data`` and exports do not, so a Raw is ambiguous."""
    labels = {signal.label for signal in signals if signal.channel_type in BRAIN_TYPES}
    for projector in projectors:
        if not projector["active"] and labels.intersection(projector["data"]["col_names"]):
            raise ValueError(
                f"{name} has the projector {projector['desc']!r}, which is not applied, so it differs from "
                "its Epochs. Call raw.apply_proj() or raw.del_proj() first and, for a file, save it again."
            )


def _get_epochs_data(get_source: Callable[[], Any]) -> np.ndarray:
    return get_source().get_data(copy=False, verbose="error")


def _load_raw(
    name: str, get_source: Callable[[], Any], rows: Sequence[int], start: int, stop: int
) -> np.ndarray:
    try:
        return get_source().get_data(list(rows), start, stop, verbose="error")
    except (OSError, RuntimeError, ValueError, AssertionError) as error:
        raise ValueError(f"{name} is damaged or truncated ({error}). Copy or export it again.") from error

"""The formats that MNE's generic reader knows, and MNE's Raw and Epochs objects."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.io.event_tables import add_gaps_to_onsets
from stsenet.data.io.readers import bci2000, neuroscan
from stsenet.data.io.readers.arrays import describe_epochs, load_cached
from stsenet.data.io.readers.brainvision import read_pauses
from stsenet.data.signals.channels import CUSTOM_REFERENCE
from stsenet.data.signals.selection import BRAIN_TYPES
from stsenet.interfaces.reader import Annotation, Contents, Gap, Signal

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
    ".mff": "mffpy",
    ".mefd": "pymef",
    ".set": "pymatreader",
    ".ns3": "neo",
    **dict.fromkeys(_CURRY_SUFFIXES, "curryreader"),
}
_AVERAGE_PROJECTOR = 10  # FIFFV_PROJ_ITEM_EEG_AVREF
_ANT_MAGIC = (b"RIFF", b"RF64")  # ANT Neuro shares the suffix .cnt with Neuroscan
# The markers around a pause: an impedance measurement, a segment's start, or a disconnected amplifier.
_ANT_PAUSE = re.compile(r"impedance|__|900[12]|Amplifier (dis|re)connected")


def read_file(name: str, path: Path) -> Contents:
    """Describe a file of continuous or epoched data."""
    if _begins_with(path, bci2000.MAGIC):
        return bci2000.read_bci2000(name, path)
    get_source = partial(load_cached, partial(_open_file, name, path))
    contents = _describe_source(name, get_source)
    if path.suffix.lower() in _CURRY_SUFFIXES and contents.epoch_tmin_s is not None:
        contents = replace(contents, epoch_tmin_s=neuroscan.read_epoch_start(path) or 0.0)
    if _begins_with(path, _ANT_MAGIC):
        pauses = [onset for onset, _, text in contents.annotations if _ANT_PAUSE.fullmatch(text)]
        contents = replace(contents, gaps=list(map(Gap, pauses)))
    if path.suffix.lower() in _BRAINVISION_SUFFIXES:
        contents = replace(contents, gaps=read_pauses(path, contents.signals[0].sfreq))
        contents = replace(contents, annotations=add_gaps_to_onsets(contents.annotations, contents))
    return contents


def read_object(source: Any) -> Contents:
    """Describe an MNE Raw or Epochs, which is left unchanged."""
    mne = sys.modules.get("mne")
    if mne is None or not isinstance(source, mne.io.BaseRaw | mne.BaseEpochs):
        raise ValueError(f"A recording is a path, or an MNE Raw or Epochs, not a {type(source).__name__}.")
    loaded = _load_epochs(source)
    return _describe_source(f"<{type(source).__name__}>", lambda: loaded)


def import_mne(name: object) -> Any:
    """Return the module ``mne``, or raise ``ValueError`` that the file `name` needs it."""
    try:
        import mne
    except ImportError as error:
        raise ValueError(f"{name} needs MNE to be read: pip install 'stsenet[mne]'.") from error
    return mne


def _load_epochs(source: Any) -> Any:
    """Return a Raw as it is, and Epochs with their samples: until then, their number is unknown."""
    mne = sys.modules["mne"]
    with mne.use_log_level("error"):
        return source if isinstance(source, mne.io.BaseRaw) or source.preload else source.copy().load_data()


def _begins_with(path: Path, prefixes: tuple[bytes, ...]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16).startswith(prefixes)


def _open_file(name: str, path: Path) -> Any:
    if path.suffix.lower() == ".eeg" and (header := path.with_suffix(".vhdr")).exists():
        raise ValueError(f"{name} holds only the samples of a BrainVision recording. Give {header.name}.")
    mne, suffix, is_ant = import_mne(name), path.suffix.lower(), _begins_with(path, _ANT_MAGIC)
    read_epochs = mne.read_epochs_eeglab if suffix == ".set" else mne.read_epochs
    options = {"ch_type": "eeg"} if suffix == ".data" else {}  # Nicolet states no types
    read_raw = _open_neuroscan if suffix == ".cnt" else partial(mne.io.read_raw, **options)
    errors = []
    for read in (mne.io.read_raw_ant if is_ant else read_raw, read_epochs):
        try:
            return _load_epochs(read(path, verbose="error"))
        except Exception as error:  # MNE raises many kinds for a damaged file
            errors.append(error)
    package = "antio" if is_ant else _OPTIONAL_PACKAGES.get(suffix)
    cause = (
        f"this format may need `pip install {package}`"
        if package and not (sys.modules.get(package) or find_spec(package))
        else "it is damaged, incomplete or in another format"
    )
    raise ValueError(f"{name} cannot be read: {cause} (MNE: {errors[0]}).") from errors[0]


def _open_neuroscan(path: Path, verbose: str) -> Any:
    """MNE's generic reader falls back on antio, which crashes the process on a Neuroscan file."""
    data_format = neuroscan.detect_sample_format(path)
    return sys.modules["mne"].io.read_raw_cnt(path, data_format=data_format, verbose=verbose)


def _describe_source(name: str, get_source: Callable[[], Any]) -> Contents:
    source = get_source()
    sfreq, bad_labels = float(source.info["sfreq"]), source.info["bads"]
    is_averaged = any(item["active"] and item["kind"] == _AVERAGE_PROJECTOR for item in source.info["projs"])
    reference = CUSTOM_REFERENCE if source.info["custom_ref_applied"] or is_averaged else ""
    signals = [
        Signal(label, "V", sfreq, channel_type, "marked as bad" if label in bad_labels else "", reference)
        for label, channel_type in zip(source.ch_names, source.get_channel_types(), strict=True)
    ]
    if isinstance(source, sys.modules["mne"].BaseEpochs):
        if not len(source):
            raise ValueError(f"{name} holds no epochs: all of them were dropped.")
        names = {code: text for text, code in source.event_id.items()}
        labels = [names.get(code, str(code)) for code in source.events[:, 2]]

        def get_epochs() -> np.ndarray:
            return get_source().get_data(copy=False, verbose="error")

        return describe_epochs(get_epochs, signals, labels=labels, tmin_s=source.tmin, positional=False)
    _check_projectors(name, source.info["projs"], signals)
    first_s, date = source.first_time, source.info["meas_date"]
    start = date and date.replace(tzinfo=None) + timedelta(seconds=first_s)
    annotations = convert_annotations(source.annotations, first_s)

    def load(rows: Sequence[int], start: int, stop: int) -> np.ndarray:
        try:
            return get_source().get_data(list(rows), start, stop, verbose="error")
        except (OSError, RuntimeError, ValueError, AssertionError) as error:
            raise ValueError(f"{name} is damaged or truncated ({error}). Copy or export it again.") from error

    return Contents(signals, source.n_times / sfreq, load, annotations, start=start, cropped_s=first_s)


def convert_annotations(source: Any, origin_s: float = 0.0) -> list[Annotation]:
    """Return MNE's `Annotations` with their onsets counted from `origin_s`."""
    onsets = (source.onset - origin_s).tolist()
    return list(map(Annotation, onsets, source.duration.tolist(), source.description.tolist()))


def _check_projectors(name: str, projectors: Sequence[Any], signals: Sequence[Signal]) -> None:
    """Epochs apply an inactive projector, and ``get_data`` and exports do not, so a Raw is ambiguous."""
    labels = {signal.label for signal in signals if signal.channel_type in BRAIN_TYPES}
    for projector in projectors:
        if not projector["active"] and labels.intersection(projector["data"]["col_names"]):
            raise ValueError(
                f"{name} has the projector {projector['desc']!r}, which is not applied, so it differs from "
                "its Epochs. Call raw.apply_proj() or raw.del_proj() first and, for a file, save it again."
            )

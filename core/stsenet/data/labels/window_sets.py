"""An `.npz` file of windows that are already cut. Each subject's windows are one recording."""

import zipfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from stsenet.data.io.readers.arrays import create_signals, describe_epochs, load_cached, orient_array
from stsenet.data.io.tabular import fold_column, get_stated_cell, is_missing
from stsenet.data.listing import GROUP_COLUMNS, TIME_TOLERANCE_S, ExclusionLog, Listing, find_label_column
from stsenet.data.signals.creation import create_recording
from stsenet.interfaces.reader import Gap

LAYOUT = (
    "A window set holds X (windows, channels, time), y and groups (a value for each window) and sfreq, and "
    "optionally channels, labels and onsets."
)


def is_window_set(path: Path) -> bool:
    """Return whether `path` names a window set."""
    return path.suffix.lower() == ".npz"


def read_window_set(
    path: Path, log: ExclusionLog, unit: str | None, label_column: str | None, needs_labels: bool
) -> list[Listing]:
    """List each window. Further arrays with a value for each are columns, as in a recordings table."""
    arrays = _read_arrays(path)
    if missing := [name for name in ("X", "groups", "sfreq") if name not in arrays]:
        raise ValueError(f"{path} has no array {missing[0]!r}, only {', '.join(arrays)}. {LAYOUT}")
    windows, sfreq = arrays.pop("X"), arrays.pop("sfreq")
    if windows.ndim != 3 or sfreq.size != 1 or sfreq.dtype.kind not in "fiu" or not 0 < sfreq.item() < np.inf:
        raise ValueError(f"In {path}, X has the shape {windows.shape} and sfreq is {sfreq}. {LAYOUT}")
    window_count, channel_count, n_times = orient_array(str(path), windows).shape
    signals, window_s = create_signals(channel_count, float(sfreq.item())), n_times / sfreq.item()
    if (names := arrays.pop("channels", None)) is not None:
        if names.shape != (channel_count,):
            raise ValueError(f"{path} names {names.size} channels, and X has {channel_count}. {LAYOUT}")
        signals = [
            signal._replace(label=name)
            for signal, name in zip(signals, names.astype(str).tolist(), strict=True)
        ]
    table = _tabulate_columns(path, arrays, window_count)
    column = find_label_column(path, list(table), label_column or "y", needs_labels)

    load, listings = partial(_load_by_subject, path, table.groupby("groups").indices), []
    for subject, rows in table.groupby("groups", sort=False):
        contents = describe_epochs(partial(lambda name: load_cached(load)[name], subject), signals)
        starts = np.arange(len(rows)) * window_s
        if "onsets" in rows:
            gaps_s = np.diff(pd.to_numeric(rows.onsets, errors="coerce")) - window_s
            if not (gaps_s > -TIME_TOLERANCE_S).all():
                raise ValueError(
                    f"In {path}, the onsets of subject {subject} must rise by at least a window of "
                    f"{window_s:g} s. Sort the windows by time or, if they overlap, leave out `onsets`."
                )
            gaps_s[gaps_s < TIME_TOLERANCE_S] = 0
            gaps = [Gap(*pair) for pair in zip(starts[1:], gaps_s, strict=True) if pair[1]]
            contents = replace(contents, gaps=gaps, epoch_tmin_s=None)
            starts[1:] += gaps_s.cumsum()
        recording = create_recording(f"{path}#{subject}", path.absolute(), contents, unit=unit)
        columns = rows.drop(columns=["groups", "onsets"], errors="ignore").to_dict("records")
        for index, start, cells in zip(rows.index, starts.tolist(), columns, strict=True):
            session, split, fold = (get_stated_cell(cells, key) for key in GROUP_COLUMNS)
            label, span = get_stated_cell(cells, column), (start, start + window_s)
            listing = Listing(f"window {index}", recording, str(subject), label, span, session, split, fold)
            if label or not needs_labels:
                listings.append(listing._replace(columns=cells))
            else:
                log.add("a window", f"its {column} is a missing value", recording)
    return listings


def _tabulate_columns(path: Path, arrays: dict[str, np.ndarray], window_count: int) -> pd.DataFrame:
    """Return the arrays with a value for each window as text, with the names of `labels` in ``y``."""
    labels = arrays.pop("labels", None)
    for name in ("y", "groups", "onsets"):
        if name in arrays and arrays[name].shape != (window_count,):
            raise ValueError(
                f"{path} has {window_count} windows, and {name} has the shape {arrays[name].shape}. {LAYOUT}"
            )
    if labels is not None and "y" in arrays:
        if labels.ndim != 1 or not np.isin(arrays["y"], np.arange(len(labels))).all():
            raise ValueError(f"{path} has {labels.size} labels, so y must hold their indices, from 0.")
        arrays["y"] = labels[arrays["y"].astype(int)]
    columns = {fold_column(name): array for name, array in arrays.items() if array.shape == (window_count,)}
    table = pd.DataFrame({name: np.strings.strip(array.astype(str)) for name, array in columns.items()})
    if (is_unknown := table.groups.map(is_missing)).any():
        raise ValueError(f"In {path}, window {is_unknown.idxmax()} has no subject in `groups`. Give it one.")
    return table.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True, allow_pickle=False) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} cannot be read ({error}). Save it with numpy.savez, with text as `array.astype(str)`."
        ) from error


def _load_by_subject(path: Path, indices: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    windows = _read_arrays(path)["X"]
    return {subject: windows[rows] for subject, rows in indices.items()}

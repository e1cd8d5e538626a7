"""MATLAB files. They have no standard layout, so the usual variable names say what a file states."""

import math
import re
from collections.abc import Mapping
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.io.readers.arrays import (
    MAX_CHANNELS,
    MIN_SAMPLES_PER_CHANNEL,
    create_signals,
    describe_epochs,
    load_cached,
    orient_array,
    require_rate,
)
from stsenet.data.io.readers.matlab_variables import load_variables
from stsenet.data.io.readers.timestamps import TIME_LABEL, interpret_timestamps
from stsenet.data.signals.units import get_microvolts_per_unit
from stsenet.errors import suggest_choice
from stsenet.interfaces.reader import Contents, Signal

SUFFIXES = (".mat",)
AXES = ("epochs", "channels", "time")
NEGLIGIBLE_SHARE = 0.01  # an array this much smaller than the largest is metadata
# Matched against the last part of a variable's name, in lower case and without underscores.
_RATE_NAME = (
    r"(i?eeg|ecog|lfp|data|signal|nominal)?"
    r"(fs|sr|sf|srate|sfreq|fsamp(le)?|(samp(le|ling)?)?(rate|freq(uency)?))(eeg|hz|inhz)?"
)
_CHANNEL_NAMES_NAME = r"(ch|chan|channel|electrode)s?(names?|labels?|list)?|clab|chanlocs"
_EPOCH_LABELS_NAME = r"y|(class|trial|epoch)?labels?|class(es)?|targets?"
_UNIT_NAME = r"(data|eeg|chan)?units?"
_GENERIC_RATE_NAME = re.compile(r"\b(freq|frequency|rate)$", re.IGNORECASE)
_RATE_TEXT = re.compile(r"(\d+\.?\d*) ?(hz)?", re.IGNORECASE)

Variables = Mapping[str, Any]


def split_selector(path: Path) -> tuple[Path, str]:
    """Split ``"file.mat#selector"`` into the file and the selector. Any other path has an empty selector."""
    match = re.fullmatch(r"(.+\.mat)#(.+)", path.name, re.IGNORECASE)
    return (path.with_name(match[1]), match[2]) if match and not path.exists() else (path, "")


def read_mat(name: str, path: Path, selector: str, sfreq: float | None) -> Contents:
    """Describe the signal in a `.mat` file.

    `selector` is empty, a variable's name, or that and its axes, as in ``"data:channels-time-epochs"``.
    """
    get_variables = partial(load_cached, partial(load_variables, name, path))
    variables = get_variables()
    key, _, axes = selector.partition(":")
    key = _choose_signal(name, variables, key)
    stated_rate = _read_rate(name, _find_related(variables, key, _RATE_NAME), sfreq)
    times = _find_time_vector(variables, key)
    if times is not None and not stated_rate:
        stated_rate = interpret_timestamps(name, times, "", sfreq)[0]
    sfreq = require_rate(name, stated_rate or sfreq)
    channel_names = _read_channel_names(variables, key)
    epoch_labels = _find_related(variables, key, _EPOCH_LABELS_NAME)
    order = _order_axes(name, variables, key, axes, sfreq)

    def get_epochs() -> np.ndarray:
        data = get_variables()[key]
        return np.array(data.transpose(order), ndmin=3, copy=None) if order else orient_array(name, data)

    epoch_count, channel_count, sample_count = get_epochs().shape
    units = [value for value in _find_related(variables, key, _UNIT_NAME).values() if isinstance(value, str)]
    unit = next(filter(get_microvolts_per_unit, units), "").strip()
    signals = create_signals(channel_count, sfreq, unit)
    if len(channel_names) == channel_count:
        signals = [Signal(label, unit, sfreq) for label in channel_names]
    vectors = [value for value in epoch_labels.values() if np.shape(value) == (epoch_count,)]
    labels = list(map(_format_label, vectors[0])) if epoch_count > 1 and len(vectors) == 1 else []
    tmin_s = 0.0
    if times is not None and len(times) == sample_count and times[0] < 0:  # in any unit; the event is at 0
        tmin_s = round(times[0] / np.diff(times).mean()) / sfreq
    return describe_epochs(get_epochs, signals, labels=labels, tmin_s=tmin_s)


def _choose_signal(name: str, variables: Variables, key: str) -> str:
    """Return the name of the only array that can be the EEG. Raise if there is a choice to make."""
    arrays = {
        field: value
        for field, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size > 1
    }
    if key:
        if key not in arrays:
            raise ValueError(f"{name} has no numeric array {key!r}. {suggest_choice(key, arrays)}")
        return key
    for field in arrays:  # EEGLAB's structure, whose ICA matrices are no candidates
        if field.split(".")[-1] == "data" and {f"{field[:-4]}nbchan", f"{field[:-4]}pnts"} <= set(variables):
            arrays = {k: v for k, v in arrays.items() if k == field or not k.startswith(field[:-4])}
            break
    # A vector is a time axis if it only increases, and labels or a trigger if it is as long as a matrix.
    lengths = {length for value in arrays.values() if value.ndim > 1 for length in value.shape}
    candidates = {
        field: value
        for field, value in arrays.items()
        if value.ndim > 1 or (value.size > max(lengths, default=0) and not (value[1:] > value[:-1]).all())
    } or arrays
    largest = max((value.size for value in candidates.values()), default=0)
    keys = [field for field, value in candidates.items() if value.size >= NEGLIGIBLE_SHARE * largest]
    if not keys:
        raise ValueError(f"{name} holds no numeric array. Save the EEG as a matrix of channels by time.")
    if len(keys) > 1:
        found = ", ".join(f"{field} {arrays[field].shape}" for field in keys[:12])
        example = max(keys, key=lambda field: arrays[field].size)
        raise ValueError(
            f"{name} holds several arrays that may be the EEG: {found}. Choose the matrix by adding the "
            f"variable's name to the path, as in {Path(name).name}#{example}."
        )
    return keys[0]


def _find_related(variables: Variables, key: str, pattern: str) -> dict[str, Any]:
    """Return the variables with a matching name, from the innermost structure around `key` that has any."""
    matches = [
        field for field in variables if re.fullmatch(pattern, field.split(".")[-1].lower().replace("_", ""))
    ]
    parents = key.split(".")[:-1]
    for depth in range(len(parents), -1, -1):
        related = [field for field in matches if field != key and field.split(".")[:depth] == parents[:depth]]
        if related:
            least_depth = min(field.count(".") for field in related)
            return {field: variables[field] for field in related if field.count(".") == least_depth}
    return {}


def _read_rate(name: str, candidates: Variables, sfreq: float | None) -> float | None:
    rates = {}
    for key, value in candidates.items():
        values = np.unique(value).tolist()  # a rate may be repeated for each channel, or be text
        if len(values) == 1 and (match := _RATE_TEXT.fullmatch(str(values[0]).strip())):
            rates[key] = float(match[1])
    # "freq" and "rate" may be of a stimulus, so they count only in the absence of a specific name.
    rates = {key: rate for key, rate in rates.items() if not _GENERIC_RATE_NAME.search(key)} or rates
    rates = {key: rate for key, rate in rates.items() if rate > 0}
    if not rates:
        return None
    agreeing = {rate for rate in rates.values() if sfreq is None or math.isclose(rate, sfreq, rel_tol=1e-4)}
    if len(agreeing) == 1:
        return agreeing.pop()
    stated = " and ".join(f"{key} = {rate:g}" for key, rate in rates.items())
    if sfreq is None:
        raise ValueError(f"{name} states several rates: {stated}. Give the EEG's as `sfreq`.")
    raise ValueError(
        f"{name} states its rate as {stated}, but sfreq is {sfreq:g} Hz. Leave `sfreq` out, or correct the "
        "file."
    )


def _find_time_vector(variables: Variables, key: str) -> np.ndarray | None:
    """Return the increasing vector of times beside the signal, if there is one."""
    for times in map(np.asarray, _find_related(variables, key, TIME_LABEL.pattern).values()):
        is_time_axis = times.ndim == 1 and len(times) in variables[key].shape and times.dtype.kind in "fiu"
        if is_time_axis and len(times) > 1 and (np.diff(times) > 0).all():
            return times.astype(np.float64)
    return None


def _read_channel_names(variables: Variables, key: str) -> list[str]:
    shape, parent = variables[key].shape, key[: key.rfind(".") + 1]
    # Beside epochs, "labels" are their classes, except in FieldTrip's structure.
    has_channel_labels = len(shape) < 3 or f"{parent}fsample" in variables
    labels = _find_related(variables, key, "labels?") if has_channel_labels else {}
    for field in (f"{parent}chanlocs.labels", *_find_related(variables, key, _CHANNEL_NAMES_NAME), *labels):
        names = np.asarray(variables.get(field))
        is_list = names.dtype.kind == "U" and names.ndim == 1 and len(names) in shape
        if is_list and (field not in labels or len(set(names)) == len(names)):
            return [label.strip() for label in names.tolist()]
    return []


def _order_axes(name: str, variables: Variables, key: str, axes: str, sfreq: float) -> tuple[int, ...]:
    """Return the array's axes in the order of `AXES`, or () to treat it as any other vector or matrix."""
    shape, channel_count = variables[key].shape, len(_read_channel_names(variables, key))
    label_counts = set(map(np.size, _find_related(variables, key, _EPOCH_LABELS_NAME).values()))
    expected = AXES[-len(shape) :]
    if axes:
        if sorted(axes.split("-")) != sorted(expected) or len(shape) > len(AXES):
            raise ValueError(f"{name}: {key} has the shape {shape}. Give an order of {'-'.join(expected)}.")
        return tuple(map(axes.split("-").index, expected))
    if len(shape) < 3:
        return ()
    orders = []
    for order in permutations(range(3)) if len(shape) == 3 else ():
        epochs, channels, samples = (shape[axis] for axis in order)
        is_stated = channels == channel_count or (not channel_count and epochs in label_counts)
        # Python writes (epochs, channels, time), and MATLAB (channels, time, epochs).
        is_conventional = order == (0, 1, 2) or (order == (2, 0, 1) and (is_stated or channels <= epochs))
        is_possible = channels <= min(MAX_CHANNELS, samples) and samples >= sfreq / 4
        is_likely = samples >= MIN_SAMPLES_PER_CHANNEL * channels
        if is_possible and (is_stated or (is_conventional and is_likely and not channel_count)):
            orders.append(((is_stated, is_conventional), order))
    best = [order for rank, order in orders if rank == max(orders)[0]]
    if len(best) != 1:
        raise ValueError(
            f"{name}: {key} has the shape {shape}, so it is not clear which axis is time and which the "
            f"channels. Add their order to the path, as in {Path(name).name.partition('#')[0]}#{key}:"
            "channels-time-epochs."
        )
    return best[0]


def _format_label(value: Any) -> str:
    return value.strip() if isinstance(value, str) else f"{value:.15g}"

"""Find recordings that hold the same samples, whatever their format, unit, channel order or cropping.

One channel of each recording is reduced to landmarks: the steepest rises in their neighbourhoods. The
intervals between successive landmarks survive requantisation and do not depend on where a file starts, so
equal runs of intervals propose a pair and its lag. A pair is a copy if all its common channels then agree.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stsenet.data.signals.channels import Channel
from stsenet.data.signals.recording import BLOCK_VALUES, Recording

LANDMARK_RADIUS = 16  # samples
INTERVAL_COUNT = 10  # in a key, which then has about 45 bits of entropy
KEY_COUNT = 512  # kept for each recording
MAX_CANDIDATES = 8  # earlier recordings that a key is compared with
PREFIX_SAMPLES = 256
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Copy(NamedTuple):
    """What `second` stores at ``t`` seconds, not counting gaps, `first` stores at ``t + lag_s``."""

    first: Recording
    second: Recording
    lag_s: float


def find_copies(recordings: Sequence[Recording]) -> Iterator[Copy]:
    """Yield the pairs whose samples are the same wherever they overlap. It reads one channel of each."""
    if len(recordings) < 2:
        return
    occurrences: defaultdict[int, list[tuple[Recording, int]]] = defaultdict(list)
    for recording, names in zip(recordings, list_common_channels(recordings), strict=True):
        candidates: dict[Copy, None] = {}
        for key, position in _compute_keys(recording, names):
            for earlier, earlier_position in occurrences[key][-MAX_CANDIDATES:]:
                candidates[Copy(earlier, recording, (earlier_position - position) / earlier.sfreq)] = None
            occurrences[key].append((recording, position))
        yield from filter(_is_copy, candidates)


def list_common_channels(recordings: Sequence[Recording]) -> list[list[str]]:
    """Return each recording's channels, with those first that most of the recordings have."""
    counts = Counter(name for recording in recordings for name in recording.channels)
    return [sorted(recording.channels, key=lambda name: (-counts[name], name)) for recording in recordings]


def _compute_keys(recording: Recording, names: Sequence[str]) -> list[tuple[int, int]]:
    """Return (key, sample) pairs from the first of these channels that is not flat."""
    channels = recording.require_channels(names)
    # A recording that is too short or too regular for landmarks is recognised by its first samples.
    prefix = recording.load(channels, 0, min(PREFIX_SAMPLES, recording.sample_count))
    keys = [(int.from_bytes(hashlib.sha256(prefix.tobytes()).digest()[:8]), 0)]
    for channel in channels[:2]:
        if landmark_keys := _hash_landmarks(recording, channel):
            return keys + landmark_keys
    return keys


def _hash_landmarks(recording: Recording, channel: Channel) -> list[tuple[int, int]]:
    from scipy.ndimage import maximum_filter1d

    blocks = []
    for start in range(0, recording.sample_count - 1, BLOCK_VALUES):
        samples = recording.load([channel], start, min(start + BLOCK_VALUES, recording.sample_count))[0]
        slopes = np.diff(np.nan_to_num(samples, posinf=0, neginf=0))
        is_landmark = (slopes == maximum_filter1d(slopes, 2 * LANDMARK_RADIUS + 1)) & (slopes > 0)
        blocks.append(start + np.flatnonzero(is_landmark))
    landmarks = np.concatenate([np.empty(0, np.int64), *blocks])
    intervals = np.diff(landmarks).astype(np.uint64)
    keys = np.zeros(max(0, len(intervals) - INTERVAL_COUNT + 1), np.uint64)
    for offset in range(INTERVAL_COUNT):
        keys = (keys + intervals[offset : offset + len(keys)]) * HASH_MULTIPLIER
    selected = select_keys(keys, KEY_COUNT)
    return list(zip(keys[selected].tolist(), landmarks[selected].tolist(), strict=True))


def select_keys(keys: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` smallest keys, so that a copy keeps the same ones."""
    _, indices, counts = np.unique(keys, return_index=True, return_counts=True)
    return indices[counts == 1][:count]  # a repeated key comes from a periodic signal


def _is_copy(candidate: Copy) -> bool:
    first, second, lag_s = candidate
    lag = round(lag_s * first.sfreq)
    names = [name for name in first.channels if name in second.kept]
    start, stop = max(0, lag), min(first.segments[-1].stop, second.segments[-1].stop + lag)
    if not names or start >= stop:
        return False
    stop -= min(round(first.sfreq), (stop - start) // 4)  # an export may pad the last second
    size = PREFIX_SAMPLES  # most candidates differ at once
    while start < stop:
        end = min(start + size, stop)
        first_samples = first.load(first.require_channels(names), start, end)
        second_samples = second.load(second.require_channels(names), start - lag, end - lag)
        if not all(map(_is_same_signal, np.nan_to_num(first_samples), np.nan_to_num(second_samples))):
            return False
        start, size = end, max(size, BLOCK_VALUES // len(names))
    return True


def _is_same_signal(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two signals differ only by an offset, a metric prefix and their quantisation."""
    first_std, second_std = first.std(), second.std()
    if first_std and second_std:
        second = second * 1000.0 ** round(np.log10(first_std / second_std) / 3)
    steps = [np.diff(np.unique(signal)) for signal in (first, second)]
    resolution = sum(min(sizes.min(), first_std / 2) for sizes in steps if len(sizes))
    tolerance = 2 * resolution + 1e-3 * first_std + 2e-5 * np.abs(first).max()
    return bool(np.ptp(first - second) <= tolerance)

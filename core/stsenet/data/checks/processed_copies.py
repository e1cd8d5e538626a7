"""Find recordings of which one is the other after filtering, resampling, re-referencing or rescaling.

Each is reduced to one signal that survives all of these: the beta band of the difference of two channels, at
a common rate. The signs of that signal after each of its steepest zero crossings are a key, which does not
depend on where a file starts. Equal keys propose a pair and its lag, and the signals' coherence decides.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from stsenet.data.checks.copies import HASH_MULTIPLIER, Copy, list_common_channels, select_keys
from stsenet.data.signals.recording import BLOCK_VALUES, Recording
from stsenet.data.signals.resample import Resampler

SFREQ = 128
BAND_HZ = (13, 24)  # above alpha, whose narrow peak would make the signs predictable
CROSSING_RADIUS = 16  # samples
KEY_OFFSETS = np.cumsum(np.resize([5.3, 6.9, 4.1], 32))  # samples; irregular, so that no rhythm fits them
KEY_COUNT = 2048  # kept for each recording
LAG_STEP = 8  # samples; keys propose one lag if their lags round to the same multiple of this
COMPARED_S = (4, 30)  # the shortest overlap that is compared, and the longest part of it
MIN_COHERENCE = 0.8  # at three quarters of the band's frequencies, which a common tone cannot reach


def find_processed_copies(recordings: Sequence[Recording]) -> Iterator[Copy]:
    """Yield the pairs that hold the same activity where they overlap. It reads two channels of each."""
    if len(recordings) < 2:
        return
    channels = [names[:2] for names in list_common_channels(recordings)]
    keys, positions = zip(*map(_compute_keys, recordings, channels), strict=True)
    owners = np.repeat(np.arange(len(recordings)), list(map(len, keys)))
    all_keys, all_positions = np.concatenate(keys), np.concatenate(positions)
    order = np.argsort(all_keys, kind="stable")
    matches = np.flatnonzero(np.diff(all_keys[order]) == 0)
    key_counts: Counter[tuple[int, int, int]] = Counter()
    for earlier, later in zip(order[matches], order[matches + 1], strict=True):
        first, second = owners[earlier], owners[later]
        lag_s = float(all_positions[earlier] - all_positions[later]) / SFREQ
        proposal = first, second, round(lag_s * SFREQ / LAG_STEP)
        key_counts[proposal] += 1
        if key_counts[proposal] == 2:  # a single equal key occurs by chance
            candidate = Copy(recordings[first], recordings[second], lag_s)
            if _is_coherent(candidate, channels[first], channels[second], all_positions[earlier] / SFREQ):
                yield candidate


def _read_difference(recording: Recording, names: Sequence[str], start: int, stop: int) -> np.ndarray:
    """Return samples `start` to `stop`, at `SFREQ`, of the first named channel less any second."""
    resampler = Resampler.from_rates(recording.sfreq, SFREQ)
    first, last = np.clip(resampler.get_input_range(start, stop), 0, recording.sample_count).tolist()
    samples = recording.load(recording.require_channels(names), first, last)
    samples = np.nan_to_num(samples, posinf=0, neginf=0)
    return resampler.apply(samples[:1] - samples[1:].sum(axis=0), first, start, stop)[0]


def _count_samples(recording: Recording) -> int:
    return int(recording.sample_count / recording.sfreq * SFREQ)


def _compute_keys(recording: Recording, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys, and the position of each in samples at `SFREQ`."""
    from scipy.ndimage import maximum_filter1d
    from scipy.signal import butter, sosfiltfilt

    sections, sample_count = butter(4, BAND_HZ, "bandpass", fs=SFREQ, output="sos"), _count_samples(recording)
    block_size = round(BLOCK_VALUES / 2 * min(1, SFREQ / recording.sfreq))
    keys, positions = [np.empty(0, np.uint64)], [np.empty(0)]
    for start in range(0, sample_count - COMPARED_S[0] * SFREQ, block_size):
        difference = _read_difference(recording, names, start, min(start + block_size, sample_count))
        signal = sosfiltfilt(sections, difference)
        slopes = np.where((signal[:-1] < 0) & (signal[1:] >= 0), np.diff(signal), 0)
        is_steepest = (slopes > 0) & (slopes == maximum_filter1d(slopes, 2 * CROSSING_RADIUS + 1))
        indices = np.flatnonzero(is_steepest[: -int(KEY_OFFSETS[-1])])
        crossings = indices - signal[indices] / slopes[indices]
        signs = np.interp(crossings[:, None] + KEY_OFFSETS, np.arange(len(signal)), signal) > 0
        keys.append(np.packbits(signs, axis=1).view(np.uint32)[:, 0].astype(np.uint64) * HASH_MULTIPLIER)
        positions.append(start + crossings)
    selected = select_keys(all_keys := np.concatenate(keys), KEY_COUNT)
    return all_keys[selected], np.concatenate(positions)[selected]


def _is_coherent(candidate: Copy, names: Sequence[str], other_names: Sequence[str], time_s: float) -> bool:
    """Compare the pair around `time_s` of the first."""
    from scipy.signal import coherence

    first, second, lag_s = candidate
    lag, reach = round(lag_s * SFREQ), COMPARED_S[1] * SFREQ // 2
    start = max(0, lag, round(time_s * SFREQ) - reach)
    stop = min(_count_samples(first), _count_samples(second) + lag, round(time_s * SFREQ) + reach)
    if stop - start < COMPARED_S[0] * SFREQ:
        return False
    first_samples = _read_difference(first, names, start, stop)
    second_samples = _read_difference(second, other_names, start - lag, stop - lag)
    with np.errstate(invalid="ignore"):  # a flat signal has no coherence
        hz, values = coherence(first_samples, second_samples, SFREQ, nperseg=SFREQ)
    return bool(np.quantile(values[(BAND_HZ[0] <= hz) & (hz <= BAND_HZ[1])], 0.25) > MIN_COHERENCE)

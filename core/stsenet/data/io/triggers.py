"""Events on a stimulus channel."""

from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from stsenet.data.signals.recording import BLOCK_VALUES, Annotation, Recording
from stsenet.data.signals.selection import is_trigger_signal

_COMPOSITE_LABELS = ("STI 014", "STI014", "STI101")  # the sum of the other stimulus channels
_STATUS_CODE_MASK = 0xFFFF  # BioSemi's higher bits describe the amplifier


class Triggers(NamedTuple):
    """Steps up, which are events as in ``mne.find_events``, and steps down to another code, which are not."""

    events: list[Annotation]
    falling_steps: list[Annotation]


def read_triggers(recording: Recording) -> Triggers:
    """Read the stimulus channels. An event's text is its code, after "label/" if there are several."""
    signals = recording.contents.signals
    rows = [row for row, signal in enumerate(signals) if is_trigger_signal(signal) and not signal.bad_reason]
    rows = [row for row in rows if signals[row].label in _COMPOSITE_LABELS][:1] or rows
    steps = {row: found for row in rows if (found := _find_steps(recording, row))}
    triggers = Triggers([], [])
    for row, found in steps.items():
        prefix = f"{signals[row].label}/" if len(steps) > 1 else ""
        for index, previous, code in found:
            onset = recording.contents.get_elapsed_time(index / signals[row].sfreq)
            target = triggers.events if code > previous else triggers.falling_steps
            target.append(Annotation(onset, 0.0, f"{prefix}{code}"))
    return triggers


def _find_steps(recording: Recording, row: int) -> list[tuple[int, int, int]]:
    """Return the sample, the previous code and the new code of each change to a code other than 0."""
    signal = recording.contents.signals[row]
    sample_count = round(recording.contents.duration_s * signal.sfreq)
    starts: list[int] = []  # of each run of one code
    codes: list[int] = []
    for start in range(0, sample_count, BLOCK_VALUES):
        values = recording.contents.load([row], start, min(start + BLOCK_VALUES, sample_count))[0]
        block = np.rint(np.nan_to_num(values)).astype(np.int64)
        block = block & _STATUS_CODE_MASK if signal.label.lower() == "status" else np.abs(block)
        changes = np.flatnonzero(np.diff(block, prepend=codes[-1] if codes else -1))
        starts += (start + changes).tolist()
        codes += block[changes].tolist()
    is_transition = _find_transitions(codes, np.diff([*starts, sample_count]))
    steps = pairwise(compress(zip(starts, codes, strict=True), ~is_transition))
    return [(index, previous, code) for (_, previous), (index, code) in steps if code not in (0, previous)]


def _find_transitions(codes: list[int], lengths: np.ndarray) -> np.ndarray:
    """Return which runs last one sample and have only bits of the steady codes before and after them."""
    values = np.array(codes)
    is_steady = (lengths > 1) | (values == 0)
    steady, following = np.r_[0, values[is_steady], 0], np.cumsum(is_steady) + 1
    return ~is_steady & (values & ~(steady[following - 1] | steady[following]) == 0)

"""The constant samples with which recorders and exporters fill a file up, often without an annotation."""

import math

import numpy as np

from stsenet.data.signals.creation import exclude_marked_spans
from stsenet.data.signals.quality import MIN_FLAT_S, MIN_RUN_SAMPLES
from stsenet.data.signals.recording import BLOCK_VALUES, Annotation, Recording

PADDING_TEXT = "BAD (constant padding)"


def exclude_padding(recording: Recording) -> Recording:
    """Mark the end of a continuous recording as a bad span, if all channels are constant there.

    A recording that also begins with constant samples, as a simulation without noise does, is left as it is.
    """
    channels, segment = list(recording.kept.values()), recording.segments[-1]
    size = max(MIN_RUN_SAMPLES, math.ceil(MIN_FLAT_S * recording.sfreq))
    if recording.contents.epoch_tmin_s is not None or segment.stop - segment.start < 2 * size:
        return recording
    first, last = (recording.load(channels, start, start + size) for start in (0, segment.stop - size))
    if (last != last[:, -1:]).any() or (first == first[:, :1]).all():
        return recording
    block_size, padding_start = BLOCK_VALUES // len(channels), segment.start
    for stop in range(segment.stop, segment.start, -block_size):
        start = max(segment.start, stop - block_size)
        differs = (recording.load(channels, start, stop) != last[:, -1:]).any(axis=0)
        if differs.any():
            padding_start = stop - int(np.argmax(differs[::-1]))
            break
    duration_s = (segment.stop - padding_start) / recording.sfreq
    padding = Annotation(recording.get_end_time(segment) - duration_s, duration_s, PADDING_TEXT)
    return exclude_marked_spans(recording, [padding])

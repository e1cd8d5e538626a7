"""The interface of the plugin kind `reader`: a file to what the file states.

A reader only reports. Which signals and samples are used is decided afterwards, by one rule for all formats.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

Loader = Callable[[Sequence[int], int, int], np.ndarray]
"""(signal indices, start sample, stop sample) -> (signals, stop - start), in the signals' own units."""


class Signal(NamedTuple):
    """One signal as its source declares it. An attribute that the source does not state stays empty.

    Attributes
    ----------
    label : str
        The name, as it is written in the source.
    unit : str
        The unit of the loaded values, such as ``"uV"``.
    sfreq : float
        The sampling rate, in Hz.
    channel_type : str
        MNE's name of the type: ``"eeg"``, ``"seeg"``, ``"ecog"``, ``"dbs"``, ``"stim"``, ``"ecg"`` and so on.
    bad_reason : str
        Why the signal cannot be used, such as ``"marked as bad"``.
    reference : str
        The reference electrode, if it is stated outside the label.
    """

    label: str
    unit: str
    sfreq: float
    channel_type: str = ""
    bad_reason: str = ""
    reference: str = ""


class Annotation(NamedTuple):
    """A text on a span of time. `onset` is in seconds from the first sample, and includes earlier gaps."""

    onset: float
    duration: float
    text: str


class Gap(NamedTuple):
    """A discontinuity after `position_s` seconds of stored samples. An unknown `duration_s` is 0."""

    position_s: float
    duration_s: float = 0.0


@dataclass(frozen=True, eq=False)
class Contents:
    """What a source states.

    Attributes
    ----------
    signals : sequence of Signal
        All its signals, EEG or not.
    duration_s : float
        Seconds of stored samples, without gaps: a signal has ``duration_s * sfreq`` samples.
    load : callable
        ``load(indices, start, stop)`` returns these stored samples of the signals at `indices`, which share
        one rate, as (len(indices), stop - start). It is called many times, for a block at a time.
    annotations : sequence of Annotation
        All its annotations, including those that mark bad spans or joins.
    gaps : sequence of Gap
        Where the stored samples are not contiguous in time.
    start : datetime or None
        The time of the first sample.
    epoch_tmin_s : float or None
        For epochs that are stored end to end, the time of an epoch's first sample relative to its event.
    positional : bool
        Whether the source is a bare array. Its signals are then also called ``CH1``, ``CH2`` and so on, and
        a unit that it does not state is inferred from the amplitude.
    cropped_s : float
        Seconds from the start of the acquisition to the first sample, if the source states them.
    """

    signals: Sequence[Signal]
    duration_s: float
    load: Loader
    annotations: Sequence[Annotation] = ()
    gaps: Sequence[Gap] = ()
    start: datetime | None = None
    epoch_tmin_s: float | None = None
    positional: bool = False
    cropped_s: float = 0.0

    def get_elapsed_time(self, position_s: float) -> float:
        """Convert seconds of stored samples to seconds from the first sample, which include the gaps."""
        return position_s + sum(gap.duration_s for gap in self.gaps if gap.position_s <= position_s + 1e-6)


class Reader:
    """A file format. It is constructed without arguments, and takes precedence over the built-in formats.

    Attributes
    ----------
    suffixes : tuple of str
        How the names of its files end, such as ``(".xdf",)``. Letter case is ignored.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()

    def can_read(self, path: Path) -> bool:
        """Return whether `path` is in this format. Override it if other formats use the same suffix."""
        return path.name.lower().endswith(tuple(suffix.lower() for suffix in self.suffixes))

    def read(self, path: Path) -> Contents:
        """Read the header and the annotations of `path`. Raise ``ValueError`` if the file is invalid."""
        raise NotImplementedError

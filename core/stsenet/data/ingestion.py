"""The one way from recordings to the window table, for every task and for `predict`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.listing import GROUP_COLUMNS, MAX_LISTED_NAMES, ROUNDING_S, Entry, ExclusionLog
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.plan import DatasetPlan
from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import Objective

BAD_SIGNAL = "windows with bad signal"
JOIN_S = 0.5


@dataclass(frozen=True, eq=False)
class Cohort:
    """Recordings that share a montage and a set of folds. Each cohort becomes one dataset.

    Attributes
    ----------
    name : str
        Empty if it is the whole study. A named one that cannot work is left out, and the others go on.
    entries : sequence of Entry
    windowing : Windowing
        The channels, rate and window length, without preprocessing.
    log : ExclusionLog
        What is left out of it. Each later step adds to it.
    offsets : mapping of Recording to float
        Where each recording starts on its subject's clock, in seconds, if that is known.
    attributes : mapping
        What the labeler knows of it as a whole, as JSON data.
    """

    name: str
    entries: Sequence[Entry]
    windowing: Windowing
    log: ExclusionLog = field(default_factory=ExclusionLog)
    offsets: Mapping[Recording, float] = field(default_factory=dict)
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def recordings(self) -> list[Recording]:
        return list(dict.fromkeys(entry.recording for entry in self.entries))


@dataclass(frozen=True)
class Labeler(ABC):
    """Finds a task's recordings, and gives their windows targets. The fields are the task's."""

    settings: Any
    objective: type[Objective]

    @abstractmethod
    def read_cohorts(self, path: Path, log: ExclusionLog) -> list[Cohort]:
        """Read the headers and annotations at `path`. `log` receives the cohorts that cannot be read."""

    @abstractmethod
    def assign_targets(self, table: pd.DataFrame, cohort: Cohort) -> tuple[Objective, np.ndarray]:
        """Return the objective, and a target for each row of `table`. A negative class index is no class."""

    @abstractmethod
    def describe(self, outcomes: Sequence["Outcome"], log: ExclusionLog) -> dict[str, Any]:
        """Return what `stsenet inspect` shows, as JSON data."""


@dataclass(eq=False)
class Outcome:
    """What a study would make of a cohort: its window table and folds, or why it would refuse it."""

    cohort: Cohort
    table: pd.DataFrame
    fold_count: int = 0
    problem: str | None = None


def tabulate_windows(cohort: Cohort) -> pd.DataFrame:
    """Return a row for each window, from the headers alone. ``entry`` indexes the cohort's entries."""
    listings = [entry.listing for entry in cohort.entries]
    onsets = [cohort.windowing.compute_onsets(entry.recording, entry.span) for entry in cohort.entries]
    rows = pd.DataFrame([dict(listing.columns) for listing in listings], range(len(listings))).fillna("")
    rows = rows.assign(
        dataset=cohort.name,
        **{name: [getattr(listing, name) for listing in listings] for name in ("subject", *GROUP_COLUMNS)},
        path=[listing.recording.name for listing in listings],
        recording=pd.factorize(np.array([Path(item.recording.name).resolve() for item in listings]))[0],
        entry=rows.index,
        time=[cohort.offsets.get(listing.recording, np.nan) for listing in listings],
    )
    table = rows.loc[rows.index.repeat(list(map(len, onsets)))].reset_index(drop=True)
    table["onset"] = np.concatenate(onsets)
    table["time"] += table.onset
    table["context_time"] = np.concatenate(
        [separate_joins(item.recording, times) for item, times in zip(listings, onsets, strict=True)]
    )
    return table


def separate_joins(recording: Recording, onsets: np.ndarray) -> np.ndarray:
    """Delay `onsets` by `JOIN_S` at each join or epoch's edge before them, so that a context sees a gap."""
    return onsets + JOIN_S * _find_joins(recording).searchsorted(onsets + 0.5 / recording.sfreq)


@lru_cache(maxsize=1)
def _find_joins(recording: Recording) -> np.ndarray:
    pairs = pairwise(recording.segments)
    return np.array(
        [later.onset for earlier, later in pairs if later.onset < recording.get_end_time(earlier) + JOIN_S]
    )


def plan_dataset(cohort: Cohort, labeler: Labeler, filtered: Windowing) -> DatasetPlan:
    """Tabulate a cohort's windows, leave out those with bad signal, and give the others their targets.

    `filtered` is the windowing with the longest filters, which must not read bad signal either.
    """
    table = tabulate_windows(cohort)
    _report_unused(cohort, set(table.entry))
    sources = [(entry.recording, entry.span) for entry in cohort.entries]
    deviations = [
        (recording, filtered.measure_deviations(recording, [span for _, span in group]))
        for recording, group in groupby(sources, key=lambda source: source[0])
    ]
    windowing = cohort.windowing.fit_quality(np.concatenate([values for _, values in deviations]))
    is_usable = np.concatenate(
        [_report_bad_signal(recording, values, windowing, cohort.log) for recording, values in deviations]
    )
    usable = table[is_usable].reset_index(drop=True)
    for subject in sorted({entry.listing.subject for entry in cohort.entries} - set(usable.subject)):
        cohort.log.add(f"subject {subject}", "no span has a usable window")
    objective, targets = labeler.assign_targets(usable, cohort)
    usable = usable.assign(target=targets, stratum=objective.stratify(targets))
    return DatasetPlan(cohort.name, windowing, sources, is_usable, usable, objective, cohort.attributes)


def find_offsets(recordings: Sequence[Recording]) -> dict[Recording, float]:
    """Put one subject's recordings on a clock. There is none if a start is unknown, or if two overlap."""
    starts = {recording: recording.start for recording in recordings if recording.start}
    if len(starts) < len(recordings):
        return dict.fromkeys(recordings, 0.0) if len(recordings) == 1 else {}
    offsets = {
        recording: (start - min(starts.values())).total_seconds() for recording, start in starts.items()
    }
    pairs = pairwise(sorted(offsets, key=offsets.__getitem__))
    has_overlap = any(
        offsets[second] < offsets[first] + first.duration - ROUNDING_S for first, second in pairs
    )
    return {} if has_overlap else offsets


def _report_unused(cohort: Cohort, used_entries: set[int]) -> None:
    """Log the entries, channels and marked spans that give no window. Refuse a table row without one."""
    window_s, log, recordings = cohort.windowing.window_s, cohort.log, cohort.recordings
    for entry in (entry for index, entry in enumerate(cohort.entries) if index not in used_entries):
        listing, (start, end) = entry.listing, entry.bounds
        if listing.is_required and listing.label and entry.span == listing.span:
            raise ValueError(
                f"{entry.recording.name} is shorter than a window of {window_s:g} s: {entry.label!r} runs "
                f"from {start:g} to {end:g} s{', with gaps' * (len(entry.recording.segments) > 1)}. Lower "
                "window_s, or leave it out."
            )
        item = f"a span of {entry.label!r}" if entry.label else "a recording"
        log.add(item, f"it has no {window_s:g} s without a gap or a bad span", entry.recording)
    for recording in recordings:
        names = {channel.label: name for name, channel in recording.kept.items()}
        for label, reason in recording.list_unused_channels(cohort.windowing.channels).items():
            lacking = [
                Path(item.name).name
                for item in recordings
                if label in names and names[label] not in item.kept
            ]
            is_rare = 0 < len(lacking) <= MAX_LISTED_NAMES
            log.add(
                f"channel {label}", f"absent or bad in {', '.join(lacking)}" if is_rare else reason, recording
            )
        for bad_span in recording.bad_spans:
            log.add(f"span {bad_span.text!r}", "marked as bad", recording)


def _report_bad_signal(
    recording: Recording, deviations: np.ndarray, windowing: Windowing, log: ExclusionLog
) -> np.ndarray:
    """Log the windows with a bad channel, and return a mask of the others."""
    is_bad = windowing.find_bad_channels(deviations)
    is_usable = is_bad.sum(axis=1) == 0
    for mask, count in zip(*np.unique(is_bad[~is_usable], axis=0, return_counts=True), strict=True):
        names = np.array(windowing.channels)[mask]
        channels = ", ".join(names) if len(names) <= MAX_LISTED_NAMES else "many channels"
        log.add(BAD_SIGNAL, f"flat, saturated or dead in {channels}", recording, int(count))
    return is_usable

"""What a recordings table and a BIDS root have in common: recordings with their subjects and labels."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from stsenet.data.io.tabular import fold_column
from stsenet.data.signals.recording import Annotation, Exclusion, Recording, Span
from stsenet.errors import suggest_choice

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
GROUP_COLUMNS = ("session", "split", "fold")
MAX_LISTED_NAMES = 3
MAX_LOGGED_REASONS = 4
ROUNDING_S = 1.0  # headers give starts in whole seconds, so files may seem to overlap by this much
TIME_TOLERANCE_S = 0.01  # times in tables and annotations are rounded


class Listing(NamedTuple):
    """A row of a table, or a run of a BIDS dataset.

    Attributes
    ----------
    location : str
        Where it is listed, for messages: ``"line 3"``, or a file's name.
    recording : Recording
    subject, session, split, fold : str
        Empty if absent.
    label : str
        Empty if annotations give the labels.
    span : (float, float) or None
        The part of the recording, or None for all of it.
    annotations : sequence of Annotation or None
        Annotations that replace the recording's own.
    has_annotation_file : bool
        Whether they come from the table's column ``annotations``.
    is_required : bool
        Whether the user listed it, so that it is an error for it to give no window.
    columns : mapping
        Its cells in the other columns of the table, or of `participants.tsv`.
    """

    location: str
    recording: Recording
    subject: str
    label: str
    span: Span | None = None
    session: str = ""
    split: str = ""
    fold: str = ""
    annotations: Sequence[Annotation] | None = None
    has_annotation_file: bool = False
    is_required: bool = True
    columns: Mapping[str, str] = MappingProxyType({})


class Entry(NamedTuple):
    """A span of a listed recording that is cut into windows.

    Attributes
    ----------
    listing : Listing
    label : str
        The class or, for regression, a number as Python writes it. Empty if time decides the targets.
    span : (float, float) or None
        Start and end in seconds, or None for the whole recording.
    is_event : bool
        Whether it is the single window of an event, which may overlap others.
    """

    listing: Listing
    label: str = ""
    span: Span | None = None
    is_event: bool = False

    @property
    def recording(self) -> Recording:
        return self.listing.recording

    @property
    def bounds(self) -> Span:
        """The start and the end, in seconds."""
        return self.span or (0.0, self.recording.duration)


class ExclusionLog:
    """Collects what is left out. The same thing with the same reason is one item, over all recordings."""

    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(self, item: str, reason: str, recording: Recording | None = None, count: int = 1) -> None:
        """Record `count` occurrences in `recording`, or something that belongs to no recording."""
        counts = self._counts[item, reason]
        if recording:
            counts[recording.name] += count

    def collect(self, names: Iterable[str], function: Callable[[str], Result]) -> dict[str, Result]:
        """Apply `function` to each name. One that it refuses is left out, unless all are."""
        results, errors = {}, []
        for name in names:
            try:
                results[name] = function(name)
            except ValueError as error:
                self.add(name, str(error))
                errors.append(str(error))
        if errors and not results:
            raise ValueError("\n".join(errors))
        return results

    def list_exclusions(self, prefix: str = "") -> list[Exclusion]:
        """Return (item, reason) pairs. Each reason ends with how often and where it applies."""
        return [
            Exclusion(f"{prefix}: {item}" if prefix else item, reason + _describe_counts(counts))
            for (item, reason), counts in self._counts.items()
        ]

    def describe_exclusions(self) -> list[dict[str, str]]:
        """Return the exclusions as JSON data."""
        return [{"what": item, "why": reason} for item, reason in self.list_exclusions()]


def find_label_column(source: Path, columns: Collection[str], name: str | None, is_required: bool) -> str:
    """Return the one of `columns` that `label_column` names, or an empty string."""
    column = next((column for column in columns if name and fold_column(column) == fold_column(name)), "")
    if name and is_required and not column:
        raise ValueError(
            f"label_column is {name!r}, and {source} has no such column. {suggest_choice(name, columns)}"
        )
    return column


def group_exclusions(exclusions: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """Return the items that are left out by their reason, each with how often and where it applies."""
    groups = defaultdict(list)
    for item, text in exclusions:
        reason, *location = re.split(r"; (?=(?:\d+ )?in )", text, maxsplit=1)
        groups[reason].append(f"{item} ({location[0]})" if location else item)
    return groups


def log_exclusions(exclusions: Sequence[Exclusion]) -> None:
    """Log a line for each of the first reasons, and count the rest."""
    groups = group_exclusions(exclusions)
    for reason, (first, *others) in list(groups.items())[:MAX_LOGGED_REASONS]:
        logger.info("Left out: %s%s: %s", first, f" and {len(others)} more" if others else "", reason)
    if len(groups) > MAX_LOGGED_REASONS:
        logger.info(
            "`stsenet inspect` lists exclusions for %d more reasons.", len(groups) - MAX_LOGGED_REASONS
        )


def _describe_counts(counts: Counter[str]) -> str:
    if not counts:
        return ""
    names = ", ".join(Path(name).name for name in counts)
    where = names if len(counts) <= MAX_LISTED_NAMES else f"{len(counts)} recordings"
    return f"; {counts.total()} in {where}" if counts.total() > len(counts) else f"; in {where}"

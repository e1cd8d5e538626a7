"""What a recordings table and a BIDS root have in common: recordings with their subjects and labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stsenet.data.signals.recording import Annotation, Exclusion, Recording, Span

GROUP_COLUMNS = ("session", "split", "fold")
MAX_LISTED_NAMES = 3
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


class ExclusionLog:
    """Collects what is left out. The same thing with the same reason is one item, over all recordings."""

    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(self, what: str, why: str, recording: Recording | None = None, count: int = 1) -> None:
        """Record `count` occurrences in `recording`, or something that belongs to no recording."""
        counts = self._counts[what, why]
        if recording:
            counts[recording.name] += count

    def list_exclusions(self) -> list[Exclusion]:
        """Return (what, why) pairs. Each reason ends with how often and where it applies."""
        return [
            Exclusion(what, why + _describe_counts(counts)) for (what, why), counts in self._counts.items()
        ]


def _describe_counts(counts: Counter[str]) -> str:
    if not counts:
        return ""
    names = ", ".join(Path(name).name for name in counts)
    where = names if len(counts) <= MAX_LISTED_NAMES else f"{len(counts)} recordings"
    return f"; {counts.total()} in {where}" if counts.total() > len(counts) else f"; in {where}"

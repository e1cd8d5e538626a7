"""Tables of events: a BIDS ``events.tsv``, or a hypnogram in the same layout."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from stsenet.data.io.tabular import ISO_TIME, fold_column, is_missing, parse_number, read_rows
from stsenet.interfaces.reader import Annotation, Contents

# The columns that may say what an event is, by priority. SzCORE uses eventType.
TEXT_COLUMNS = ("trialtype", "eventtype", "value")

EventColumns = Mapping[str, Sequence[Annotation]]


def read_event_columns(path: Path, origin: datetime | None = None) -> dict[str, list[Annotation]]:
    """Return each column's cells as annotations, by `fold_column` of its name.

    Missing cells are skipped, but the column ``onset`` has every row. A missing onset is NaN, and a missing
    duration 0. With `origin`, every row needs an onset, which may be a date and time, as MNE writes them.
    """
    columns = defaultdict(list)
    for line, row in read_rows(path, ["onset", "duration"]):
        try:
            onset = _parse_onset(row["onset"], origin)
            if (duration := parse_number(row["duration"], "duration") or 0.0) < 0:
                raise ValueError(f"the duration is {row['duration']!r}. Write 0 or more.")
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: write onset and duration as seconds: {error}") from error
        for column, cell in row.items():
            if column == "onset" or not is_missing(cell):
                columns[fold_column(column)].append(Annotation(onset, duration, cell))
    return dict(columns)


def select_event_texts(columns: EventColumns, names: Sequence[str] = TEXT_COLUMNS) -> list[Annotation]:
    """Return the events with a known onset, from the first of the named columns that has any text."""
    events = next((columns[name] for name in names if name in columns), ())
    return [event for event in events if not math.isnan(event.onset)]


def list_events(columns: EventColumns, names: Sequence[str] = TEXT_COLUMNS) -> list[Annotation]:
    """Return `select_event_texts`, and the rows without a text as "n/a", so that a study reports them."""
    events = select_event_texts(columns, names)
    spans = {event[:2] for event in events}
    rows = select_event_texts(columns, ["onset"])
    return events and events + [row._replace(text="n/a") for row in rows if row[:2] not in spans]


def add_gaps_to_onsets(events: Sequence[Annotation], contents: Contents) -> list[Annotation]:
    """Convert onsets in seconds of stored samples to seconds from the first sample."""
    return [event._replace(onset=contents.get_elapsed_time(event.onset)) for event in events]


def _parse_onset(cell: str, origin: datetime | None) -> float:
    if origin and is_missing(cell):
        raise ValueError(f"the onset is {cell or 'empty'}. Fill it in, or remove the row.")
    if origin is None or not ISO_TIME.match(cell):
        return math.nan if (onset := parse_number(cell, "onset")) is None else onset
    time = datetime.fromisoformat(cell).replace(tzinfo=None)
    # MNE counts from 1970 where a recording has no date.
    return (time - (datetime(1970, 1, 1) if time.year == 1970 != origin.year else origin)).total_seconds()

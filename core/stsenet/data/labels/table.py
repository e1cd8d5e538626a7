"""The recordings table: which file, or part of one, is of which subject and class."""

import difflib
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from stsenet.data.io.annotation_files import read_annotation_file
from stsenet.data.io.readers import open_recording
from stsenet.data.io.tabular import get_stated_cell, is_missing, parse_number, read_rows
from stsenet.data.listing import GROUP_COLUMNS, TIME_TOLERANCE_S, ExclusionLog, Listing, find_label_column
from stsenet.data.signals.creation import exclude_marked_spans, is_exclusion_marker
from stsenet.data.signals.padding import exclude_padding
from stsenet.data.signals.recording import Annotation, Recording, Span

REQUIRED_COLUMNS = ("path", "subject")
_KNOWN_COLUMNS = (*REQUIRED_COLUMNS, "onset", "duration", "sfreq", *GROUP_COLUMNS, "annotations")
# These are matched against a column's name in lower case, with its letters only.
_TIME_COLUMN = re.compile(
    r"(t|time|segment|seg|trial|event|epoch|window|crop|span|label|stim|block|task|clip|interval|seizure)?"
    r"(start|begin|onset|end|stop|offset|finish|from|to|until|dur|duration|length)"
    r"(time|at)?(in)?(s|secs?|seconds|ms|mins?|minutes|samples?|idx|index)?|t(min|max)s?"
    r"|(time)?span|timerange|(first|last)sample"
)
_CLASS_COLUMN = re.compile(r"(class(es)?|target|y|(ground)?truth)(name|label|id)?")
_LIKELY_CLASS_COLUMN = re.compile(
    r"(condition|diagnosis|dx|group|cohort|category|state|status|stage|outcome|type|task|activity|emotion"
    r"|hypnogram|annotation|event)(s|name|label|file|path)?|\w+(label|class)"
)

_Source = tuple[Recording, list[Annotation] | None]  # with the annotations that replace its own


def read_table(
    path: Path,
    log: ExclusionLog,
    unit: str | None,
    label_column: str | None,
    has_events: bool,
    channels: Sequence[str] = (),
    needs_labels: bool = True,
) -> list[Listing]:
    """Open the recordings that a table lists. The parameters are those of `read_listings`."""
    rows = read_rows(path, REQUIRED_COLUMNS)
    if not rows:
        raise ValueError(f"{path} lists no recordings.")
    columns = list(rows[0][1])
    column = find_label_column(path, columns, label_column, needs_labels) or "label"
    has_labels = has_events or any(row.get(key) for _, row in rows for key in (column, "annotations"))
    _check_columns(path, columns, column, is_chosen=label_column is not None, has_labels=has_labels)
    if has_events and not label_column and any(get_stated_cell(row, "label") for _, row in rows):
        raise ValueError(
            f"Both `events` and the column 'label' of {path} give classes. Remove the column, or set "
            "`data.label_column: label` so that the events only place the windows."
        )
    sources: dict[tuple[Path, float | None, str], _Source] = {}

    @cache
    def open_once(file: Path, sfreq: float | None, annotation_cell: str) -> _Source:
        if (key := (file.resolve(), sfreq, annotation_cell)) not in sources:
            annotation_path = _resolve_cell(path, annotation_cell) if annotation_cell else None
            sources[key] = _apply_annotation_file(
                open_recording(file, sfreq=sfreq, unit=unit, channels=channels), annotation_path
            )
        return sources[key]

    listings = []
    for line, row in rows:
        label = row.get(column, "")
        if is_missing(label) and (label or label_column) and needs_labels:
            log.add(f"{row['path']} (line {line})", f"its {column} is {label or 'empty'}, a missing value")
            continue
        try:
            listings.append(_parse_row(path, f"line {line}", row, get_stated_cell(row, column), open_once))
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: {error}") from error
    return listings


def _check_columns(
    path: Path, columns: Sequence[str], label: str, *, is_chosen: bool, has_labels: bool
) -> None:
    """Refuse a column that is meant to be used, and would be ignored under its name.

    Without `has_labels`, the recordings' own annotations would give the classes.
    """
    unknown = [column for column in columns if column not in (*_KNOWN_COLUMNS, label)]
    for known in ("onset", "duration", "sfreq", *(() if is_chosen else ("label",))):
        similar = [column for column in unknown if column.startswith(known)]
        # A typo keeps the first letter, unlike "education" beside "duration" or "consent" beside "onset".
        candidates = [column for column in unknown if column.startswith(known[0])]
        similar = similar or difflib.get_close_matches(known, candidates, cutoff=0.8)
        if similar and known not in columns:
            units = (
                " The columns onset and duration are in seconds." if known in ("onset", "duration") else ""
            )
            raise ValueError(
                f"{path} has a column {similar[0]!r}. Call it {known!r}, or something unlike that.{units}"
            )
    for column in unknown:
        letters = re.sub("[^a-z]", "", column)
        if _TIME_COLUMN.fullmatch(letters) or column in ("t0", "t1") or _has_span_pair(column, unknown):
            raise ValueError(
                f"{path} has a column {column!r}, which would be ignored. Give a part of a recording as the "
                "columns 'onset' and 'duration', in seconds, and remove or rename this one."
            )
        is_class = _CLASS_COLUMN.fullmatch(letters) and not is_chosen
        if is_class or (not has_labels and _LIKELY_CLASS_COLUMN.fullmatch(letters)):
            raise ValueError(
                f"{path} has a column {column!r}, which would be ignored. If it holds the classes, call it "
                f"'label' or set `data.label_column: {column}`. If it names annotation files, call it "
                "'annotations'. Otherwise remove or rename it."
            )


def _has_span_pair(column: str, columns: Sequence[str]) -> bool:
    """Return whether `column` begins a pair such as rec_start and rec_end, but not a pair of dates."""
    ends = {re.sub("start|begin", word, column) for word in ("end", "stop")} - {column}
    return not ends.isdisjoint(columns) and not re.search("date|day|year", column)


def _parse_row(
    path: Path,
    location: str,
    row: dict[str, str],
    label: str,
    open_source: Callable[[Path, float | None, str], _Source],
) -> Listing:
    for column in REQUIRED_COLUMNS:
        if is_missing(row[column]) and row[column] != "NA":  # which may be initials
            raise ValueError(f"the {column} is {row[column] or 'empty'}. Fill it in on every row.")
    file = get_stated_cell(row, "annotations")
    recording, annotations = open_source(
        _resolve_cell(path, row["path"]), _parse_quantity(row, "sfreq"), file
    )
    session, split, fold = (get_stated_cell(row, column) for column in GROUP_COLUMNS)
    span = _parse_span(row, recording)
    listing = Listing(location, recording, row["subject"], label, span, session, split, fold, annotations)
    columns = {name: cell for name, cell in row.items() if name and name not in _KNOWN_COLUMNS}
    return listing._replace(has_annotation_file=bool(file), columns=columns)


def _apply_annotation_file(recording: Recording, path: Path | None) -> _Source:
    """The bad spans and joins of the file apply beside the recording's own, and are no classes."""
    if path is None:
        return exclude_padding(recording), None
    annotations = read_annotation_file(path, recording)
    markers = [annotation for annotation in annotations if is_exclusion_marker(annotation.text)]
    events = [annotation for annotation in annotations if not is_exclusion_marker(annotation.text)]
    return exclude_padding(exclude_marked_spans(recording, markers)), events


def _resolve_cell(table_path: Path, cell: str) -> Path:
    return table_path.parent / Path(cell.replace("\\", "/")).expanduser()


def _parse_quantity(row: dict[str, str], column: str) -> float | None:
    number = parse_number(row.get(column, ""), column)
    if number is not None and number < 0:
        raise ValueError(f"the {column} is {row[column]!r}. Write 0 or more, in seconds or Hz.")
    return number


def _parse_span(row: dict[str, str], recording: Recording) -> Span | None:
    onset, duration = _parse_quantity(row, "onset"), _parse_quantity(row, "duration")
    if onset is None and duration is None:
        return None
    for column, value in (("onset", onset), ("duration", duration)):
        if value is None and row.get(column):
            raise ValueError(
                f"the {column} is {row[column]!r}, so the span is unknown. Give it, or leave the cell empty "
                f"for the recording's {'start' if column == 'onset' else 'end'}."
            )
    start = onset or 0.0
    end = recording.duration if duration is None else start + duration
    if not start < end <= recording.duration + TIME_TOLERANCE_S:
        raise ValueError(
            f"{start:g} to {end:g} s is not a span of {recording.name}, which lasts "
            f"{recording.duration:g} s. Give onset and duration in seconds from its start."
        )
    return start, end

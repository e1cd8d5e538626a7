"""A BIDS root as the recordings of a classification or regression study."""

from collections.abc import Iterator
from pathlib import Path

from stsenet.data.io.bids.layout import list_runs, list_subjects, parse_entities
from stsenet.data.io.bids.sidecars import FILE_COLUMN
from stsenet.data.io.event_tables import TEXT_COLUMNS, select_event_texts
from stsenet.data.io.readers import open_recording
from stsenet.data.io.tabular import fold_column, get_stated_cell, is_missing, read_rows
from stsenet.data.listing import GROUP_COLUMNS, ExclusionLog, Listing, find_label_column
from stsenet.data.signals.creation import is_exclusion_marker
from stsenet.data.signals.padding import exclude_padding
from stsenet.data.signals.recording import Recording

_ENTITY_COLUMNS = {"task": "task", "ses": "session", "acq": "acquisition", "run": "run"}

Cells = dict[str, str]


def read_bids_root(
    root: Path, log: ExclusionLog, unit: str | None, label_column: str | None, needs_labels: bool
) -> list[Listing]:
    """Open every EEG and iEEG run.

    `label_column` is a column of ``participants.tsv``, ``sessions.tsv``, ``scans.tsv`` or ``events.tsv``, or
    ``"task"``. Without it, the labels are the events' names.
    """
    runs = list(_open_runs(root, log, unit))
    if not runs:
        raise ValueError(f"{root} holds no EEG or iEEG recording. Give a BIDS root or a recordings table.")
    run_columns = {name for _, cells in runs for name in cells}
    event_columns = {name for recording, _ in runs for name in recording.event_columns} - {FILE_COLUMN}
    column = find_label_column(root, sorted(run_columns | event_columns), label_column, needs_labels)
    listings = []
    for recording, cells in runs:
        location, label, annotations = Path(recording.name).name, cells.get(column, ""), None
        if column in run_columns and is_missing(label) and needs_labels:
            log.add(location, f"its {label_column} is {label or 'not listed'}, a missing value")
            continue
        if column and column not in run_columns:
            annotations = select_event_texts(recording.event_columns, [column])
            if column in TEXT_COLUMNS:  # whose bad spans and joins the recording has applied
                annotations = [event for event in annotations if not is_exclusion_marker(event.text)]
        session, split, fold = (get_stated_cell(cells, key) for key in GROUP_COLUMNS)
        listing = Listing(
            location,
            recording,
            cells["subject"],
            get_stated_cell(cells, column),
            None,
            session,
            split,
            fold,
            annotations,
        )
        listings.append(listing._replace(is_required=False, columns=cells))
    return listings


def _open_runs(root: Path, log: ExclusionLog, unit: str | None) -> Iterator[tuple[Recording, Cells]]:
    """Yield each recording, with the cells of its participant, session and scan."""
    subjects = list_subjects(root)
    dataset_root = root.resolve().parent if root in subjects.values() else root
    participants = _read_index(dataset_root / "participants.tsv", "participant_id", "sub-")
    for subject, directory in subjects.items():
        sessions = _read_index(directory / f"{subject}_sessions.tsv", "session_id", "ses-")
        scans = {
            Path(name).stem: cells
            for path in directory.glob("**/sub-*_scans.tsv")
            for name, cells in _read_index(path, "filename", "").items()
        }
        paths, exclusions = list_runs(directory)
        for exclusion in exclusions:
            log.add(*exclusion)
        for stem, path in paths.items():
            entities = parse_entities(path)
            cells = participants.get(subject.removeprefix("sub-"), {}).copy()
            cells |= sessions.get(entities.get("ses", ""), {})
            cells |= scans.get(stem, {}) | {"subject": subject}
            cells |= {column: entities[key] for key, column in _ENTITY_COLUMNS.items() if key in entities}
            yield exclude_padding(open_recording(path, unit=unit)), cells


def _read_index(path: Path, key_column: str, prefix: str) -> dict[str, Cells]:
    """Return the rows of an optional table by their key, without its prefix."""
    index: dict[str, Cells] = {}
    for line, row in read_rows(path, [key_column]) if path.is_file() else ():
        cells = {fold_column(column): cell for column, cell in row.items() if column != key_column}
        if index.setdefault(row[key_column].removeprefix(prefix), cells) != cells:
            raise ValueError(
                f"{path}, line {line} lists {row[key_column]} again, with other values. Keep one row."
            )
    return index

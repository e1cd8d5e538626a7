"""What a layout reports about one patient."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted

from stsenet.data.labels.seizures.timeline import Scan, Seizure
from stsenet.data.signals.recording import Exclusion

ANONYMOUS_DATE = date(1985, 1, 1)  # what EDF+ prescribes for the header of a file whose date is withheld


class PatientFiles(NamedTuple):
    """A patient's files, how often each annotation text occurs in them, and what is left out.

    `clock_error` is the reason that their starts give no clock, and `missing_error` names seizures that are
    listed, but in no scan. Seizure prediction raises either.
    """

    scans: Sequence[Scan]
    text_counts: Counter[str]
    left_out: Sequence[Exclusion] = ()
    clock_error: str = ""
    missing_error: str = ""


def list_edf_files(directory: Path, pattern: str = "**/*") -> list[Path]:
    """Return the EDF and BDF files that match `pattern`, without hidden ones."""
    paths = (path for path in directory.glob(pattern) if path.suffix.lower() in (".edf", ".bdf"))
    return sorted(path for path in paths if not path.name.startswith("."))


def find_summaries(directory: Path, pattern: str) -> dict[str, Path]:
    """Return the files in `directory` or its subdirectories that match `pattern`, by the name at its "*"."""
    prefix, suffix = pattern.split("*")
    found: dict[str, Path] = {}
    for depth in ("", "*/"):
        for path in sorted(path for path in directory.glob(depth + pattern) if not path.name.startswith(".")):
            name = path.name.removeprefix(prefix).removesuffix(suffix)
            if name in found or path.parent in {other.parent for other in found.values()}:
                raise ValueError(
                    f"{path} is a second summary of a case or directory. Give each case one directory."
                )
            found[name] = path
        if found:
            break
    return found


def split_summary(path: Path, seizure_pattern: str) -> list[tuple[str, str]]:
    """Return the name and the text under each "File Name:". No `seizure_pattern` may precede the first."""
    preamble, *entries = re.split(r"(?i)File\s+Name\s*:", path.read_text(encoding="latin-1"))
    if not entries or re.search(seizure_pattern, preamble):
        raise ValueError(f"{path} has no 'File Name:' entry before its first time. Download it again.")
    return [(entry.partition("\n")[0].strip(), entry) for entry in entries]


def exclude_file(name: str, reason: str, seizure_count: int) -> Exclusion:
    """Return the exclusion of a file, with the number of seizures that are lost with it."""
    loss = f" ({seizure_count} seizure{'s' * (seizure_count > 1)} lost with each)" if seizure_count else ""
    return Exclusion(name, reason + loss)


def exclude_replaced_seizures(
    name: str, replaced: Sequence[Seizure], seizures: Sequence[Seizure], source: str
) -> list[Exclusion]:
    """Return the `replaced` seizures of a file that are not within 1 s of those that `source` lists."""
    reason = f"{source} does not list it, and replaces the file's own annotations"
    return [
        Exclusion(f"the seizure at {onset:g} s of {name}", reason)
        for onset, end in replaced
        if not any(seizure.onset <= end + 1 and onset - 1 <= seizure.end for seizure in seizures)
    ]


def describe_anonymous_dates(scans: Sequence[Scan]) -> str:
    """Return an error message if the files' common date is an anonymiser's, and else "".

    That is the case if it is `ANONYMOUS_DATE`, if the files' numbering contradicts their times of day, or if
    they are named as in the Siena database.
    """
    starts = [(Path(scan.recording.name).stem, scan.start) for scan in scans if scan.start]
    dates = {start.date() for _, start in starts}
    if len(scans) < 2 or len(starts) < len(scans) or len(dates) > 1:
        return ""
    named = natsorted(starts, key=lambda pair: pair[0])
    is_reordered = any(
        re.sub(r"\d+", "", first) == re.sub(r"\d+", "", second) and second_start < first_start
        for (first, first_start), (second, second_start) in pairwise(named)
    )
    is_siena = all(re.fullmatch(r"PN[\dO]\d-[\d.]+", name) for name, _ in named)
    if is_reordered or is_siena or ANONYMOUS_DATE in dates:
        listing = ", ".join(f"{name} at {start:%H:%M:%S}" for name, start in named[:6])
        return (
            f"All files in {Path(scans[0].recording.name).parent} carry the date {dates.pop()} ({listing}). "
            "It looks anonymised, so their order and the time between them are unknown. Write the true "
            "dates into the headers or into a BIDS scans.tsv, or give each file a patient directory of its "
            "own."
        )
    return ""

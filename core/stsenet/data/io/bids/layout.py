"""Where the files of a BIDS dataset are, and which sidecar files apply to a recording."""

import re
from pathlib import Path

from natsort import natsorted

from stsenet.data.signals.recording import Exclusion

DATATYPES = ("eeg", "ieeg")
# If a run is stored in several formats, the first of these is used.
DATA_SUFFIXES = (".edf", ".bdf", ".vhdr", ".set", ".fif", ".mefd")
_DATA_STEM = re.compile(r"sub-[^_]+(_[^_]+)*_i?eeg")


def list_subjects(root: Path) -> dict[str, Path]:
    """Return the directory of each subject that has EEG or iEEG files, by its name with ``sub-``."""
    directories = [root] if root.resolve().name.startswith("sub-") else natsorted(root.glob("sub-*/"))
    return {
        directory.resolve().name: directory
        for directory in directories
        if any(map(is_data_name, directory.glob("**/sub-*eeg.*")))
    }


def is_data_name(path: Path) -> bool:
    """Return whether `path` is named as a recording, or as a file that is part of one."""
    return bool(_DATA_STEM.fullmatch(path.stem))


def list_runs(subject_directory: Path) -> tuple[dict[str, Path], list[Exclusion]]:
    """Return the recording of each run by its stem, and the runs and copies that are left out."""
    files: dict[str, list[Path]] = {}
    for path in natsorted(filter(is_data_name, subject_directory.glob("**/sub-*eeg.*"))):
        # MNE reads the later parts of a split FIF file with the first.
        if path.suffix != ".fif" or parse_entities(path).get("split", "1").lstrip("0") == "1":
            files.setdefault(path.stem, []).append(path)
    runs, exclusions = {}, []
    for stem, paths in files.items():
        recordings = [path for suffix in DATA_SUFFIXES for path in paths if path.suffix.lower() == suffix]
        if recordings:
            runs[stem], *copies = recordings
            exclusions += [Exclusion(copy.name, f"the same run as {runs[stem].name}") for copy in copies]
        else:
            reason = f"there is no recording in a known format beside {paths[0].name}"
            exclusions.append(Exclusion(stem, reason))
    return runs, exclusions


def parse_entities(path: Path) -> dict[str, str]:
    """Return the key-value pairs in a file's name, such as ``{"sub": "01", "task": "rest"}``."""
    return {key: value for key, _, value in (part.partition("-") for part in path.stem.split("_")[:-1])}


def find_sidecars(data_path: Path, ending: str) -> list[Path]:
    """Return the files that end in `ending` and apply to a recording, the most specific last.

    By the inheritance principle, a file applies if it is in the recording's directory or one above it within
    the dataset, and the recording's name has all its entities.
    """
    entities = parse_entities(data_path).items()
    parents = list(data_path.parents)
    names = [parent.name for parent in parents[:4]]
    subject_name = data_path.name.partition("_")[0]
    depth = names.index(subject_name) + 2 if subject_name in names else 1
    sidecars = []
    for directory in reversed(parents[:depth]):
        applicable = [
            path
            for path in directory.glob(f"*{ending}")
            if path.name.rpartition("_")[2] == ending and parse_entities(path).items() <= entities
        ]
        applicable.sort(key=lambda path: len(parse_entities(path)))
        keys = [parse_entities(path).items() for path in applicable]
        if len(keys) > 1 and not keys[-2] < keys[-1]:
            raise ValueError(
                f"Both {applicable[-2]} and {applicable[-1].name} apply to {data_path.name}, and BIDS allows "
                "one in a directory. Remove or rename one."
            )
        sidecars += applicable
    return sidecars

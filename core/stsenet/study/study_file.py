"""Read what a user gives as a study: a file, a dict, a recordings table or a patient directory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stsenet.files import PathLike
from stsenet.registry.yamlfile import LocatedDict, read_yaml, update_mapping
from stsenet.tasks.catalogue import DIRECTORY_TASK, TABLE_TASK

StudyLike = PathLike | Mapping[str, Any]
STUDY_SUFFIXES = (".yaml", ".yml", ".json")


class StudyFile(NamedTuple):
    """A study's keys before validation, the directory that its paths start from, and its errors' prefix."""

    content: LocatedDict
    directory: Path = Path()
    location: str = ""


def read_study_file(source: StudyLike, overrides: Mapping[str, Any]) -> StudyFile:
    """Read a study, and apply the `overrides`. The parameters are those of `load_study`."""
    study = _read_source(source)
    for dotted_key, value in overrides.items():
        block_name, _, key = dotted_key.partition(".")
        if not key:
            study.content[block_name] = value
        elif isinstance(block := study.content.get(block_name, {}), Mapping):
            study.content[block_name] = update_mapping(block, {key: value})
    return study


def _read_source(source: StudyLike) -> StudyFile:
    if isinstance(source, Mapping):
        return StudyFile(update_mapping(source, {}))
    try:
        path = Path(source)
    except TypeError:
        raise ValueError(f"A study is a path or a dict, and {source!r:.80} is neither.") from None
    if not path.exists() and not path.suffix:
        raise ValueError(f"{path} does not exist.")
    path = path / "recordings.csv" if (path / "recordings.csv").is_file() else path
    if path.suffix.lower() in STUDY_SUFFIXES:
        return StudyFile(read_yaml(path), path.parent, f"{source}: ")
    task = DIRECTORY_TASK if path.is_dir() else TABLE_TASK
    return StudyFile(update_mapping({}, {"task": task, "data": {"path": str(path)}}), location=f"{source}: ")

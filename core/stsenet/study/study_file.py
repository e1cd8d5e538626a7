"""Read what a user gives as a study: a file, a dict, a recordings table or a patient directory."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from stsenet.files import PathLike
from stsenet.metrics.datasets import ALL_DATASETS
from stsenet.registry.yamlfile import LocatedDict, get_location, read_yaml, update_mapping
from stsenet.report.datasets import DATASET_KEYS
from stsenet.tasks.catalogue import DIRECTORY_TASK, TABLE_TASK

StudyLike = PathLike | Mapping[str, Any]
STUDY_SUFFIXES = (".yaml", ".yml", ".json")
MAX_DATASETS = 200


class StudyFile(NamedTuple):
    """A study's keys before validation, the directory that its paths start from, and its errors' prefix."""

    content: LocatedDict
    directory: Path = Path()
    location: str = ""


def read_study_files(source: StudyLike, overrides: Mapping[str, Any]) -> dict[str, StudyFile]:
    """Read a study as one for each data set, and apply the `overrides`. A lone mapping has no name."""
    studies = _separate_datasets(_read_source(source))
    for study, (dotted_key, value) in product(studies.values(), overrides.items()):
        block_name, _, key = dotted_key.partition(".")
        if not key:
            study.content[block_name] = value
        elif isinstance(block := study.content.get(block_name, {}), Mapping):
            study.content[block_name] = update_mapping(block, {key: value})
    return studies


def _separate_datasets(study: StudyFile) -> dict[str, StudyFile]:
    items = study.content.get("data")
    studies: dict[str, StudyFile] = {}
    if not isinstance(items, list | tuple):
        return {"": study}
    if not 1 <= len(items) <= MAX_DATASETS:
        raise ValueError(f"{get_location(study.content, 'data')}data: list 1 to {MAX_DATASETS} data sets.")
    for index, item in enumerate(items):
        location = get_location(study.content, "data", index)
        data = update_mapping(item if isinstance(item, Mapping) else {"path": item}, {})
        name = data.pop("name", Path(str(data.get("path", ""))).stem)
        if (
            not isinstance(name, str | int)
            or str(name) in ("", ALL_DATASETS, *studies)
            or len(str(name)) > 40
        ):
            raise ValueError(
                f"{location}data: each data set needs a `name` of its own, of up to 40 characters and other "
                f"than {ALL_DATASETS!r}, and this one has {name!r:.60}."
            )
        own = {key: data.pop(key) for key in DATASET_KEYS if key in data}
        content = update_mapping(study.content, own | {"data": data})
        content.locations = content.locations | {k: v for k, v in data.locations.items() if k in own}
        studies[str(name)] = StudyFile(content, study.directory, location)
    return studies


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

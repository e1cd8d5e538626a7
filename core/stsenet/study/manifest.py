"""The manifest: all that a report needs beside the stored runs, so that the recordings may be gone."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.windows.plan import DatasetPlan
from stsenet.metrics.records import DatasetRecord, RunRecord, StudyRecord
from stsenet.registry.discovery import get_registry
from stsenet.study.archive import encode_archive, read_archive
from stsenet.study.output_directory import FORMAT, MANIFEST, RUNS
from stsenet.study.planner import StudyPlan
from stsenet.study.run import Run
from stsenet.study.run_store import RunStore

LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "PyWavelets")


def encode_manifest(plan: StudyPlan, runs: Sequence[Run], errors: Mapping[str, str]) -> bytes:
    """Describe a study whose runs are stored, or have an error under their key."""
    config = plan.config
    arrays: dict[str, np.ndarray] = {}
    grids: dict[str, list[str]] = {}
    names = [variant.name for variant in config.variants]
    for point in (variant for variant in config.variants if variant.grid_base):
        grids.setdefault(point.grid_base, [point.grid_base] * (point.grid_base in names)).append(point.name)
    datasets = {}
    for index, (dataset, _) in enumerate(plan.datasets):
        datasets[dataset.name], columns = _encode_dataset(dataset)
        arrays |= {f"{index}/{column}": values for column, values in columns.items()}
    variants = [variant.merge_steps() for variant in config.variants]
    factories = [part.factory for variant in variants for part in variant.list_components()]
    document = {
        "format": FORMAT,
        "settings": {
            "task": config.task.name,
            **config.task.fill_settings(plan.datasets),
            **config.comparison,
        },
        "variants": names,
        "references": [row.estimator.name for row in plan.rows if row.is_reference],
        "datasets": datasets,
        "runs": [_encode_run(run, errors.get(run.key, "")) for run in runs],
        "grids": grids,
        "is_selection": config.is_selection,
        "exclusions": plan.exclusions,
        "versions": _get_versions(
            [name for factory in factories for name in getattr(factory, "libraries", ())]
        ),
        "citations": sorted({text for factory in factories for text in getattr(factory, "citations", ())}),
    }
    return encode_archive(document, arrays)


def load_record(manifest: bytes, directory: Path) -> StudyRecord:
    """Decode a manifest, and read the predictions of its runs from the study's directory."""
    document, arrays = read_archive(directory / MANIFEST, FORMAT, manifest)
    store = RunStore(directory / RUNS)
    del document["format"]
    for index, (name, dataset) in enumerate(document["datasets"].items()):
        columns = {
            column: arrays[f"{index}/{column}"]
            if texts is None
            else np.array(texts, object)[arrays[f"{index}/{column}"]]
            for column, texts in dataset.pop("columns").items()
        }
        document["datasets"][name] = DatasetRecord(pd.DataFrame(columns), **dataset)
    for index, run in enumerate(document["runs"]):
        key, removals = run.pop("key"), run.pop("removals")
        document["runs"][index] = RunRecord(**run, result=None if run["error"] else store.load(key, removals))
    return StudyRecord(**document)


def _encode_dataset(plan: DatasetPlan) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A text column is stored as indices into its distinct values."""
    texts: dict[str, list[str] | None] = dict.fromkeys(plan.metadata)
    arrays = {}
    for column in texts:
        arrays[column] = plan.metadata[column].to_numpy()
        if arrays[column].dtype == object:
            arrays[column], distinct = pd.factorize(arrays[column])
            texts[column] = list(distinct)
    windowing = {key: getattr(plan.windowing, key) for key in ("channels", "sfreq", "window_s", "step_s")}
    return {
        "columns": texts,
        "labels": plan.objective.labels,
        "attributes": plan.attributes,
        **windowing,
    }, arrays


def _encode_run(run: Run, error: str) -> dict[str, Any]:
    return {
        "variant": run.estimator.name,
        "dataset": run.dataset_name,
        "fold": run.fold_number,
        "seed": run.seed,
        "error": error,
        "key": run.key,
        "removals": run.removals,
    }


def _get_versions(component_libraries: Sequence[str]) -> dict[str, str]:
    versions = {plugin.distribution: plugin.version for plugin in get_registry().plugins if not plugin.error}
    versions |= {name: version(name) for name in (*LIBRARIES, *component_libraries)}
    return versions | {"Python": platform.python_version()}

"""The manifest: all that a report needs beside the stored runs, so that the recordings may be gone."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.windows.plan import DatasetPlan
from stsenet.metrics.records import DatasetRecord, RunRecord, StudyRecord
from stsenet.registry.discovery import BUILT_IN
from stsenet.registry.parts import resolve_part
from stsenet.study.archive import encode_archive, read_archive
from stsenet.study.output_directory import FORMAT, MANIFEST, RUNS
from stsenet.study.planner import StudyPlan
from stsenet.study.run import Run
from stsenet.study.run_store import RunStore


def encode_manifests(plans: Mapping[str, StudyPlan], runs: Sequence[Run], errors: Mapping[str, str]) -> bytes:
    """Describe a study. With named data sets, the archive holds the manifest of each as an array."""
    manifests = {
        name: encode_manifest(plan, [run for run in runs if run.study_name == name], errors)
        for name, plan in plans.items()
    }
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in manifests.items()}
    return manifests.get("") or encode_archive({"format": FORMAT}, arrays)


def load_records(manifest: bytes, directory: Path) -> dict[str, StudyRecord]:
    """Invert `encode_manifests`."""
    document, arrays = read_archive(directory / MANIFEST, FORMAT, manifest)
    manifests = (
        {"": manifest} if "settings" in document else {name: x.tobytes() for name, x in arrays.items()}
    )
    return {name: load_record(content, directory) for name, content in manifests.items()}


def encode_manifest(plan: StudyPlan, runs: Sequence[Run], errors: Mapping[str, str]) -> bytes:
    """Describe a study whose runs are stored, or have an error under their key."""
    config = plan.config
    arrays: dict[str, np.ndarray] = {}
    grids: dict[str, list[str]] = {}
    names = [variant.name for variant in config.variants]
    for point in (variant for variant in config.variants if variant.grid_base):
        grids.setdefault(point.grid_base, [point.grid_base] * (point.grid_base in names)).append(point.name)
    datasets = {}
    for index, (dataset, _, _) in enumerate(plan.datasets):
        datasets[dataset.name], columns = _encode_dataset(dataset)
        arrays |= {f"{index}/{column}": values for column, values in columns.items()}
    document = {
        "format": FORMAT,
        "settings": _fill_settings(plan),
        "variants": names,
        "references": [reference.name for reference in config.references],
        "datasets": datasets,
        "runs": [_encode_run(run, errors.get(run.key, "")) for run in runs],
        "grids": grids,
        "is_selection": config.is_selection,
        "exclusions": plan.exclusions,
        "file_hashes": [
            sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
            for dataset, _, _ in plan.datasets
            for path in dataset.metadata.path.unique()
        ],
        "citations": sorted(
            {text for variant in config.variants for text in variant.list_declared("citations")}
        ),
    }
    return encode_archive(document, arrays)


def load_record(manifest: bytes, directory: Path) -> StudyRecord:
    """Decode a manifest, and read the predictions of its runs from the study's directory."""
    document, arrays = read_archive(directory / MANIFEST, FORMAT, manifest)
    store = RunStore(directory / RUNS)
    if document.pop("format") == 2:
        _migrate_format_2(document)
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
    if "versions" not in document:  # format 2 states those that were installed when it was written
        document["versions"] = _merge_versions(document["runs"])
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


def _fill_settings(plan: StudyPlan) -> dict[str, Any]:
    """Return the study as JSON data, with the defaults that follow from the data of a single cohort."""
    config, dataset = plan.config, plan.datasets[0].plan
    settings = config.settings.model_dump(mode="json") | dataset.attributes["split_settings"]
    if not dataset.name:
        windowing, data = dataset.windowing, settings["data"]
        data |= {
            "window_s": windowing.window_s,
            "sfreq": windowing.sfreq,
            "channels": list(windowing.channels),
        }
        data |= {} if data.get("events") else {"step_s": windowing.step_s}
    metrics = [part.to_dict() for part in config.metrics]
    return {"task": config.task.name, **settings, "metrics": metrics, **config.comparison}


def _merge_versions(runs: Sequence[RunRecord]) -> dict[str, str]:
    """Name every version of each library that computed one of the runs."""
    versions: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        for name, version in run.result.details["versions"].items() if run.result else ():
            versions[name][version] = None
    return {name: " and ".join(found) for name, found in versions.items()}


def _migrate_format_2(document: dict[str, Any]) -> None:
    """Format 2 had only built-in splitters, and did not store how their folds relate."""
    if name := document["settings"].get("split"):
        description = resolve_part("splitter", f"{BUILT_IN}:{name}").factory.description
        has_folds = len({run["fold"] for run in document["runs"]}) > 1
        document["datasets"][""]["attributes"] |= {
            "has_overlap": has_folds and name in ("cross-subject", "predefined"),
            "split_description": description.format(fold_count=document["settings"]["folds"]),
        }

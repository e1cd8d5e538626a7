"""What a trained model says of its training. It names no subject and no path."""

import hashlib
import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np

from stsenet.data.signals.recording import Recording
from stsenet.registry.discovery import get_registry

LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "PyWavelets")
RULE_TASKS = {"alarm": "seizure-prediction", "detection": "seizure-detection"}
EXCERPT_SAMPLES, MAX_HASHES = 512, 64
MIN_EXCERPT_SAMPLES = 128  # shorter ones are equal by chance


@cache
def get_versions(component_libraries: tuple[str, ...]) -> dict[str, str]:
    """Return the software of this process. A run stores it, as it may be reused after an upgrade."""
    versions = {plugin.distribution: plugin.version for plugin in get_registry().plugins if not plugin.error}
    versions |= {name: version(name) for name in (*LIBRARIES, *component_libraries)}
    return versions | {"Python": platform.python_version()}


def find_task_name(model: Any) -> str:
    """Return the task of a trained model, which its rule or its labels show."""
    default = "classification" if model.labels else "regression"
    return next((RULE_TASKS.get(kind, kind) for kind in model.postprocessor), default)


def describe_training(model: Any) -> dict[str, Any]:
    """Return what a user must know to apply a trained model, and to judge its basis."""
    windowing, provenance = model.windowing, model.provenance
    references = list(dict.fromkeys(filter(None, windowing.references))) if windowing else []
    return {
        "task": find_task_name(model),
        "classes": model.labels or None,
        "channels": windowing and list(windowing.channels),
        "reference": ", ".join(text.lstrip("-") for text in references) or "not stated in the training data",
        "rule": [f"{k} {v}" for rule in model.postprocessor.values() for k, v in rule.items()] or None,
        "window_s": windowing and windowing.window_s,
        **{f"training_{key}": provenance.get(key) for key in ("subjects", "recordings", "windows")},
        "versions": [" ".join(pair) for pair in provenance.get("versions", {}).items()] or None,
    }


def hash_recording(recording: Recording, channels: Sequence[str]) -> set[str]:
    """Hash where a channel rises: at the middle and the end of a recording, and where each segment starts.

    Neither a new name nor another unit changes a hash. A crop keeps one if it keeps an end, and so does each
    epoch of a subset.
    """
    last = max(0, recording.sample_count - EXCERPT_SAMPLES)
    bounds = [(last // 2, recording.sample_count), (last, recording.sample_count)]
    bounds += [(segment.start, segment.stop) for segment in recording.segments]
    bounds = [(start, stop) for start, stop in bounds if stop - start >= MIN_EXCERPT_SAMPLES]
    selected, hashes = [channel for channel in map(recording.get_channel, channels) if channel][:2], set()
    for start, stop in bounds if selected else ():
        for rises in np.diff(recording.load(selected, start, min(start + EXCERPT_SAMPLES, stop))) > 0:
            if len(np.unique(np.packbits(rises))) > len(rises) // 64:  # not flat
                hashes.add(hashlib.sha256(rises.tobytes()).hexdigest()[:16])
    return hashes


def list_training_hashes(recordings: Iterable[Recording], channels: Sequence[str]) -> set[str]:
    """Return a bounded sample of each recording's hashes. One that recurs is of a calibration signal."""
    hashes = [hash_recording(recording, channels) for recording in recordings]
    counts = Counter(chain.from_iterable(hashes))
    return {key for keys in hashes for key in sorted(keys)[:MAX_HASHES] if counts[key] == 1}

"""What a trained model says of its training. It names no subject and no path."""

import hashlib
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from stsenet.data.signals.recording import Recording
from stsenet.registry.discovery import get_registry

LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "PyWavelets")
RULE_TASKS = {"alarm": "seizure-prediction", "detection": "seizure-detection"}
EXCERPT_SAMPLES = 512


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
    """Hash where a channel rises, at the start, the middle and the end of a recording.

    Neither a new name nor another unit changes a hash, and a crop keeps one if it keeps an end.
    """
    last = max(0, recording.sample_count - EXCERPT_SAMPLES)
    selected, hashes = [channel for channel in map(recording.get_channel, channels) if channel][:2], set()
    for start in (0, last // 2, last) if selected else ():
        excerpt = recording.load(selected, start, min(start + EXCERPT_SAMPLES, recording.sample_count))
        for rises in np.diff(excerpt) > 0:
            # A flat or periodic excerpt, such as a calibration signal, is alike in many recordings.
            if len(np.unique(np.packbits(rises))) > len(rises) // 64:
                hashes.add(hashlib.sha256(rises.tobytes()).hexdigest()[:16])
    return hashes

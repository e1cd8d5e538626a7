"""What several test files share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stsenet.plugin import STAGES
from stsenet.registry.discovery import get_registry, get_short_name

ROOT = Path(__file__).parents[1]
VARIANTS = [  # the named networks of six stages
    get_short_name(name)
    for name, definition in get_registry().get_variants().items()
    if name.startswith("stsenet:") and "model" not in definition.settings
]
SMALL_PAPER = {"extends": "paper", "gcse": {"depth": 2}, "head": "linear"}
MIXED_STAGES = {
    "no-spectral": {"embedding": "nonlinear", "spectral": "none", "temporal": "anti-aliased"},
    "random-conv": {"spectral": "random-conv", "gcse": {"use": "conv", "depth": 2}, "pooling": "mean-std"},
    "learnable": {"spectral": "learnable-wavelet", "gcse": {"use": "eca", "depth": 2}},
    "sinc": {"embedding": "none", "spectral": "sinc", "gcse": "none", "pooling": "attention"},
    "fir": {"spectral": {"use": "fir", "bands": "clinical"}, "gcse": "spatial", "pooling": "log-variance"},
    "stft": {"spectral": "stft", "gcse": "none"},
}
DISTINCT_VARIANTS = [  # a few networks that together hold the components of `VARIANTS`
    "paper",
    "recommended",
    "log-power",
    *(pytest.param(SMALL_PAPER | stages, id=name) for name, stages in MIXED_STAGES.items()),
]
COMPONENTS = [
    (stage, get_short_name(name))
    for stage in STAGES
    for name in get_registry().get_components(stage)
    if name.startswith("stsenet:")
]
TINY = {"embedding": "none", "temporal": "none", "gcse": "none", "pooling": "log-variance", "head": "linear"}
COMMAND = [sys.executable, "-m", "stsenet"]


def create_tiny_variant(name="tiny", **changes):
    """A variant that trains in a moment."""
    return {"name": name, **TINY, **changes}


def run_program(*args, path=None, check=True, **options):
    """Run a program with the installed packages and those in `path`, and return its result."""
    env = os.environ | ({"PYTHONPATH": str(path)} if path else {})
    result = subprocess.run(
        list(map(str, args)), capture_output=True, text=True, env=env, check=False, **options
    )
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def install_package(package, target):
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "-q"]
    run_program(sys.executable, "-m", "pip", "install", *flags, "--target", target, package)
    return target


def copy_table(table, directory, change):
    """Copy a table with its recordings, apply `change` to its rows, and return the copy's path."""
    copy = Path(shutil.copytree(table.parent, directory / "eeg")) / table.name
    change(pd.read_csv(copy)).to_csv(copy, index=False)
    return str(copy)


def write_window_set(path, labels=("rest", "task"), seed=0, **changes):
    """Write 12 windows of 1 s for each of 8 subjects. A class adds its own tone. None removes an array."""
    rng, targets = np.random.default_rng(seed), np.arange(96) % len(labels)
    phases = np.outer(6 + 5 * targets, np.arange(64) / 64) + rng.random((96, 1))
    windows = rng.normal(0, 10, (96, 2, 64)) + 15 * np.sin(2 * np.pi * phases)[:, None]
    arrays = {"X": windows, "y": targets, "groups": np.arange(96) // 12, "sfreq": 64, "labels": labels}
    arrays |= {"channels": ["C3", "C4"], **changes}
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    return str(path)

"""Time the `stsenet` command, and simulate the recordings that it is timed on."""

import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import psutil
from turns import create_environment

from stsenet.data.simulate import ELECTRODES, simulate_recordings, write_edf

STUDY_WINDOW_COUNT = 512
HOUR_WINDOW_COUNT = 720
MODEL_OPTIONS = ("--variant", "paper", "--window-s", 5, "--device", "cpu")


def measure_command(*arguments, checkout=None):
    """Return the command's seconds, and the peak private memory of its first process in MB."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "stsenet", *map(str, arguments)]
    child = psutil.Popen(
        command, env=create_environment(checkout), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while child.poll() is None:
        usage = child.memory_info()
        peak = max(peak, usage.rss - usage.shared)
        time.sleep(0.01)
    if child.returncode:
        raise SystemExit(f"{subprocess.list2cmdline(command)} failed.")
    return time.perf_counter() - start, peak / 1e6


def measure_startup(name, checkout=None):
    return min(measure_command(name, checkout=checkout)[0] for _ in range(5))


def measure_ablation(directory, epochs, checkout=None):
    """Return the seconds of two folds on `STUDY_WINDOW_COUNT` windows."""
    options = [*MODEL_OPTIONS, "--folds", 2, "--epochs", epochs, "--out", directory / "study"]
    seconds, _ = measure_command("ablate", _simulate_table(directory), *options, checkout=checkout)
    return seconds


def measure_predictions(directory, hours, checkout=None):
    """Return the seconds of each hour after the first, and the MB for one hour and for `hours`."""
    model, table = directory / "model", _simulate_table(directory)
    measure_command("train", table, *MODEL_OPTIONS, "--epochs", 1, "--out", model, checkout=checkout)
    hour, results = np.random.default_rng(0).normal(0, 20, (19, 3600 * 256)).astype(np.float32), []
    for count in (1, hours):
        path = directory / f"{count}.edf"
        write_edf(path, np.tile(hour, count), 256, ELECTRODES, start=datetime(2020, 1, 1))
        options = ["--device", "cpu", "--out", path.with_suffix(".csv")]
        results.append(measure_command("predict", model, path, *options, checkout=checkout))
    (short_s, short_mb), (long_s, long_mb) = results
    return (long_s - short_s) / (hours - 1), short_mb, long_mb


def _simulate_table(directory):
    return simulate_recordings(directory / "recordings", n_chans=19, sfreq=256, seconds=160)

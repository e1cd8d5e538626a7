"""Time contenders in turn. Each has a process of its own, so that none inherits another's heap or threads."""

import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

from loky.backend import get_context

_state = {}


def list_source_directories(checkout):
    return [str(checkout.resolve() / name) for name in ("core", "plugins")] if checkout else []


def create_environment(checkout):
    """Return the variables with which a command imports stsenet from `checkout`, if that is not None."""
    paths = [*list_source_directories(checkout), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def start_process(checkout=None):
    """loky does not import the main module, so the child has not yet imported stsenet."""
    paths = list_source_directories(checkout)
    return ProcessPoolExecutor(1, get_context("loky"), _prepend_paths, (paths,))


def time_in_turn(contenders, rounds=5, seconds=0.4, checkouts=None):
    """Take name -> (prepare, *arguments), which gives (function, window count). Return median ms a window.

    `checkouts` maps a contender's name to the checkout from which it imports stsenet.
    """
    with ExitStack() as stack:
        pools = {name: stack.enter_context(start_process((checkouts or {}).get(name))) for name in contenders}
        for name, pool in pools.items():
            pool.submit(_warm_up, *contenders[name]).result()
        times = {name: [] for name in pools}
        for _ in range(rounds):
            for name, pool in pools.items():
                time.sleep(0.1)  # the previous contender's threads stop spinning
                times[name].append(pool.submit(_measure_round, seconds).result())
    return {name: statistics.median(samples) for name, samples in times.items()}


def measure_median_ms(function, window_count, seconds, min_calls=1):
    times, end = [], time.perf_counter() + seconds
    while len(times) < min_calls or time.perf_counter() < end:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times) / window_count


def _warm_up(prepare, *arguments):
    _state["job"] = prepare(*arguments)
    measure_median_ms(*_state["job"], 0, min_calls=2)


def _measure_round(seconds):
    return measure_median_ms(*_state["job"], seconds)


def _prepend_paths(paths):
    sys.path[:0] = paths

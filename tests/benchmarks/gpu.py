"""Time training on a GPU: a step, and a whole ablation.

    python tests/benchmarks/gpu.py [--table recordings.csv [--previous DIRECTORY [--previous-epochs N]]]

Each form of the step warms up or compiles in a process of its own. They are then timed one after another.
`--previous` is a checkout of release 0.1.0, which needs skorch.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from filelock import FileLock

sys.path[:0] = [str(Path(__file__).parents[1])]

from benchmarks.gpu_steps import time_baseline, time_trainer  # noqa: E402
from benchmarks.turns import create_environment  # noqa: E402

SHAPES = {"default": (32, 19, 128, 512), "large": (128, 19, 256, 1280)}  # batch, channels, Hz, samples
WARM_UP_TIMEOUT_S = 600
BASELINE_FORMS = {
    "baseline, eager": time_baseline,
    "baseline, graph": partial(time_baseline, graph=True),
    "baseline, graph, channels-last": partial(time_baseline, graph=True, nhwc=True),
    "baseline, graph, compiled": partial(time_baseline, graph=True, compiled=True),
    "baseline, graph, compiled, bfloat16": partial(time_baseline, graph=True, compiled=True, bf16=True),
}

# Times each run's last epoch in 0.1.0, so that the epochs which were left out can be added.
PREVIOUS_DRIVER = """
import json, sys, time, stsenet, stsenet.study.loop as loop
table, output_directory, device, epochs = sys.argv[1:]
run_epochs, epoch_seconds = loop.run_epochs, []
def run_timed_epochs(*arguments):
    timestamps = []
    curves = run_epochs(*arguments[:-1], lambda fraction: timestamps.append(time.perf_counter()))
    epoch_seconds.append(timestamps[-1] - timestamps[-2])
    return curves
loop.run_epochs = run_timed_epochs
summary = stsenet.ablate(table, output_directory, device=device, overrides={"train.epochs": int(epochs)})
assert not summary.failed_runs.any()
print(json.dumps(sum(epoch_seconds)))
"""


class TimingTurn:
    """Waits until every form has warmed up, and then has the GPU alone."""

    def __init__(self, barrier):
        self.barrier, self.has_waited = barrier, False

    def wait_for_warm_ups(self):
        if not self.has_waited:
            self.has_waited = True
            self.barrier.wait(WARM_UP_TIMEOUT_S)

    def __enter__(self):
        self.wait_for_warm_ups()
        self.lock = FileLock(Path(tempfile.gettempdir()) / "stsenet-gpu-benchmark.lock", thread_local=False)
        self.lock.acquire()

    def __exit__(self, *exception):
        self.lock.release()


def time_form(function, shape, device, barriers, connection):
    turn = TimingTurn(barriers[0])
    try:
        connection.send(function(shape, device, turn))
    except Exception as error:
        connection.send(f"{type(error).__name__}: {error}"[:200])
        turn.wait_for_warm_ups()
    barriers[1].wait(WARM_UP_TIMEOUT_S)  # ending a process disturbs the form that is being timed


def time_steps(forms, shapes, device):
    """Return the seconds of a step, or the text of an error, for each (name, shape) in `forms`."""
    context = multiprocessing.get_context("spawn")
    barriers = [context.Barrier(len(forms)) for _ in range(2)]

    def time_in_process(key):
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(
            target=time_form, args=(forms[key], shapes[key[1]], device, barriers, sender)
        )
        process.start()
        process.join()
        for barrier in barriers if process.exitcode else ():
            barrier.abort()
        return receiver.recv() if receiver.poll() else f"its process died with the status {process.exitcode}"

    with ThreadPoolExecutor(len(forms)) as pool:
        return dict(zip(forms, pool.map(time_in_process, forms), strict=True))


def report_steps(shapes, device):
    functions = BASELINE_FORMS | {"stsenet": time_trainer}
    forms = {(name, shape): function for shape in shapes for name, function in functions.items()}
    results = time_steps(forms, shapes, device)
    for (name, shape), result in results.items():
        text = result if isinstance(result, str) else f"{1e3 * result:7.2f} ms a step"
        print(f"{shape:8} {name:36} {text}")
    for shape in shapes:
        *baselines, seconds = shape_results = [results[name, shape] for name in functions]
        if not any(isinstance(result, str) for result in shape_results):
            print(f"stsenet, {shape} shape: {min(baselines) / seconds:.2f}x the fastest baseline", flush=True)


def time_command(*arguments, env=None):
    start = time.perf_counter()
    process = subprocess.run([sys.executable, *map(str, arguments)], env=env, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stdout + process.stderr)
    return time.perf_counter() - start, process


def report_ablation(table, previous, epochs, previous_epochs, device):
    with tempfile.TemporaryDirectory() as directory:
        options = ["--out", Path(directory) / "current", "--device", device, "--epochs", epochs]
        seconds, process = time_command("-m", "stsenet", "ablate", table, *options)
        print(
            *(line for line in process.stderr.splitlines() if "CUDA graph" in line), process.stdout, sep="\n"
        )
        print(f"The default ablation takes {seconds:.1f} s from start to finish.", flush=True)
        if previous is None:
            return
        env = create_environment(previous)
        options = [Path(directory) / "previous", device, previous_epochs]
        measured_seconds, process = time_command("-c", PREVIOUS_DRIVER, table, *options, env=env)
    epoch_seconds = json.loads(process.stdout)
    previous_seconds = measured_seconds + (epochs - previous_epochs) * epoch_seconds
    print(f"0.1.0 takes {measured_seconds:.1f} s with {previous_epochs} epochs.")
    if previous_epochs < epochs:
        print(
            f"At {epoch_seconds:.1f} s an epoch of all runs, that extrapolates to {previous_seconds:.0f} s."
        )
    print(f"The default ablation, against 0.1.0: {previous_seconds / seconds:.1f}x")


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--table", type=Path, help="the recordings for the ablation, which is otherwise left out"
    )
    parser.add_argument("--previous", type=Path, help="a checkout of 0.1.0")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument(
        "--previous-epochs", type=int, help="run 0.1.0 for so many (2 or more), and extrapolate"
    )
    parser.add_argument("--no-steps", action="store_true", help="time only the ablation")
    parser.add_argument(
        "--device", default="cuda", choices=["cuda", "cpu"], help="cpu only checks this script"
    )
    options = parser.parse_args(argv)
    if options.device == "cuda":
        import torch

        if not torch.cuda.is_available():
            sys.exit("There is no CUDA device here.")
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    if not options.no_steps:
        report_steps(SHAPES if options.device == "cuda" else {"default": (2, 12, 128, 128)}, options.device)
    if options.table:
        previous_epochs = options.previous_epochs or options.epochs
        report_ablation(options.table, options.previous, options.epochs, previous_epochs, options.device)


if __name__ == "__main__":
    main()

"""Print the figures of docs/performance.md, and those of a GPU if there is one.

It needs Linux, the extra `benchmark`, a C++ compiler for the baseline's torch.compile, and an idle machine.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
from commands import (
    HOUR_WINDOW_COUNT,
    STUDY_WINDOW_COUNT,
    measure_ablation,
    measure_predictions,
    measure_startup,
)
from contenders import (
    FORMS,
    measure_added_memory,
    prepare_inference,
    prepare_onnx_runtime,
    prepare_training,
    prepare_wavelets,
)
from turns import measure_median_ms, start_process, time_in_turn

from stsenet.registry.discovery import get_registry, get_short_name
from stsenet.registry.variants import resolve_variant

WORKLOADS = {"training": prepare_training, "inference": prepare_inference}
PAPER = ("paper", 19, 256)


def print_row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells), "|")


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def report_speedup(title, contender, baselines, **options):
    times = time_in_turn({"stsenet": contender, **baselines}, **options)
    stsenet_ms = times.pop("stsenet")
    listed = ", ".join(f"{name} {times[name]:.1f}" for name in sorted(times, key=times.get))
    print_row(title, f"{stsenet_ms:.2f} ms", listed, min(times.values()) / stsenet_ms)


def report_training():
    for batch, forms in ((32, FORMS), (128, ["compiled"])):
        baselines = {form: (prepare_training, form, batch) for form in forms}
        report_speedup(
            f"training step, batch {batch}", (prepare_training, "stsenet", batch), baselines, rounds=3
        )


def report_bulk_inference():
    baselines = {f"ONNX Runtime at {batch}:": (prepare_onnx_runtime, batch) for batch in (1, 4, 16)}
    report_speedup("bulk inference", (prepare_inference, "stsenet", 128), baselines, rounds=3)


def report_memory():
    peaks = []
    for form in ("stsenet", "eager"):
        with start_process() as pool:
            peaks.append(pool.submit(measure_added_memory, form).result())
    for title, fast, eager in zip(("one step", "three steps"), *peaks, strict=True):
        print_row(f"memory at batch 128, {title}", f"{fast:.0f} MB", f"eager {eager:.0f}", eager / fast)


def report_wavelets():
    baselines = {"ptwt": (prepare_wavelets, "ptwt")}
    report_speedup("wavelets, forward and backward", (prepare_wavelets, "stsenet"), baselines, rounds=3)


def report_filters():
    for title, prepare in WORKLOADS.items():
        jobs = {name: (prepare, (name, 19, 2048), 8, (19, 4096)) for name in ("paper", "fir", "sinc")}
        times = time_in_turn(jobs, rounds=15)
        paper_ms = times.pop("paper")
        for name, ms in times.items():
            print_row(
                f"`{name}` at 2048 Hz, {title}", f"{ms:.1f} ms", f"`paper` {paper_ms:.1f}", ms / paper_ms
            )


def report_startup():
    for name in ("--help", "list"):
        print_row(f"`stsenet {name}`", f"{measure_startup(name):.2f} s", "", "")


def report_commands(epochs=4, hours=4):
    jobs = {"training": (prepare_training, PAPER, 32), "inference": (prepare_inference, PAPER, 64)}
    model_ms = time_in_turn(jobs, rounds=3)
    with tempfile.TemporaryDirectory() as directory:
        seconds = measure_ablation(Path(directory), epochs)
    model_s = STUDY_WINDOW_COUNT * (epochs * model_ms["training"] + model_ms["inference"]) / 1e3
    print_row(
        f"`ablate`, {epochs} epochs", f"{seconds:.0f} s", f"the model alone, {model_s:.0f}", seconds / model_s
    )
    with tempfile.TemporaryDirectory() as directory:
        hour_s, short_mb, long_mb = measure_predictions(Path(directory), hours)
    model_s = HOUR_WINDOW_COUNT * model_ms["inference"] / 1e3
    print_row(
        "`predict`, each further hour", f"{hour_s:.1f} s", f"the model alone, {model_s:.1f}", hour_s / model_s
    )
    print_row(
        f"`predict` on {hours} h, private memory",
        f"{long_mb:.0f} MB",
        f"1 h: {short_mb:.0f}",
        long_mb / short_mb,
    )


def report_previous(checkout, epochs=4, hours=4):
    """Compare with another version. A ratio above 1 is this version's advantage."""

    def print_pair(title, unit, current, previous):
        print_row(title, f"{current:.2f} {unit}", f"previous {previous:.2f}", previous / current)

    jobs = {
        "training step, batch 32": (prepare_training, "stsenet", 32),
        "training step, batch 128": (prepare_training, "stsenet", 128),
        "bulk inference": (prepare_inference, "stsenet", 128),
        "one window": (prepare_inference, "stsenet", 1),
        "wavelets, forward and backward": (prepare_wavelets, "stsenet"),
    }
    checkouts = {"current": None, "previous": checkout}
    for title, job in jobs.items():
        print_pair(title, "ms", *time_in_turn(dict.fromkeys(checkouts, job), 7, checkouts=checkouts).values())
    figures = []
    for source in checkouts.values():
        with start_process(source) as pool:
            one_step_mb, three_steps_mb = pool.submit(measure_added_memory, "stsenet").result()
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            ablation_s = measure_ablation(Path(first), epochs, source)
            hour_s, _, prediction_mb = measure_predictions(Path(second), hours, source)
        figures.append(
            {
                ("memory at batch 128, one step", "MB"): one_step_mb,
                ("memory at batch 128, three steps", "MB"): three_steps_mb,
                (f"`ablate`, {epochs} epochs", "s"): ablation_s,
                ("`predict`, each further hour", "s"): hour_s,
                (f"`predict` on {hours} h, private memory", "MB"): prediction_mb,
                **{(f"`stsenet {name}`", "s"): measure_startup(name, source) for name in ("--help", "list")},
            }
        )
    for key in figures[0]:
        print_pair(*key, figures[0][key], figures[1][key])


def report_scaling():
    sizes = {"base": (8, (19, 1280)), "batch": (80, (19, 1280)), "window": (8, (19, 12800))}
    for title, prepare in WORKLOADS.items():
        times = time_in_turn({name: (prepare, PAPER, *size) for name, size in sizes.items()}, rounds=2)
        batch_ms = {name: ms * sizes[name][0] for name, ms in times.items()}
        base_ms = batch_ms.pop("base")
        for name, ms in batch_ms.items():
            print_row(
                f"{title}, ten times the {name}", f"{ms:.0f} ms", f"batch 8: {base_ms:.0f}", ms / base_ms
            )


def report_variants():
    shapes = [(1, 128), (1, 2048), (19, 256), (19, 1024), (64, 128), (64, 2048)]
    print("\nms a window of 2 s in batches of 8, for training / inference, at channels × Hz:")
    print_header("variant", *(f"{n_chans} × {sfreq}" for n_chans, sfreq in shapes))
    for name in get_registry().get_variants():
        if resolve_variant(name).parts:
            cells = []
            for n_chans, sfreq in shapes:
                jobs = (
                    prepare((name, n_chans, sfreq), 8, (n_chans, 2 * sfreq)) for prepare in WORKLOADS.values()
                )
                cells.append(" / ".join(f"{measure_median_ms(*job, 0.1, min_calls=3):.1f}" for job in jobs))
            print_row(get_short_name(name), *cells)


def report_gpu(table, previous):
    print()
    options = [f"--{name}={value}" for name, value in (("table", table), ("previous", previous)) if value]
    subprocess.run([sys.executable, Path(__file__).with_name("gpu.py"), *options], check=True)


CPU_SECTIONS = {
    "training": report_training,
    "bulk-inference": report_bulk_inference,
    "memory": report_memory,
    "wavelets": report_wavelets,
    "filters": report_filters,
    "startup": report_startup,
    "commands": report_commands,
    "scaling": report_scaling,
}
SECTION_NAMES = [*CPU_SECTIONS, "previous", "gpu", "variants"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"any of {', '.join(SECTION_NAMES)}. By default all but variants"
    )
    parser.add_argument("--previous", type=Path, help="a checkout of another version, to time beside this")
    parser.add_argument("--table", type=Path, help="the recordings for the ablation on a GPU")
    options = parser.parse_args()
    names = options.sections or [
        *CPU_SECTIONS,
        *["previous"] * bool(options.previous),
        *["gpu"] * torch.cuda.is_available(),
    ]
    if unknown := set(names) - set(SECTION_NAMES):
        parser.error(f"there is no section {min(unknown)!r}. The choices are: {', '.join(SECTION_NAMES)}.")
    if "previous" in names and not (options.previous and (options.previous / "core").is_dir()):
        parser.error("the section previous needs --previous, with the directory of a checkout.")
    sys.stdout.reconfigure(line_buffering=True)
    if set(names) & {*CPU_SECTIONS, "previous"}:
        print_header("what", "stsenet", "compared with", "ratio")
    sections = CPU_SECTIONS | {
        "previous": partial(report_previous, options.previous),
        "gpu": partial(report_gpu, options.table, options.previous),
        "variants": report_variants,
    }
    for name, report in sections.items():
        if name in names:
            report()


if __name__ == "__main__":
    main()

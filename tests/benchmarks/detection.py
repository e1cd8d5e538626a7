"""Measure seizure detection: `python tests/benchmarks/detection.py CHBMIT SIENA EEGMAT`."""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import psutil

import stsenet
from stsenet.data.labels.seizures.detection import read_detection_cohort
from stsenet.data.listing import ExclusionLog
from stsenet.data.simulate import write_edf
from stsenet.metrics.detection.scoring import Stretch

LONG_HOURS = 5
MEASURES = ("across", "within", "transfer", "predict")


def measure_command(*arguments):
    """Return a command's user and system seconds, its workers' included, and its peak memory in MB."""
    command = [sys.executable, "-m", "stsenet", *map(str, arguments)]
    child, seconds, peak = psutil.Popen(command, stdout=sys.stderr), {}, 0
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for process in (child, *child.children(recursive=True)):
                seconds[process.pid] = sum(process.cpu_times()[:2])
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.05)
    if child.returncode:
        raise ValueError(f"`stsenet {arguments[0]}` failed")
    return sum(seconds.values()), peak / 1e6


def read_stretches(directory, patients=None):
    """Return each recording with its seizures."""
    cohort = read_detection_cohort(directory, ExclusionLog(), patients=patients, window_s=4, sfreq=128)
    seizures = cohort.attributes["seizures"]
    return [
        Stretch(
            entry.listing.subject,
            recording.name,
            np.arange(0),
            0,
            round(recording.duration),
            seizures[recording.name],
        )
        for entry, recording in zip(cohort.entries, cohort.recordings, strict=True)
    ]


def write_shifted_table(path, stretches, seed):
    """Write a recordings table in which each seizure has a random onset within its recording."""
    rng, rows = np.random.default_rng(seed), []
    for stretch in stretches:
        lengths = np.diff(np.reshape(stretch.annotations, (-1, 2))).ravel()
        onsets = (
            np.sort(rng.uniform(0, stretch.end - lengths.sum(), len(lengths))).round()
            + lengths.cumsum()
            - lengths
        )
        events = [("seizure", *event) for event in zip(onsets, lengths, strict=True)] or [
            ("bckg", 0, stretch.end)
        ]
        rows += [(stretch.path, stretch.subject, *event) for event in events]
    pd.DataFrame(rows, columns=["path", "subject", "label", "onset", "duration"]).to_csv(path, index=False)


class Benchmark:
    """The measures of one variant. Each method returns its rows of the table."""

    def __init__(self, options, data, variant, directory):
        self.options, self.directory = options, Path(tempfile.mkdtemp(prefix=f"{variant}-", dir=directory))
        self.study = {"task": "seizure-detection", "data": data, "variants": [variant]}

    @cached_property
    def model(self):
        stsenet.train(self.study, self.directory / "model", device="cpu")
        return self.directory / "model"

    def run_study(self, split):
        path, results = self.directory / f"{split}.json", self.directory / split
        path.write_text(json.dumps(self.study | {"split": split}))
        seconds, _ = measure_command(
            "ablate", path, "--out", results, "--jobs", self.options.jobs, "--device", "cpu"
        )
        row = pd.read_csv(results / "summary.csv").iloc[0]
        scores = f"{row.f1:.2f}; {row.detected:g} of {row.seizures:g} seizures; "
        return f"{scores}{row.false_alarms_per_day:.1f} false alarms a day; p = {row.p_chance:.2g}", seconds

    def measure_across(self):
        scores, seconds = self.run_study("cross-subject")
        return {"event F1, each patient held out": scores, "CPU time of that study": f"{seconds:.0f} s"}

    def measure_within(self):
        return {"event F1 within a patient": self.run_study("within-subject")[0]}

    def measure_transfer(self):
        model, counts = stsenet.load(self.model), np.zeros(2)
        for stretch in read_stretches(self.options.siena):
            events = stsenet.predict(model, stretch.path).attrs["events"]
            bounds = [(event["onset"], event["onset"] + event["duration"]) for event in events]
            counts += stretch.count_events(np.reshape(bounds, (-1, 2)))[:2]
        alarms = stsenet.predict(model, sorted(self.options.eegmat.glob("*.edf"))).attrs["events"]
        found = f"{counts[1]:g} of {counts[0]:g} ({counts[1] / counts[0]:.0%})"
        return {"seizures found in Siena; alarms in eegmat": f"{found}; {len(alarms)}"}

    def measure_predict(self):
        source = edfio.read_edf(min(self.options.chbmit.rglob("*.edf")))
        sfreq, results = source.signals[0].sampling_frequency, []
        for hours in (1, LONG_HOURS):
            signals = (np.resize(signal.data, round(hours * 3600 * sfreq)) for signal in source.signals)
            path = self.directory / f"{hours}.edf"
            write_edf(path, signals, sfreq, source.labels, start=source.startdatetime)
            results.append(
                measure_command(
                    "predict", self.model, path, "--events", path.with_suffix(".tsv"), "--device", "cpu"
                )
            )
            path.unlink()
        (short_s, short_mb), (long_s, long_mb) = results
        name = f"CPU time of predict, each further hour of {len(source.labels)} channels at {sfreq:g} Hz"
        memory = f"{short_mb:.0f} MB for 1 h, {long_mb:.0f} MB for {LONG_HOURS} h"
        return {name: f"{(long_s - short_s) / (LONG_HOURS - 1):.2f} s; {memory}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("chbmit", "siena", "eegmat"):
        parser.add_argument(name, type=lambda text: Path(text).resolve(), help="A directory of recordings.")
    parser.add_argument("--variant", action="append", help="A variant beside detector. Repeatable.")
    parser.add_argument("--measure", action="append", choices=MEASURES, help="Only this. Repeatable.")
    parser.add_argument("--patients", nargs="+", help="Only these cases of CHB-MIT.")
    parser.add_argument("--shift", type=int, metavar="SEED", help="Move CHB-MIT's seizures to random times.")
    parser.add_argument("--jobs", type=int, default=1, help="How many runs execute at once.")
    parser.add_argument("--out", type=Path, help="An existing directory that keeps the reports and models.")
    options, lines = parser.parse_args(), ["| variant | measure | result |", "| --- | --- | --- |"]
    with tempfile.TemporaryDirectory() as directory:
        data = {"path": str(options.chbmit), "patients": options.patients}
        if options.shift is not None:
            data = {"path": str(Path(directory) / "shifted.csv")}
            write_shifted_table(data["path"], read_stretches(options.chbmit, options.patients), options.shift)
        for variant in dict.fromkeys(["detector", *(options.variant or [])]):
            benchmark = Benchmark(options, data, variant, options.out or directory)
            for measure in options.measure or MEASURES:
                try:
                    rows = getattr(benchmark, f"measure_{measure}")()
                except ValueError as error:
                    rows = {measure: f"not measured: {error}"}
                lines += [f"| {variant} | {name} | {result} |" for name, result in rows.items()]
    print("\n".join(lines))


if __name__ == "__main__":
    main()

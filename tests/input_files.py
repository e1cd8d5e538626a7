"""Small simulated input files, for the tests of readers, tables and patient directories."""

from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import mne
import numpy as np

from stsenet.data import simulate
from stsenet.data.ingestion import plan_dataset
from stsenet.data.io.readers import open_recording
from stsenet.objectives import Classes, Numbers
from stsenet.tasks.labelled import LabelledDataSettings, SpanLabeler

SFREQ = 64
CHANNELS = ("C3", "C4", "Cz")
START = datetime(2020, 1, 1, 10)


class AnyClasses(Classes):
    """Accepts a single class, as many tests of reading have one."""

    @classmethod
    def encode_labels(cls, labels):
        classes, targets = np.unique(labels, return_inverse=True)
        return cls(tuple(classes)), targets


def create_signal(seed=0, duration_s=20, channel_count=3, sfreq=SFREQ):
    return np.random.default_rng(seed).normal(0, 20, (channel_count, round(duration_s * sfreq)))


def create_raw(signal_uv, labels=CHANNELS, types="eeg", sfreq=SFREQ, annotations=(), **options):
    info = mne.create_info(list(labels), sfreq, types)
    scales = [[1 if kind == "stim" else 1e-6] for kind in info.get_channel_types()]
    raw = mne.io.RawArray(signal_uv * scales, info, verbose="error", **options)
    if annotations:
        raw.set_annotations(mne.Annotations(*zip(*annotations, strict=True)), verbose="error")
    return raw


def write_edf(path, signal=None, labels=CHANNELS, *, seed=0, sfreq=SFREQ, start=START, annotations=()):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    signal = create_signal(seed, channel_count=len(labels), sfreq=sfreq) if signal is None else signal
    simulate.write_edf(path, signal, sfreq, labels, start=start, annotations=annotations)
    return Path(path)


def write_text(path, text):
    """Write `text`. In a TSV file, a comma stands for a tab."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(",", "\t") if path.suffix == ".tsv" else text, encoding="utf-8")
    return path


def write_brainvision(path, signal, markers=()):
    common = f"[Common Infos]\nCodepage=UTF-8\nDataFile={path.stem}.eeg\n"
    channels = "".join(f"Ch{row + 1}={label},,1,uV\n" for row, label in enumerate(CHANNELS))
    write_text(
        path,
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile={path.stem}.vmrk\n"
        f"DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=3\n"
        f"SamplingInterval={1e6 / SFREQ}\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel "
        f"Infos]\n{channels}",
    )
    lines = "".join(f"Mk{index + 1}={marker}\n" for index, marker in enumerate(markers))
    write_text(
        path.with_suffix(".vmrk"),
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n{lines}",
    )
    signal.T.astype("<f4").tofile(path.with_suffix(".eeg"))
    return path


def read_samples(source, **options):
    recording = open_recording(source, **options)
    return recording.read(recording.channels, 0, recording.segments[-1].stop)


def plan_entries(path, window_s=2, step_s=None, numeric_labels=False, **options):
    """Return the entries that have windows, their windowing, and the reason for each exclusion."""
    data = {"path": str(path), "window_s": window_s, "step_s": step_s, **options}
    if data.get("events"):
        data["events"] = {str(name): label for name, label in data["events"].items()}
    settings = SimpleNamespace(data=LabelledDataSettings.model_construct(**data), confounds=[])
    labeler = SpanLabeler(settings, Numbers if numeric_labels else AnyClasses)
    [cohort] = labeler.read_cohorts(Path(path), None)
    plan = plan_dataset(cohort, labeler, cohort.windowing)
    entries = [cohort.entries[index] for index in plan.metadata.entry.unique()]
    return entries, cohort.windowing, dict(cohort.log.list_exclusions())


def list_windows(path, **options):
    """Return the onset and label of each window."""
    entries, windowing, _ = plan_entries(path, **options)
    return [
        (round(onset, 6), entry.label)
        for entry in entries
        for onset in windowing.compute_onsets(entry.recording, entry.span).tolist()
    ]


def read_windows(path, **options):
    entries, windowing, _ = plan_entries(path, **options)
    return np.concatenate(
        [block for entry in entries for _, block in windowing.read(entry.recording, [entry.span])]
    )

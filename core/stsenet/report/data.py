"""The report's account of the data that went in, and of what was left out."""

import numpy as np
import pandas as pd

from stsenet.data.listing import group_exclusions
from stsenet.metrics.records import DatasetRecord, StudyRecord
from stsenet.report.section import Section, TextTable


def describe_data(study: StudyRecord) -> list[Section]:
    """Return the sections on the data and on the exclusions."""
    groups = group_exclusions(study.exclusions)
    exclusions = [["why", "what"], *([reason, "; ".join(items)] for reason, items in groups.items())]
    return [
        Section("Data", summarize_datasets(study), [_tabulate_windows(study)]),
        Section("Left out", tables=[exclusions]) if study.exclusions else Section("Left out", "Nothing."),
    ]


def summarize_datasets(study: StudyRecord) -> str:
    """Count the subjects, recordings and windows, and name the channels and the rate."""
    datasets = list(study.datasets.values())
    metadata = pd.concat([dataset.metadata[["subject", "path"]] for dataset in datasets])
    layouts = {(tuple(dataset.channels), dataset.sfreq) for dataset in datasets}
    (channels, sfreq), counts = min(layouts), sorted(len(channels) for channels, _ in layouts)
    signals = (
        f"{format_count(len(channels), 'channel')} ({', '.join(channels)}) at {sfreq:g} Hz"
        if len(layouts) == 1
        else f"{counts[0]} to {counts[-1]} channels, chosen for each subject"
    )
    window_s, step_s = datasets[0].window_s, datasets[0].step_s
    step = "" if np.isclose(step_s, window_s) else f", one every {step_s:g} s,"
    return (
        f"The data were {format_count(len(metadata), 'window')} of {window_s:g} s{step} from "
        f"{format_count(metadata.path.nunique(), 'recording')} of "
        f"{format_count(metadata.subject.nunique(), 'subject')}, with {signals}."
    )


def format_count(count: int, noun: str) -> str:
    """Return "1 window" or "1,200 windows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _tabulate_windows(study: StudyRecord) -> TextTable:
    """A row for each class or, where each subject has a dataset of its own, for each subject."""
    if len(study.datasets) == 1:
        return _tabulate_targets(*study.datasets.values())
    rows = [
        [name, f"{len(dataset.metadata):,}", f"{dataset.sfreq:g}", ", ".join(dataset.channels)]
        for name, dataset in study.datasets.items()
    ]
    return [["subject", "windows", "rate (Hz)", "channels"], *rows]


def _tabulate_targets(dataset: DatasetRecord) -> TextTable:
    metadata = dataset.metadata
    if not dataset.labels:
        targets = metadata.target.to_numpy()
        values = [f"{value:.4g}" for value in (*np.quantile(targets, [0, 0.5, 1]), targets.std())]
        return [["", "minimum", "median", "maximum", "standard deviation"], ["label", *values]]
    rows = [
        [
            label,
            f"{(metadata.target == index).sum():,}",
            str(metadata.subject[metadata.target == index].nunique()),
        ]
        for index, label in enumerate(dataset.labels)
    ]
    return [["class", "windows", "subjects"], *rows]

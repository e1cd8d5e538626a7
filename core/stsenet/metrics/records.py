"""What a study stores. Every table and figure is a function of a `StudyRecord`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class RunResult:
    """The held-out predictions of one estimator on one fold with one seed.

    Attributes
    ----------
    indices : numpy.ndarray of int, shape (n,)
        The held-out rows of the dataset's metadata, ascending.
    outputs : numpy.ndarray of float32, shape (n, labels) or (n, 1)
        Class probabilities or, for regression, predicted values.
    arrays : mapping of str to numpy.ndarray
        Further predictions that the task needs. Those named ``band:<name>`` and ``channel:<name>`` are
        `outputs` with that band or channel removed.
    details : mapping
        JSON data: ``parameters``, ``train_seconds``, and what the predictor and the task add.
    """

    indices: np.ndarray
    outputs: np.ndarray
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RunRecord:
    """A run's position in its study, with its result or, if it failed, its error."""

    variant: str
    dataset: str
    fold: int
    seed: int
    result: RunResult | None
    error: str = ""

    def __str__(self) -> str:
        return format_run_name(self.variant, self.dataset, self.fold, self.seed)


def format_run_name(variant: str, dataset: str, fold: int, seed: int) -> str:
    """Return a run's name in messages, such as "paper, fold 2, seed 0"."""
    return ", ".join(filter(None, (variant, dataset, f"fold {fold}", f"seed {seed}")))


@dataclass(frozen=True, eq=False)
class DatasetRecord:
    """A `WindowDataset` without its samples."""

    metadata: pd.DataFrame
    labels: Sequence[str]
    channels: Sequence[str]
    sfreq: float
    window_s: float
    step_s: float
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class StudyRecord:
    """A finished study.

    Attributes
    ----------
    settings : mapping
        The study file with every default filled in, as JSON data.
    variants, references : sequence of str
        The rows of the comparison. The first variant is the baseline. References run with one seed.
    datasets : mapping of str to DatasetRecord
        By `RunRecord.dataset`.
    runs : sequence of RunRecord
        In the order of the variants and then the references.
    grids : mapping of str to list of str
        For each variant that a grid swept, its own name and those of its points.
    is_selection : bool
        Whether `variants` are only some of those that `settings` defines.
    exclusions : sequence of (str, str)
        What was left out of the data, and why.
    versions : mapping of str to str
        The software that computed the runs.
    citations : sequence of str
        The publications that the variants' components name.
    file_hashes : sequence of str
        Of each recording's resolved path, which shows the files that data sets share.
    """

    settings: Mapping[str, Any]
    variants: Sequence[str]
    references: Sequence[str]
    datasets: Mapping[str, DatasetRecord]
    runs: Sequence[RunRecord]
    grids: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_selection: bool = False
    exclusions: Sequence[Sequence[str]] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    citations: Sequence[str] = ()
    file_hashes: Sequence[str] = ()

    def average_outputs(self, runs: Sequence[RunRecord], keys: Sequence[str]) -> pd.DataFrame:
        """Return the mean outputs of `runs` on the study's one dataset, by its columns `keys`."""
        [dataset], results = self.datasets.values(), [run.result for run in runs if run.result]
        windows = dataset.metadata[list(keys)].iloc[np.concatenate([result.indices for result in results])]
        outputs = np.concatenate([result.outputs for result in results], dtype=float)
        return pd.DataFrame(outputs, pd.MultiIndex.from_frame(windows)).groupby(level=list(keys)).mean()

    def group_runs(self) -> dict[str, list[RunRecord]]:
        """Return the runs of each variant and then of each reference, failed ones included."""
        groups: dict[str, list[RunRecord]] = {name: [] for name in (*self.variants, *self.references)}
        for run in self.runs:
            groups[run.variant].append(run)
        return groups

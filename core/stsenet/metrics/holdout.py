"""Which windows and subjects each fold of a study held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stsenet.metrics.records import StudyRecord


class HeldOutFold(NamedTuple):
    """The held-out windows of one fold.

    Attributes
    ----------
    targets : numpy.ndarray, shape (windows,)
    subjects : numpy.ndarray of int, shape (subjects of the fold,)
        Indices into `Holdout.subjects`.
    groups : numpy.ndarray of int, shape (windows,)
        Each window's subject, as an index into this fold's `subjects`.
    """

    targets: np.ndarray
    subjects: np.ndarray
    groups: np.ndarray

    def sum_by_subject(self, values: np.ndarray) -> np.ndarray:
        """Sum (windows,) `values` into (subjects of the fold,)."""
        return np.bincount(self.groups, values, len(self.subjects))


@dataclass(frozen=True, eq=False)
class Holdout:
    """The held-out windows of a study with one dataset. They are the same for every variant and seed.

    Attributes
    ----------
    subjects : numpy.ndarray of str, shape (subjects,)
        Those with held-out windows, in the order of the metadata.
    clusters : numpy.ndarray of int, shape (subjects,)
        Subjects that share a trained model, directly or through other subjects, have the same number.
        Across subjects it is the fold. With models for each subject, each has its own.
    folds : mapping of int to HeldOutFold
    labels : tuple of str
        The class names. Empty for regression.
    has_overlap : bool
        Whether a fold's models train on held-out windows of other folds and other subjects.
    is_confounded_with_time : bool
        Whether each class is one block of a subject's time, on which folds both train and test.
    """

    subjects: np.ndarray
    clusters: np.ndarray
    folds: Mapping[int, HeldOutFold]
    labels: tuple[str, ...]
    has_overlap: bool
    is_confounded_with_time: bool

    def concatenate_folds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the subject index and the target of every held-out window."""
        subjects = np.concatenate([fold.subjects[fold.groups] for fold in self.folds.values()])
        return subjects, np.concatenate([fold.targets for fold in self.folds.values()])


def read_holdout(study: StudyRecord) -> Holdout:
    """Recover the folds from the runs that have a result, of which there must be one."""
    [dataset] = study.datasets.values()
    indices = dict(sorted({run.fold: run.result.indices for run in study.runs if run.result}.items()))
    codes, names = pd.factorize(dataset.metadata.subject)
    held_out = np.unique(codes[np.concatenate(list(indices.values()))])
    codes, targets = np.searchsorted(held_out, codes), dataset.metadata.target.to_numpy()
    folds = {
        number: HeldOutFold(targets[rows], *np.unique(codes[rows], return_inverse=True))
        for number, rows in indices.items()
    }
    has_overlap = dataset.attributes["has_overlap"]
    is_confounded = dataset.attributes.get("is_confounded_with_time", False)
    clusters = find_clusters([fold.subjects for fold in folds.values()], len(held_out))
    return Holdout(
        np.asarray(names)[held_out], clusters, folds, tuple(dataset.labels), has_overlap, is_confounded
    )


def find_clusters(fold_subjects: list[np.ndarray], subject_count: int) -> np.ndarray:
    """Number the connected components of the graph that joins each fold to its subjects."""
    fold_count = len(fold_subjects)
    fold_nodes = np.repeat(np.arange(fold_count), list(map(len, fold_subjects)))
    edges = (fold_nodes, fold_count + np.concatenate(fold_subjects))
    graph = coo_array((np.ones(len(fold_nodes)), edges), shape=(fold_count + subject_count,) * 2)
    return connected_components(graph, directed=False)[1][fold_count:]

"""The interface between a task's metrics and the statistics over subjects."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from stsenet.metrics.holdout import HeldOutFold, Holdout
from stsenet.metrics.records import RunRecord
from stsenet.statistics.scores import Score

Sums = Mapping[str, np.ndarray]
"""Arrays by name, with an axis of subjects, that add up over folds."""


class SubjectValues(NamedTuple):
    """A score written as a weighted mean over subjects, so that its spread gives its interval.

    For a score that is no mean, such as kappa, a value is the score plus the subject's first-order effect.

    Attributes
    ----------
    values : numpy.ndarray, shape (seeds, subjects)
    weights : numpy.ndarray, shape (subjects,)
        Zero for a subject that does not contribute.
    """

    values: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class ScoredVariant:
    """All that the tables need of a variant's runs.

    Attributes
    ----------
    run_scores : mapping of RunRecord to mapping
        The columns of ``results.csv``, for the runs with a result.
    sums : mapping of str to numpy.ndarray, shape (seeds, subjects, ...)
    subject_scores : numpy.ndarray, shape (seeds, subjects)
        The compared score. NaN where failed runs left no prediction.
    """

    run_scores: Mapping[RunRecord, Mapping[str, float]]
    sums: Sums
    subject_scores: np.ndarray


class Scorer(ABC):
    """A task's metrics on the held-out windows of one study.

    Attributes
    ----------
    scores : tuple of Score
        Those of ``summary.csv``. The first is compared. The first two are in ``results.csv``.
    weights : numpy.ndarray, shape (subjects,)
        Each subject's weight in the compared score.
    """

    scores: tuple[Score, ...]
    weights: np.ndarray
    proportions: tuple[Score, ...] = ()
    """Those of `scores` that are shares of subjects."""

    def __init__(self, holdout: Holdout) -> None:
        self.holdout = holdout

    @abstractmethod
    def weigh_windows(self, fold: HeldOutFold) -> np.ndarray:
        """Return the (windows,) weights whose sum over a subject's windows in all folds is its weight."""

    @abstractmethod
    def score_windows(self, fold: HeldOutFold, outputs: np.ndarray) -> np.ndarray:
        """Return the (windows,) values whose weighted mean is the compared score."""

    @abstractmethod
    def score_run(self, fold: HeldOutFold, outputs: np.ndarray) -> tuple[dict[str, float], Sums]:
        """Return a run's columns of ``results.csv``, and (subjects of the fold, ...) sums for `linearize`."""

    @abstractmethod
    def linearize(self, sums: Sums) -> dict[str, SubjectValues]:
        """Return each score after the first, from (seeds, subjects, ...) sums over all folds."""

    def create_tables(self, variants: Mapping[str, ScoredVariant]) -> dict[str, pd.DataFrame]:
        """Return further CSV files by name, for the variants and references without a failed run."""
        return {}

    def score_variant(self, runs: Sequence[RunRecord]) -> ScoredVariant:
        """Score the runs of one variant or reference."""
        seeds = {seed: index for index, seed in enumerate(dict.fromkeys(run.seed for run in runs))}
        shape = (len(seeds), len(self.weights))
        run_scores, totals = {}, {"score": np.zeros(shape), "weight": np.zeros(shape)}
        for run in runs:
            if not run.result:
                continue
            fold, outputs = self.holdout.folds[run.fold], run.result.outputs
            run_scores[run], sums = self.score_run(fold, outputs)
            weight = fold.sum_by_subject(self.weigh_windows(fold))
            for name, values in {**sums, "score": self.sum_scores(fold, outputs), "weight": weight}.items():
                if name not in totals:
                    totals[name] = np.zeros(shape + values.shape[1:])
                totals[name][seeds[run.seed], fold.subjects] += values
        with np.errstate(invalid="ignore"):
            return ScoredVariant(run_scores, totals, totals["score"] / totals["weight"])

    def sum_scores(self, fold: HeldOutFold, outputs: np.ndarray) -> np.ndarray:
        """Return the weighted sum of `score_windows` for each subject of the fold."""
        return fold.sum_by_subject(self.weigh_windows(fold) * self.score_windows(fold, outputs))

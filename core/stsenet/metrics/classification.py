"""The scores of the task `classification`, and its confusion matrices."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stsenet.metrics.holdout import HeldOutFold, Holdout
from stsenet.metrics.scorer import ScoredVariant, Scorer, SubjectValues, Sums
from stsenet.statistics.scores import AUC, Score

CONTROL_LABEL = re.compile(
    r"(healthy|control|normal|negative|non?\b|non)[\w -]*|hc|cn|nc|td|ctr?l", re.IGNORECASE
)
KAPPA = Score("kappa", "kappa", minimum=-1, chance=0)
SUBJECT_AUC = Score("subject_auc", "AUC by subject", chance=0.5)


class ClassificationScorer(Scorer):
    """Balanced accuracy, AUC and kappa over windows and, where each subject has one label, over subjects."""

    def __init__(self, holdout: Holdout, positive_label: object = None) -> None:
        super().__init__(holdout)
        self.class_count = len(holdout.labels)
        counts = np.zeros((len(holdout.subjects), self.class_count))
        np.add.at(counts, holdout.concatenate_folds(), 1)
        has_class = counts > 0
        # Each class has the weight 1, which its subjects share, even with few patients and many controls.
        class_weights = has_class / np.maximum(has_class.sum(axis=0), 1)
        self.weights = class_weights.sum(axis=1)
        self._window_weights = class_weights / np.maximum(counts, 1)
        self._subject_targets = counts.argmax(axis=1)
        self.has_subject_labels = bool((has_class.sum(axis=1) == 1).all())

        chance = 1 / self.class_count
        self.scores = (Score("balanced_accuracy", "balanced accuracy", chance=chance), AUC, KAPPA)
        if self.has_subject_labels:
            by_subject = Score("subject_balanced_accuracy", "balanced accuracy by subject", chance=chance)
            self.scores += (by_subject, SUBJECT_AUC)
        if self.has_subject_labels and self.class_count == 2:
            self._positive = positive = find_positive_class(holdout.labels, positive_label)
            self.proportions = (
                Score("subject_sensitivity", f"sensitivity ({holdout.labels[positive]})"),
                Score("subject_specificity", f"specificity ({holdout.labels[1 - positive]})"),
            )
            self.scores += self.proportions

    def weigh_windows(self, fold: HeldOutFold) -> np.ndarray:
        return self._window_weights[fold.subjects[fold.groups], fold.targets]

    def score_windows(self, fold: HeldOutFold, outputs: np.ndarray) -> np.ndarray:
        return compute_votes(outputs)[np.arange(len(outputs)), fold.targets]

    def score_run(self, fold: HeldOutFold, outputs: np.ndarray) -> tuple[dict[str, float], Sums]:
        shape = (len(fold.subjects), self.class_count, self.class_count)
        cells = fold.groups * self.class_count + fold.targets
        columns = [np.bincount(cells, votes, shape[0] * shape[1]) for votes in compute_votes(outputs).T]
        confusion = np.stack(columns, axis=-1).reshape(shape)
        sums: dict[str, np.ndarray] = {"confusion": confusion}
        total = confusion.sum(axis=0)
        class_sizes = total.sum(axis=1)
        recalls = total.diagonal()[class_sizes > 0] / class_sizes[class_sizes > 0]
        scores = {"balanced_accuracy": recalls.mean(), "auc": np.nan}
        if (auc_values := decompose_auc(fold.targets, outputs)) is not None:
            scores["auc"] = auc_values.mean().round(12)
            sums["auc"] = fold.sum_by_subject(auc_values) / len(outputs)
            sums["auc_weight"] = np.bincount(fold.groups) / len(outputs)
        if self.has_subject_labels:
            sums["probabilities"] = np.stack([fold.sum_by_subject(column) for column in outputs.T], axis=-1)
        return scores, sums

    def linearize(self, sums: Sums) -> dict[str, SubjectValues]:
        confusion = sums["confusion"]
        values = {"kappa": _linearize_kappa(confusion)}
        if "auc" in sums:
            weights = sums["auc_weight"][0]
            values["auc"] = SubjectValues(sums["auc"] / np.where(weights > 0, weights, 1), weights)
        if self.has_subject_labels:
            targets = self._subject_targets
            probabilities = sums["probabilities"] / confusion.sum(axis=(2, 3)).round()[..., None]
            credits = compute_votes(probabilities)[:, np.arange(len(targets)), targets]
            values["subject_balanced_accuracy"] = SubjectValues(credits, self.weights)
            for index, score in enumerate(self.proportions):
                if (is_member := targets == (self._positive + index) % 2).any():
                    values[score.name] = SubjectValues(credits, is_member.astype(float))
            if len(set(targets)) > 1:
                auc_values = np.array([decompose_auc(targets, seed) for seed in probabilities])
                values["subject_auc"] = SubjectValues(auc_values, np.ones(len(targets)))
        return values

    def create_tables(self, variants: Mapping[str, ScoredVariant]) -> dict[str, pd.DataFrame]:
        """Return ``confusion.csv``: the held-out windows by label and prediction, averaged over seeds."""
        counts = np.array(
            [variant.sums["confusion"].sum(axis=1).mean(axis=0) for variant in variants.values()]
        )
        with np.errstate(invalid="ignore"):
            shares = counts / counts.sum(axis=-1, keepdims=True)
        labels = self.holdout.labels
        index = pd.MultiIndex.from_product(
            [variants, labels, labels], names=["variant", "label", "prediction"]
        )
        table = pd.DataFrame({"count": counts.ravel().round(9), "share": shares.ravel()}, index)
        return {"confusion.csv": table.reset_index()}


def find_positive_class(labels: Sequence[str], positive_label: object) -> int:
    """Return the index of `positive_label`. By default it is the second, unless that names controls."""
    if positive_label is not None:
        return labels.index(str(positive_label))
    return int(not CONTROL_LABEL.fullmatch(str(labels[1])) or bool(CONTROL_LABEL.fullmatch(str(labels[0]))))


def _linearize_kappa(confusion: np.ndarray) -> SubjectValues:
    """Take the subjects' effects from the jackknife over (seeds, subjects, classes, classes) counts."""
    subject_count, total = confusion.shape[1], confusion.sum(axis=1, keepdims=True)
    kappa = compute_kappa(total)
    omitted = compute_kappa(total - confusion)
    omitted = np.where(np.isfinite(omitted), omitted, kappa)
    effects = (subject_count - 1) * (omitted.mean(axis=1, keepdims=True) - omitted)
    return SubjectValues(kappa + effects, np.ones(subject_count))


def compute_votes(probabilities: np.ndarray) -> np.ndarray:
    """Give each row of (..., classes) `probabilities` one vote for its likeliest class. A tie shares it."""
    is_best = probabilities == probabilities.max(axis=-1, keepdims=True)
    return is_best / is_best.sum(axis=-1, keepdims=True)


def compute_kappa(confusion: np.ndarray) -> np.ndarray:
    """Return Cohen's kappa of (..., classes, classes) counts, or NaN where all agreement is expected."""
    total = confusion.sum(axis=(-2, -1))
    expected = (confusion.sum(axis=-1) * confusion.sum(axis=-2)).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return (total * np.trace(confusion, axis1=-2, axis2=-1) - expected) / (total**2 - expected)


def decompose_auc(targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray | None:
    """Split the mean AUC of each class that is present against the rest into a value for each example.

    Parameters
    ----------
    targets : numpy.ndarray of int, shape (n,)
    probabilities : numpy.ndarray, shape (n, classes)

    Returns
    -------
    numpy.ndarray of shape (n,), or None with only one class
        Their mean is the AUC, and their deviations from it are the first-order effects of DeLong's variance.
    """
    class_sizes = np.bincount(targets)
    present, count = np.flatnonzero(class_sizes), len(targets)
    if len(present) < 2:
        return None
    values = np.zeros(count)
    for label in present:
        is_positive, positive_share = targets == label, class_sizes[label] / count
        ranks = np.unique(probabilities[:, label], return_inverse=True)[1]
        positives = np.bincount(ranks, is_positive) / class_sizes[label]
        negatives = np.bincount(ranks, ~is_positive) / (count - class_sizes[label])
        negatives_below = negatives.cumsum() - negatives / 2
        positives_above = 1 - positives.cumsum() + positives / 2
        auc = positives @ negatives_below
        effects = (negatives_below - auc) / positive_share, (positives_above - auc) / (1 - positive_share)
        values += auc + np.where(is_positive, effects[0][ranks], effects[1][ranks])
    return values / len(present)

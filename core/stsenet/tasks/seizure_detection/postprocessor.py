"""Fit the rule of the detections by validation within the training data, and apply it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.interfaces.splitter import Fold
from stsenet.metrics.detection.runs import Trace, create_traces, select_examples
from stsenet.metrics.detection.scoring import Stretch, list_stretches, score_subjects
from stsenet.metrics.records import RunResult
from stsenet.seizures.detections import RULE_KIND, DetectionRule
from stsenet.seizures.excerpts import get_excerpt_span, join_windows
from stsenet.training.estimator import Predictor
from stsenet.training.postprocessor import FittedModel, Learner, Postprocessor

VALIDATION_FOLD_COUNT = 3
NEIGHBOUR_SIGMA = 0.5  # in steps of the grid
STEP_PENALTY = 0.15  # in F1, for a validation on two patients, or on two recordings of a single patient


class DetectionPostprocessor(Postprocessor):
    """Trains on an undersampled background, and chooses the rule from out-of-fold probabilities."""

    @property
    def candidates(self) -> list[list[float]]:
        """The smoothing lengths, the thresholds and the shortest durations."""
        detection = self.settings.detection
        return [detection.smoothing_s, detection.threshold, detection.min_duration_s]

    @property
    def max_fit_count(self) -> int:
        return 1 + VALIDATION_FOLD_COUNT * (max(map(len, self.candidates)) > 1)

    def get_fingerprint(self, dataset: WindowDataset) -> Any:
        table, attributes = dataset.metadata, dataset.attributes
        files = [list(attributes[name].values()) for name in ("seizures", "durations")]
        columns = [table.onset.to_numpy(), table.recording.to_numpy(), pd.factorize(table.subject)[0]]
        return [self.settings.detection.model_dump(), files, columns]

    def count_workload(self, plan: DatasetPlan, fold: Fold) -> tuple[int, int]:
        window_count = len(self._undersample(plan.metadata, fold.train, 0))
        return self.max_fit_count * window_count, len(fold.test) + len(fold.train) * (self.max_fit_count > 1)

    def fit(self, learn: Learner, dataset: WindowDataset, train: np.ndarray, seed: int) -> FittedModel:
        table, windowing = dataset.metadata, dataset.windowing
        assert windowing is not None

        def fit_predictor(indices: np.ndarray) -> Predictor:
            indices = self._undersample(table, indices, seed)
            return learn(indices, table.target.to_numpy()[indices])

        rules = [
            DetectionRule(*item)
            for item in product(*self.candidates, [windowing.window_s], [windowing.step_s])
        ]
        shape = tuple(map(len, self.candidates))
        criterion, unit_count = np.zeros(len(rules)), 1
        if masks := assign_validation_folds(table.iloc[train]) if len(rules) > 1 else []:
            probabilities = np.zeros(len(train))
            for mask in masks:
                probabilities[mask] = fit_predictor(train[~mask]).predict(dataset, train[mask])[:, 1]
            stretches = list_stretches(table, dataset.attributes, train)
            ictal = table.iloc[train].query("target == 1")
            unit_count = ictal["subject" if ictal.subject.nunique() > 1 else "recording"].nunique()
            for index, rule in enumerate(rules):
                if index % (shape[1] * shape[2]) == 0:  # the smoothing changes
                    traces = list(create_traces(rule, table, stretches, probabilities))
                events = [rule.find_events(trace.times, trace.scores) for trace in traces]
                criterion[index] = _rate_events(stretches, events)
        rule = rules[choose_grid_point(criterion.reshape(shape), unit_count)]
        details = {RULE_KIND: asdict(rule), "is_validated": bool(masks)}
        return FittedModel(fit_predictor(train), {RULE_KIND: asdict(rule)}, details)

    def predict(self, fitted: FittedModel, dataset: WindowDataset, test: np.ndarray) -> RunResult:
        result = super().predict(fitted, dataset, test)
        if fitted.predictor.model is None or not np.isfinite(result.outputs).all():
            return result
        rule, table = DetectionRule(**fitted.rule[RULE_KIND]), dataset.metadata
        traces = create_traces(
            rule, table, list_stretches(table, dataset.attributes, test), result.outputs[:, 1]
        )
        examples = select_examples(list(traces))
        excerpts = {
            f"excerpt:{kind}": _read_excerpt(dataset, *example[1:]) for kind, example in examples.items()
        }
        assert dataset.windowing is not None
        return replace(result, arrays=excerpts, details={"channels": dataset.windowing.output_channels})

    def _undersample(self, table: pd.DataFrame, indices: np.ndarray, seed: int) -> np.ndarray:
        is_seizure = table.target.to_numpy()[indices] == 1
        count = round(self.settings.detection.background_ratio * is_seizure.sum())
        return np.union1d(
            indices[is_seizure], np.random.default_rng(seed).permutation(indices[~is_seizure])[:count]
        )


def assign_validation_folds(rows: pd.DataFrame) -> list[np.ndarray]:
    """Return masks of whole patients or else whole recordings, each with a seizure, or no masks."""
    for column in ("subject", "recording"):
        groups = pd.factorize(rows[column])[0]
        seizure_counts = np.bincount(groups, rows.target)
        fold_count = min(VALIDATION_FOLD_COUNT, int(np.count_nonzero(seizure_counts)))
        folds = np.argsort(-seizure_counts, kind="stable").argsort()[groups] % max(fold_count, 1)
        masks = [folds == fold for fold in range(fold_count)]
        if masks and all(rows.target[~mask].nunique() == 2 for mask in masks):
            return masks
    return []


def choose_grid_point(f1_scores: np.ndarray, unit_count: int) -> int:
    """Return the flat index of the best score, after averaging each with its neighbours in the grid.

    Each step from the grid's middle has a penalty, which shrinks as the validation has more patients or
    recordings with a seizure.
    """
    distances = np.abs(np.indices(f1_scores.shape).T - np.array(f1_scores.shape) // 2).sum(axis=-1).T
    averages = scipy.ndimage.gaussian_filter(f1_scores, NEIGHBOUR_SIGMA, mode="nearest")
    return int(np.argmax(averages - STEP_PENALTY * distances / np.sqrt(max(unit_count - 1, 1))))


def _rate_events(stretches: Sequence[Stretch], events: Sequence[np.ndarray]) -> float:
    """Return the mean F1, reduced by the share of time by which the events outlast the seizures.

    In short recordings, an alarm that never ends would otherwise score well. A patient without a seizure or a
    false alarm has no error.
    """
    excess_s = sum(
        np.diff(found[:, :2]).sum() - np.diff(item.seizures).sum()
        for item, found in zip(stretches, events, strict=True)
    )
    share = max(0, excess_s) / sum(item.end - item.start for item in stretches)
    return (1 - share) * score_subjects(stretches, events).f1.fillna(1).mean()


def _read_excerpt(dataset: WindowDataset, trace: Trace, onset: float) -> np.ndarray:
    (start, end), onsets = get_excerpt_span(onset), trace.times - trace.rule.window_s
    is_near = (trace.times > start) & (onsets < end)
    signal = join_windows(
        onsets[is_near], dataset.read_windows(trace.stretch.rows[is_near]), dataset.sfreq, start
    )
    return signal.clip(-6e4, 6e4).astype(np.float16)

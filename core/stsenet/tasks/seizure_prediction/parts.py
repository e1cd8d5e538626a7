"""The labeler, the splitter and the postprocessor of seizure prediction."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.ingestion import Cohort, Labeler, Outcome
from stsenet.data.labels.seizures.patients import create_cohort, find_patients
from stsenet.data.listing import ExclusionLog
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.interfaces.splitter import Fold
from stsenet.metrics.prediction.runs import CLASS_NAMES, create_labels
from stsenet.metrics.records import RunResult
from stsenet.objectives import Classes, Objective
from stsenet.seizures.alarms import AlarmRule
from stsenet.seizures.controls import estimate_control_hours
from stsenet.seizures.fitting import fit_seizure_fold
from stsenet.seizures.folds import SPLITTERS, PooledSplitter, check_data, merge_cases
from stsenet.seizures.interval import Scorer
from stsenet.seizures.overview import describe_patient
from stsenet.seizures.scoring import FoldPredictions, predict_seizure_fold
from stsenet.tasks.labelled import choose_splitter as choose_plugin_splitter
from stsenet.tasks.seizure_prediction.pooling import pool_patients
from stsenet.tasks.seizure_prediction.settings import SeizureSettings
from stsenet.tasks.task import SplitChoice
from stsenet.training.estimator import Predictor
from stsenet.training.postprocessor import FittedModel, Learner, Postprocessor


class PreictalLabeler(Labeler):
    """Each patient is a cohort, unless a splitter pools them. Targets precede any learning."""

    def read_cohorts(self, path: Path, log: ExclusionLog) -> list[Cohort]:
        data = self.settings.data
        options = data.model_dump(include={"unit", "seizure_labels", "ignored_labels"})
        timelines = find_patients(path, data.patients, data.channels, log=log, **options)
        patients = {timeline.name: timeline for timeline in timelines}
        windows = data.model_dump(include={"window_s", "step_s", "sfreq"})
        cohorts = list(log.collect(patients, lambda name: create_cohort(patients[name], **windows)).values())
        return cohorts if self.settings.has_models_per_patient else [pool_patients(cohorts, **windows)]

    def assign_targets(self, table: pd.DataFrame, cohort: Cohort) -> tuple[Objective, np.ndarray]:
        labels = create_labels(table, cohort.attributes, self.settings.prediction)
        targets = np.where(labels.is_interictal, 0, -1).astype(np.int8)
        for lead in labels.usable_leads:
            targets[labels.select_preictal(lead, labels.protocol.shortest_min)] = 1
        return Classes(CLASS_NAMES), targets

    def describe(self, outcomes: Sequence[Outcome], log: ExclusionLog) -> dict[str, Any]:
        protocol = self.settings.prediction
        patients = [
            describe_patient(outcome, create_labels(outcome.table, outcome.cohort.attributes, protocol))
            for outcome in outcomes
        ]
        return {"patients": patients, "left_out": log.describe_exclusions()}


def choose_splitter(settings: SeizureSettings, plan: DatasetPlan, reach_s: float) -> SplitChoice:
    """Construct a splitter that makes a fold for each lead seizure."""
    protocol = settings.prediction
    if reach_s > 60 * protocol.margin_min:
        raise ValueError(
            f"The filters read {reach_s:.0f} s before a window, and prediction.margin_min is "
            f"{protocol.margin_min:g}, so held-out signal would reach the training windows. Raise it to "
            f"{math.ceil(reach_s / 60)}, or shorten the filters with a wider transition_hz."
        )
    labels = create_labels(plan.metadata, plan.attributes, protocol)
    if settings.has_models_per_patient:
        return SPLITTERS[protocol.folds](labels), None, {}
    people = replace(plan, metadata=merge_cases(plan.metadata))
    splitter, fold_count, filled_keys = choose_plugin_splitter(settings, people, reach_s)
    return PooledSplitter(labels, splitter), fold_count, filled_keys


class AlarmPostprocessor(Postprocessor):
    """Learns the preictal interval and the threshold of the alarms by validation within the training time."""

    @property
    def max_fit_count(self) -> int:
        return 2 * self.settings.prediction.max_rounds + 1

    def get_fingerprint(self, dataset: WindowDataset) -> Any:
        timeline = [dataset.attributes["seizures"], dataset.attributes["window_s"]]
        return [self.settings.prediction.model_dump(), timeline, dataset.metadata["time"].to_numpy()]

    def count_workload(self, plan: DatasetPlan, fold: Fold) -> tuple[int, int]:
        protocol = self.settings.prediction
        control_count = 3600 * estimate_control_hours(plan.metadata["time"].iloc[-1]) / plan.windowing.step_s
        return (
            self.max_fit_count * min(2 * protocol.max_class_windows, len(fold.train)),
            len(fold.test) + round(control_count) + protocol.max_rounds * protocol.max_validation_windows,
        )

    def fit(self, learn: Learner, dataset: WindowDataset, train: np.ndarray, seed: int) -> FittedModel:
        predictors: list[Predictor] = []

        def fit_scorer(indices: np.ndarray, targets: np.ndarray) -> Scorer:
            predictors[:] = [learn(indices, targets)]
            return _create_scorer(predictors[0], dataset)

        labels = create_labels(dataset.metadata, dataset.attributes, self.settings.prediction)
        check_data(labels, seizure_count=1)
        _, rule, growth = fit_seizure_fold(fit_scorer, labels, train, seed)
        return FittedModel(predictors[0], {"alarm": asdict(rule)}, {"growth": growth})

    def predict(self, fitted: FittedModel, dataset: WindowDataset, test: np.ndarray) -> RunResult:
        labels = create_labels(dataset.metadata, dataset.attributes, self.settings.prediction)
        scorer = _create_scorer(fitted.predictor, dataset)
        return encode_result(predict_seizure_fold(scorer, AlarmRule(**fitted.rule["alarm"]), labels, test))


def encode_result(predictions: FoldPredictions) -> RunResult:
    """Return what a run stores of a fold's predictions."""
    probabilities = predictions.test_probabilities
    return RunResult(
        predictions.test_indices,
        np.column_stack([1 - probabilities, probabilities]),
        {
            "control_indices": predictions.controls.indices.astype(np.int32),
            "control_periods": predictions.controls.periods,
            "control_probabilities": predictions.control_probabilities,
        },
        {"held_out": list(predictions.seizure), "alarm": asdict(predictions.rule)},
    )


def _create_scorer(predictor: Predictor, dataset: WindowDataset) -> Scorer:
    return lambda indices: predictor.predict(dataset, indices)[:, 1].astype(np.float32)

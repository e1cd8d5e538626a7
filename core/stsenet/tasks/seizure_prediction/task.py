"""Plan, fit and predict a study of seizure prediction."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.labels.seizures.timeline import Timeline, check_copies
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.metrics.evaluate import evaluate_prediction, tabulate_alarms
from stsenet.metrics.prediction.runs import CLASS_NAMES, create_labels
from stsenet.metrics.records import RunResult
from stsenet.objectives import Classes
from stsenet.report.tasks import describe_prediction
from stsenet.seizures.controls import estimate_control_hours
from stsenet.seizures.fitting import FittedFold, fit_seizure_fold
from stsenet.seizures.folds import create_training_fold, make_folds
from stsenet.seizures.interval import Scorer
from stsenet.seizures.labels import Labels
from stsenet.seizures.patients import describe_patient, find_patients
from stsenet.seizures.scoring import predict_seizure_fold
from stsenet.splits.splitter import Fold
from stsenet.splits.within_subject import assign_blocks
from stsenet.tasks.seizure_prediction.references import Clock, RandomAlarms
from stsenet.tasks.seizure_prediction.results import encode_result
from stsenet.tasks.seizure_prediction.settings import SeizureSettings
from stsenet.tasks.task import VALIDATION_BLOCK_COUNT, Exclusions, SplitDataset, Task
from stsenet.training.estimator import Estimator, FitContext, Predictor, TrainingSet
from stsenet.training.references import BandPower


@dataclass(eq=False)
class AlarmPredictor(Predictor):
    """The final predictor of a fold, with its alarm rule."""

    predictor: Predictor
    fitted: FittedFold

    def __post_init__(self) -> None:
        self.model = self.predictor.model
        if self.model is not None:
            self.model.postprocessor = {"alarm": asdict(self.fitted.rule)}

    def predict(self, dataset: WindowDataset, indices: np.ndarray) -> np.ndarray:
        return self.predictor.predict(dataset, indices)

    def get_details(self) -> dict[str, Any]:
        return {**self.predictor.get_details(), "growth": self.fitted.growth}


class SeizurePredictionTask(Task[SeizureSettings]):
    """Each patient is a dataset, and each testable lead seizure a fold.

    The metadata gains ``time``, the start of each window in seconds on the patient's clock. ``target`` is
    -1 for windows of neither class, and marks the preictal interval as it is before any learning.
    """

    name = "seizure-prediction"
    settings_type = SeizureSettings
    requires_causal_filters = True

    def plan_study(self, path: Path) -> tuple[list[SplitDataset], Exclusions]:
        datasets, exclusions, protocol = [], [], self.settings.prediction
        for patient in self._find_patients(path):
            plan = self._plan_dataset(patient)
            times, window_s = plan.metadata["time"].to_numpy(), plan.windowing.window_s
            try:
                datasets.append(SplitDataset(plan, make_folds(patient.seizures, times, window_s, protocol)))
            except ValueError as error:
                exclusions.append((patient.name, str(error)))
            else:
                exclusions += [(f"{patient.name}: {what}", why) for what, why in patient.left_out]
        if not datasets:
            raise ValueError("\n".join(f"{name}: {reason}" for name, reason in exclusions))
        return datasets, exclusions

    def plan_training(self, path: Path) -> SplitDataset:
        patients = self._find_patients(path)
        if len(patients) > 1:
            raise ValueError(
                f"A seizure predictor is trained for one patient, and {path} holds {len(patients)}. "
                f"Choose one, as in `patients: [{patients[0].name}]` under `data`."
            )
        plan = self._plan_dataset(patients[0])
        try:
            return SplitDataset(plan, [create_training_fold(self._create_labels(plan))])
        except ValueError as error:
            raise ValueError(f"{plan.name}: {error}") from None

    def apply_filter_margin(self, dataset: SplitDataset, reach_s: float) -> SplitDataset:
        if reach_s > 60 * (margin_min := self.settings.prediction.margin_min):
            raise ValueError(
                f"The filters read {reach_s:.0f} s before a window, and prediction.margin_min is "
                f"{margin_min:g}, so held-out signal would reach the training windows. Raise it to "
                f"{math.ceil(reach_s / 60)}, or shorten the filters with a wider transition_hz."
            )
        return dataset

    def inspect_data(self, path: Path) -> dict[str, Any]:
        protocol, window_s = self.settings.prediction, self.settings.data.window_s
        return {
            "patients": [describe_patient(each, protocol, window_s) for each in self._find_patients(path)]
        }

    def list_references(self) -> list[Estimator]:
        return [BandPower(), Clock(), RandomAlarms()]

    def get_fingerprint(self, dataset: WindowDataset, fold: Fold) -> Any:
        protocol, times = self.settings.prediction.model_dump(), dataset.metadata["time"].to_numpy()
        return [protocol, dict(dataset.attributes), dict(fold.attributes), times]

    def count_workload(self, plan: DatasetPlan, fold: Fold) -> tuple[int, int]:
        protocol = self.settings.prediction
        fit_size = min(2 * protocol.max_class_windows, len(fold.train))
        control_hours = estimate_control_hours(plan.metadata["time"].iloc[-1])
        control_count = round(3600 * control_hours / plan.windowing.step_s)
        return (
            (2 * protocol.max_rounds + 1) * fit_size,
            len(fold.test) + control_count + protocol.max_rounds * protocol.max_validation_windows,
        )

    def fit_fold(
        self, estimator: Estimator, dataset: WindowDataset, fold: Fold, context: FitContext
    ) -> Predictor:
        predictors: list[Predictor] = []
        max_fit_count = 2 * self.settings.prediction.max_rounds + 1

        def report_progress(fraction: float) -> None:
            context.report_progress((len(predictors) + fraction) / max_fit_count)

        def fit_model(indices: np.ndarray, targets: np.ndarray) -> Scorer:
            groups = assign_blocks(targets, VALIDATION_BLOCK_COUNT)
            training_set = TrainingSet(dataset, indices, targets, groups)
            predictor = estimator.fit(training_set, replace(context, report_progress=report_progress))
            predictors.append(predictor)
            return lambda scored: predictor.predict(dataset, scored)[:, 1].astype(np.float32)

        fitted = fit_seizure_fold(fit_model, self._create_labels(dataset), fold, context.seed)
        return AlarmPredictor(predictors[-1], fitted)

    def predict_fold(self, predictor: Predictor, dataset: WindowDataset, fold: Fold) -> RunResult:
        fitted = cast(AlarmPredictor, predictor).fitted
        predictions = predict_seizure_fold(fitted, self._create_labels(dataset), fold)
        return encode_result(predictions, predictor.get_details())

    tabulate = staticmethod(tabulate_alarms)
    evaluate = staticmethod(evaluate_prediction)
    describe = staticmethod(describe_prediction)

    def _find_patients(self, path: Path) -> list[Timeline]:
        data = self.settings.data
        options = data.model_dump(include={"unit", "seizure_labels", "ignored_labels"})
        return find_patients(path, data.patients, data.channels, **options)

    def _create_labels(self, dataset: DatasetPlan | WindowDataset) -> Labels:
        return create_labels(dataset.metadata, dataset.attributes, self.settings.prediction)

    def _plan_dataset(self, patient: Timeline) -> DatasetPlan:
        check_copies(patient)
        options = self.settings.data.model_dump(include={"window_s", "step_s", "sfreq"})
        windowing = choose_windowing(patient.recordings, channels=patient.channels, **options)
        onsets = [windowing.compute_onsets(recording) for recording in patient.recordings]
        files = pd.DataFrame(
            {"subject": patient.name, "session": "", "path": [r.name for r in patient.recordings]}
        )
        metadata = (
            files.astype("category").loc[files.index.repeat(list(map(len, onsets)))].reset_index(drop=True)
        )
        metadata["onset"], metadata["time"] = np.concatenate(onsets), patient.compute_window_times(windowing)
        attributes = {"seizures": [list(each) for each in patient.seizures], "window_s": windowing.window_s}

        labels = create_labels(metadata, attributes, self.settings.prediction)
        targets = np.where(labels.is_interictal, 0, -1).astype(np.int8)
        for lead in labels.usable_leads:
            targets[labels.select_preictal(lead, labels.protocol.shortest_min)] = 1
        metadata["target"] = targets
        sources = [(recording, None) for recording in patient.recordings]
        return DatasetPlan(patient.name, windowing, sources, metadata, Classes(CLASS_NAMES), attributes)

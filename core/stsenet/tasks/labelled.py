"""What classification and regression share: recordings with labels, cut into windows and split."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from natsort import natsort_key

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.labels.entries import Entry, Exclusion, read_entries, select_entries
from stsenet.data.overview import describe_entries
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.data.windows.windowing import Windowing
from stsenet.metrics.records import StudyRecord
from stsenet.objectives import restore_objective
from stsenet.splits.splitter import Fold
from stsenet.splits.within_subject import assign_blocks
from stsenet.tasks.labelled_settings import LabelledSettings
from stsenet.tasks.labelled_splits import SPLITS, choose_split, split_plan
from stsenet.tasks.task import VALIDATION_BLOCK_COUNT, Exclusions, SplitDataset, Task
from stsenet.training.estimator import Estimator, FitContext, Predictor, TrainingSet
from stsenet.training.permutation import list_band_removals, list_channel_removals
from stsenet.training.references import BandPower, Chance
from stsenet.training.validation import split_validation_groups

REMOVALS = {"bands": list_band_removals, "channels": list_channel_removals}


class LabelledWindowsTask(Task[LabelledSettings]):
    """A task in which a table, the events or a BIDS root give each window one label."""

    settings_type = LabelledSettings
    numeric_labels: ClassVar[bool] = False

    @abstractmethod
    def encode_targets(self, labels: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
        """Return the target of each label, and the class names (none for regression)."""

    def plan_study(self, path: Path) -> tuple[list[SplitDataset], Exclusions]:
        plan, exclusions = self._plan_dataset(path)
        plan = replace(plan, attributes=choose_split(plan.metadata, self.settings))
        return [SplitDataset(plan, split_plan(plan))], exclusions

    def plan_training(self, path: Path) -> SplitDataset:
        plan, _ = self._plan_dataset(path)
        metadata = plan.metadata
        if (metadata.split == "test").any() and self.settings.split in (None, "predefined"):
            plan = replace(plan, attributes={"split": "predefined"})
            return SplitDataset(plan, split_plan(plan))
        return SplitDataset(plan, [Fold(np.arange(len(metadata)), np.arange(0))])

    def apply_filter_margin(self, dataset: SplitDataset, reach_s: float) -> SplitDataset:
        plan, folds = dataset
        if reach_s and "split" in plan.attributes:
            folds = split_plan(plan, reach_s)
        if self.settings.train.patience:  # refuse now what a fit would refuse later
            for fold in folds:
                training_rows = plan.metadata.iloc[fold.train]
                targets = training_rows.target if plan.objective.labels else np.zeros(len(training_rows))
                groups = self._assign_groups(training_rows)
                split_validation_groups(groups, np.asarray(targets), np.random.default_rng(0))
        return SplitDataset(plan, folds)

    def fill_settings(self, datasets: list[SplitDataset]) -> dict[str, Any]:
        [(plan, _)], settings = datasets, super().fill_settings(datasets)
        windowing = plan.windowing
        settings["data"] |= {"sfreq": windowing.sfreq, "channels": list(windowing.channels)}
        if not self.settings.data.events:
            settings["data"]["step_s"] = windowing.step_s
        return settings | dict(plan.attributes)

    def inspect_data(self, path: Path) -> dict[str, Any]:
        return describe_entries(*self._read_headers(path), numeric_labels=self.numeric_labels)

    def list_references(self) -> list[Estimator]:
        return [BandPower(), Chance()]

    def get_fingerprint(self, dataset: WindowDataset, fold: Fold) -> Any:
        training_rows = dataset.metadata.iloc[fold.train]
        return [
            len(dataset.objective.labels),
            training_rows.target.to_numpy(),
            self._assign_groups(training_rows),
        ]

    def count_workload(self, plan: DatasetPlan, fold: Fold) -> tuple[int, int]:
        return len(fold.train), len(fold.test)

    def fit_fold(
        self, estimator: Estimator, dataset: WindowDataset, fold: Fold, context: FitContext
    ) -> Predictor:
        training_rows = dataset.metadata.iloc[fold.train]
        targets, groups = training_rows.target.to_numpy(), self._assign_groups(training_rows)
        training_set = TrainingSet(dataset, fold.train, targets, groups)
        return estimator.fit(training_set, context)

    def list_removals(self, dataset: WindowDataset) -> list[str]:
        return [
            name for kind in REMOVALS if kind in self.settings.importance for name in REMOVALS[kind](dataset)
        ]

    def add_split_description(self, study: StudyRecord) -> StudyRecord:
        """Give the dataset the sentence on its folds, if it has none."""
        [(name, dataset)] = study.datasets.items()
        description = SPLITS[study.settings["split"]].description.format(fold_count=study.settings["folds"])
        attributes = {"split_description": description, **dataset.attributes}
        return replace(study, datasets={name: replace(dataset, attributes=attributes)})

    def _assign_groups(self, training_rows: pd.DataFrame) -> np.ndarray:
        """What early stopping keeps whole: subjects or, within one subject, contiguous blocks of time."""
        if training_rows.subject.nunique() > 1:
            return pd.factorize(training_rows.subject)[0]
        strata = np.zeros(len(training_rows)) if self.numeric_labels else training_rows.target.to_numpy()
        return assign_blocks(strata, VALIDATION_BLOCK_COUNT)

    def _read_headers(self, path: Path) -> tuple[list[Entry], Windowing, list[Exclusion]]:
        data = self.settings.data
        entries, exclusions = read_entries(
            path,
            numeric_labels=self.numeric_labels,
            **data.model_dump(include={"window_s", "step_s", "events", "tmin_s", "unit", "label_column"}),
        )
        windowing = choose_windowing(
            list(dict.fromkeys(entry.recording for entry in entries)),
            **data.model_dump(include={"window_s", "step_s", "sfreq", "channels"}),
        )
        return entries, windowing, exclusions

    def _plan_dataset(self, path: Path) -> tuple[DatasetPlan, Exclusions]:
        entries, windowing, exclusions = self._read_headers(path)
        entries, skipped = select_entries(entries, windowing, numeric_labels=self.numeric_labels)
        # The order of the table's rows must not change a result.
        entries = sorted(
            entries, key=lambda e: (natsort_key((e.subject, e.session, e.recording.name)), e.span or ())
        )
        targets, labels = self.encode_targets([entry.label for entry in entries])
        onsets = [windowing.compute_onsets(entry.recording, entry.span) for entry in entries]
        columns = ("subject", "session", "split", "fold")
        rows = pd.DataFrame({column: [getattr(entry, column) for entry in entries] for column in columns})
        rows["path"] = [entry.recording.name for entry in entries]
        rows["recording"] = pd.factorize(rows.path.map(lambda name: Path(name).resolve()))[0]
        rows["target"] = targets
        metadata = rows.loc[rows.index.repeat(list(map(len, onsets)))].reset_index(drop=True)
        metadata["onset"] = np.concatenate(onsets)
        sources = [(entry.recording, entry.span) for entry in entries]
        return DatasetPlan("", windowing, sources, metadata, restore_objective(labels)), [
            *exclusions,
            *skipped,
        ]

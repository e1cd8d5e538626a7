"""Turn a study into its datasets, folds and runs. Whatever cannot work is refused before any training."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stsenet.data.checks.setup import check_setup_confounds, record_setup
from stsenet.data.ingestion import Cohort, plan_dataset
from stsenet.data.listing import ExclusionLog, log_exclusions
from stsenet.data.signals.recording import Exclusion
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.data.windows.store import write_dataset
from stsenet.data.windows.windowing import Windowing
from stsenet.errors import ComponentError
from stsenet.interfaces.splitter import Fold
from stsenet.progress import show_progress
from stsenet.splits.checks import check_folds, check_training_targets
from stsenet.splits.margin import compute_margin, remove_neighbours
from stsenet.splits.relations import relate_folds
from stsenet.study.config import StudyConfig
from stsenet.study.run import Run
from stsenet.training.estimator import Estimator
from stsenet.training.fit import assign_groups
from stsenet.training.permutation import list_removals
from stsenet.training.validation import split_validation_groups


class SplitDataset(NamedTuple):
    """A dataset with its folds, and the windowing of each of the study's estimators."""

    plan: DatasetPlan
    folds: list[Fold]
    windowings: list[Windowing]


@dataclass(frozen=True)
class StudyPlan:
    """All that follows from the study file and the recordings. `estimators` ends with the references."""

    config: StudyConfig
    estimators: list[Estimator]
    datasets: list[SplitDataset]
    exclusions: list[Exclusion]


Datasets = dict[tuple[str, Windowing], WindowDataset]
"""By name and by preprocessing. Estimators with equal preprocessing share one."""


def plan_study(config: StudyConfig) -> StudyPlan:
    """Find the windows, make the folds, and check that every variant fits the data."""
    estimators, log, datasets = create_estimators(config), ExclusionLog(), []
    cohorts = config.labeler.read_cohorts(config.data_path, log)
    exclusions = log.list_exclusions()
    for cohort in cohorts:
        windowings = add_steps(config, estimators, cohort.windowing)
        try:
            datasets.append(split_dataset(config, *plan_windows(config, cohort, windowings)))
        except ValueError as error:
            if not cohort.name:
                raise
            exclusions.append(Exclusion(cohort.name, str(error)))
        else:
            exclusions += cohort.log.list_exclusions(prefix=cohort.name)
    if not datasets:
        raise ValueError("\n".join(map(": ".join, exclusions)))
    log_exclusions(exclusions)
    check_estimators(estimators, datasets)
    return StudyPlan(config, estimators, datasets, exclusions)


def plan_studies(configs: Mapping[str, StudyConfig]) -> dict[str, StudyPlan]:
    """Plan the study of each data set. An error names its data set."""
    plans = {}
    for name, config in configs.items():
        try:
            plans[name] = plan_study(config)
        except ValueError as error:
            raise ValueError(f"In the data set {name}: {error}") if name else error from None
    return plans


def create_estimators(config: StudyConfig) -> list[Estimator]:
    """Return the estimator of each variant, and then the task's references."""
    return [
        *(variant.create_estimator(config.settings.data.ica) for variant in config.variants),
        *config.references,
    ]


def add_steps(config: StudyConfig, estimators: Sequence[Estimator], windowing: Windowing) -> list[Windowing]:
    """Return each estimator's windowing: with the study's steps, and then any of its own."""
    causal = config.task.requires_causal_filters
    windowings = [windowing.add_steps(config.preprocess, causal=causal)] * len(estimators)
    for index, variant in enumerate(config.variants):
        windowings[index] = windowing.add_steps(variant.merge_steps().preprocess, causal=causal)
        with suppress(ComponentError):  # a fault in a component's code fails its runs, and the others go on
            windowings[index] = variant.add_steps(windowing, causal=causal)
    return windowings


def plan_windows(
    config: StudyConfig, cohort: Cohort, windowings: Sequence[Windowing]
) -> tuple[DatasetPlan, list[Windowing]]:
    """Return a cohort's usable windows, and `windowings` with what a model must know of its recordings."""
    recorded = {windowing: record_setup(cohort.recordings, windowing) for windowing in windowings}
    plan = plan_dataset(cohort, config.labeler, max(windowings, key=lambda windowing: windowing.context_s))
    quality = {name: getattr(plan.windowing, name) for name in ("min_deviation", "constant_channels")}
    return plan, [replace(recorded[windowing], **quality) for windowing in windowings]


def split_dataset(config: StudyConfig, plan: DatasetPlan, windowings: list[Windowing]) -> SplitDataset:
    """Make the folds of the study's splitter, and record in the attributes how they were made and relate."""
    reach_s = max(windowing.reach_s for windowing in windowings)
    splitter, fold_count, settings = config.task.choose_splitter(config.settings, plan, reach_s)
    folds = splitter.split(plan.metadata.copy(), fold_count)
    check_folds(folds, len(plan.metadata))
    dataset = finish_folds(config, plan, folds, windowings)
    description = splitter.description.replace(
        "{fold_count}", str(len(folds) if fold_count is None else fold_count)
    )
    attributes: dict[str, Any] = {"split_settings": settings, "split_description": description}
    attributes |= relate_folds(plan.metadata, dataset.folds)
    return dataset._replace(plan=replace(plan, attributes={**plan.attributes, **attributes}))


def finish_folds(
    config: StudyConfig, plan: DatasetPlan, folds: Sequence[Fold], windowings: list[Windowing]
) -> SplitDataset:
    """Add the margin around each fold's test windows, and refuse training sets that cannot give a result."""
    table, window_s = plan.metadata, plan.windowing.window_s
    margin_s = compute_margin(window_s, max(windowing.reach_s for windowing in windowings))
    margin_s += measure_context_reach(config, table, windowings)
    folds = [remove_neighbours(table, fold, window_s + margin_s) for fold in folds]
    for fold in folds:
        check_training_targets(plan, fold, margin_s)
        if config.settings.train.patience:
            rows = table.iloc[fold.train].query("stratum >= 0")
            strata = rows.stratum.to_numpy()
            split_validation_groups(assign_groups(rows.subject, strata), strata, np.random.default_rng(0))
    for windowing in dict.fromkeys(windowings):
        check_setup_confounds(plan, windowing, [fold.train for fold in folds])
    return SplitDataset(plan, folds, windowings)


def measure_context_reach(config: StudyConfig, table: pd.DataFrame, windowings: Sequence[Windowing]) -> float:
    """Return the seconds that contexts read around a window. Refuse a context or `align` that cannot work."""
    is_contiguous = (table.recording.diff() == 0) & ((table.context_time - table.onset).diff().abs() < 1e-6)
    spacing_s, reaches_s = table.onset.diff()[is_contiguous].abs().min(), [0.0]
    for variant, windowing in zip(config.variants, windowings, strict=False):
        reach_s, max_spacing_s, align = 0.0, 0.0, variant.variant.align
        with suppress(ComponentError):
            reach_s, max_spacing_s = variant.measure_context_reach(windowing)
        reaches_s.append(reach_s)
        problem = None
        if (reach_s or align) and getattr(config.settings, "importance", None):
            problem = "`importance` changes single windows. Remove `importance`"
        elif reach_s and not spacing_s <= max_spacing_s:
            problem = "no window has an adjacent one. Use continuous signal, or give a window set `onsets`"
        elif align and config.task.requires_causal_filters:
            problem = f"the task {config.task.name} must not read future ones. Use `context: background`"
        elif align and (counts := table.groupby("subject").target.nunique()).min() < 2:
            problem = (
                f"the subject {counts.idxmin()} has one label, which its mean would remove. Use subjects "
                "with several labels"
            )
        if problem:
            key = "align" if align else "context"
            raise ValueError(
                f"The `{key}` of {variant.name} reads other windows, and {problem}, or set `{key}: none`."
            )
    return max(reaches_s)


def check_estimators(estimators: Sequence[Estimator], datasets: Sequence[SplitDataset]) -> None:
    """Refuse a variant that cannot be built for the windows of a dataset."""
    for index, estimator in enumerate(estimators):
        with suppress(ComponentError):
            for windowing in dict.fromkeys(dataset.windowings[index] for dataset in datasets):
                estimator.check_fit(windowing, datasets[0].plan.objective)


def read_datasets(datasets: Sequence[SplitDataset], cache_directory: Path | None, progress: bool) -> Datasets:
    """Read the samples, once for each distinct preprocessing. Without a directory they are only hashed."""
    plans = {(plan.name, windowing): plan for plan, _, windowings in datasets for windowing in windowings}
    window_count = sum(len(plan.metadata) for plan in plans.values())
    with show_progress("Reading recordings", window_count, progress) as update:
        return {
            key: write_dataset(plan, key[1], cache_directory, lambda count: update(advance=count))
            for key, plan in plans.items()
        }


def list_runs(plan: StudyPlan, datasets: Datasets, device_kind: str, name: str = "") -> list[Run]:
    """Return each variant on each fold with each seed, and then each reference on each fold."""
    settings, runs = plan.config.settings, []
    for index, estimator in enumerate(plan.estimators):
        is_variant = index < len(plan.config.variants)
        for dataset_plan, folds, windowings in plan.datasets:
            dataset = datasets[dataset_plan.name, windowings[index]]
            runs += [
                Run(
                    estimator=estimator,
                    postprocessor=plan.config.postprocessor,
                    dataset=dataset,
                    dataset_name=dataset_plan.name,
                    study_name=name,
                    fold=fold,
                    fold_number=fold_index if fold.number is None else fold.number,
                    seed=seed,
                    device_kind=device_kind if estimator.uses_device else "cpu",
                    removals=list_removals(dataset, getattr(settings, "importance", ()))
                    if is_variant
                    else (),
                    libraries=plan.config.variants[index].list_declared("libraries") if is_variant else (),
                )
                for fold_index, fold in enumerate(folds)
                for seed in (settings.seeds if is_variant else [0])
            ]
    return runs

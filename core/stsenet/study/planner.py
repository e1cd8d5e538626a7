"""Turn a study into its datasets, folds and runs. Whatever cannot work is refused before any training."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stsenet.data.checks.agreement import check_references
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.store import write_dataset
from stsenet.data.windows.windowing import Windowing
from stsenet.model.assembly import ComponentError
from stsenet.model.preprocess import add_steps, add_variant_steps
from stsenet.progress import show_progress
from stsenet.study.config import StudyConfig
from stsenet.study.run import Run
from stsenet.tasks.task import Exclusions, SplitDataset
from stsenet.training.estimator import Estimator
from stsenet.training.variant_estimator import create_estimator

logger = logging.getLogger(__name__)
MAX_LOGGED_EXCLUSIONS = 10


class Row(NamedTuple):
    """A row of the comparison, with its windowing for each of the study's datasets."""

    estimator: Estimator
    windowings: list[Windowing]
    is_reference: bool


@dataclass(frozen=True)
class StudyPlan:
    """All that follows from the study file and the recordings' headers."""

    config: StudyConfig
    datasets: list[SplitDataset]
    exclusions: Exclusions
    rows: list[Row]


Datasets = dict[tuple[int, Windowing], WindowDataset]
"""By index into `StudyPlan.datasets`, and by preprocessing. Rows with equal preprocessing share one."""


def plan_study(config: StudyConfig) -> StudyPlan:
    """Read the headers, make the folds, and check that every variant fits the data."""
    task, causal = config.task, config.task.requires_causal_filters
    datasets, exclusions = task.plan_study(config.data_path)
    for what, why in exclusions[:MAX_LOGGED_EXCLUSIONS]:
        logger.info("Left out: %s: %s", what, why)
    if len(exclusions) > MAX_LOGGED_EXCLUSIONS:
        logger.info("The report lists %d more exclusions.", len(exclusions) - MAX_LOGGED_EXCLUSIONS)
    bases = [plan.windowing for plan, _ in datasets]
    distinct_bases, rows = list(dict.fromkeys(bases)), []
    for variant_config in config.variants:
        variant = variant_config.merge_steps()
        estimator = create_estimator(variant, variant_config.training, ica=task.settings.data.ica)
        windowings = {base: add_steps(base, variant.preprocess, causal=causal) for base in distinct_bases}
        with suppress(ComponentError):  # a fault in a component's code fails its runs, and the others go on
            windowings = {base: add_variant_steps(base, variant, causal=causal) for base in windowings}
            for windowing in windowings.values():
                estimator.check_fit(windowing, datasets[0].plan.objective)
        rows.append(Row(estimator, [windowings[base] for base in bases], is_reference=False))
    shared = [add_steps(base, config.preprocess, causal=causal) for base in bases]
    rows += [Row(reference, shared, is_reference=True) for reference in task.list_references()]
    for index, dataset in enumerate(datasets):
        distinct_windowings = dict.fromkeys(row.windowings[index] for row in rows)
        for windowing in distinct_windowings:
            check_references((recording for recording, _ in dataset.plan.sources), windowing)
        reach_s = max(windowing.reach_s for windowing in distinct_windowings)
        datasets[index] = task.apply_filter_margin(dataset, reach_s)
    return StudyPlan(config, datasets, exclusions, rows)


def read_datasets(plan: StudyPlan, cache_directory: Path | None, progress: bool) -> Datasets:
    """Read the samples, once for each distinct preprocessing. Without a directory they are only hashed."""
    keys = list(dict.fromkeys(key for row in plan.rows for key in enumerate(row.windowings)))
    window_count = sum(len(plan.datasets[index].plan.metadata) for index, _ in keys)
    with show_progress("Reading recordings", window_count, progress) as update:
        return {
            (index, windowing): write_dataset(
                plan.datasets[index].plan, windowing, cache_directory, lambda count: update(advance=count)
            )
            for index, windowing in keys
        }


def list_runs(plan: StudyPlan, datasets: Datasets, device_kind: str) -> list[Run]:
    """Return each variant on each fold with each seed, and then each reference on each fold."""
    task, runs = plan.config.task, []
    for estimator, windowings, is_reference in plan.rows:
        for index, (dataset_plan, folds) in enumerate(plan.datasets):
            dataset = datasets[index, windowings[index]]
            runs += [
                Run(
                    task=task,
                    estimator=estimator,
                    dataset=dataset,
                    dataset_name=dataset_plan.name,
                    fold=fold,
                    fold_number=fold_index if fold.number is None else fold.number,
                    seed=seed,
                    device_kind=device_kind if estimator.uses_device else "cpu",
                    removals=() if is_reference else tuple(task.list_removals(dataset)),
                )
                for fold_index, fold in enumerate(folds)
                for seed in ([0] if is_reference else task.settings.seeds)
            ]
    return runs

"""Run a study: from its file to stored predictions, and on to the report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from stsenet.files import PathLike
from stsenet.progress import show_log
from stsenet.study.config import load_studies
from stsenet.study.estimate import estimate_study
from stsenet.study.execution import execute_pending_runs
from stsenet.study.executors import create_executor
from stsenet.study.manifest import encode_manifests
from stsenet.study.output_directory import (
    RUNS,
    create_window_cache,
    lock_output_directory,
    open_output_directory,
)
from stsenet.study.planner import list_runs, plan_studies, read_datasets
from stsenet.study.reporting import evaluate_study
from stsenet.study.run import Run
from stsenet.study.run_store import RunStore
from stsenet.study.study_file import StudyLike


def ablate(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    dry_run: bool = False,
    progress: bool = True,
    overrides: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Compare a study's variants on held-out data.

    Parameters
    ----------
    study : path or mapping
        A study file, a dict like one, a recordings table, a window set or a patient directory.
    out : path, optional
        The output directory. Runs that it already holds are not repeated. Without it nothing is kept.
    jobs : int, optional
        How many runs execute at once. By default, as many as the cores or GPUs and the memory allow.
    scheduler : str, optional
        The address of a Dask scheduler that executes the runs.
    device : str
        ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"mps"``.
    dry_run : bool
        Validate everything, write nothing, and return each variant's estimated time.
    progress : bool
        Print progress on the error stream.
    overrides : mapping, optional
        Values that replace the study's, under keys such as ``"train.epochs"``.

    Returns
    -------
    pandas.DataFrame
        The table of ``summary.csv``, with the result in words in ``attrs["answer"]``.

    Examples
    --------
    >>> summary = ablate({"data": {"path": "recordings.csv"}, "variants": ["recommended"]}, jobs=1)
    >>> summary.variant.tolist()
    ['recommended', 'band-power', 'chance']
    """
    configs = load_studies(study, overrides)
    with (
        show_log(progress),
        open_output_directory(out) as directory,
        create_executor(jobs, scheduler, device) as executor,
    ):
        plans, store = plan_studies(configs), RunStore(directory / RUNS)

        def list_all_runs(cache_directory: Path | None) -> list[Run]:
            datasets = (read_datasets(plan.datasets, cache_directory, progress) for plan in plans.values())
            items = zip(plans.items(), datasets, strict=True)
            return [
                run
                for (name, plan), data in items
                for run in list_runs(plan, data, executor.device_kind, name)
            ]

        if dry_run:
            return estimate_study(plans, store.list_pending(list_all_runs(None)), executor)
        with lock_output_directory(directory):
            with create_window_cache(directory) as cache_directory:
                runs = list_all_runs(cache_directory)
                errors = execute_pending_runs(runs, store, executor, progress)
            return evaluate_study(encode_manifests(plans, runs, errors), directory, publish=out is not None)

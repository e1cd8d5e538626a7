"""Run a study: from its file to stored predictions, and on to the report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from stsenet.files import PathLike
from stsenet.progress import show_log
from stsenet.study.config import load_study
from stsenet.study.estimate import estimate_study
from stsenet.study.execution import execute_pending_runs
from stsenet.study.executors import create_executor
from stsenet.study.manifest import encode_manifest
from stsenet.study.output_directory import (
    RUNS,
    create_window_cache,
    lock_output_directory,
    open_output_directory,
)
from stsenet.study.planner import list_runs, plan_study, read_datasets
from stsenet.study.reporting import evaluate_study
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
        A study file, a dict like one, a recordings table or a patient directory.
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
    """
    config = load_study(study, overrides)
    with (
        show_log(progress),
        open_output_directory(out) as directory,
        create_executor(jobs, scheduler, device) as executor,
    ):
        plan, store = plan_study(config), RunStore(directory / RUNS)
        if dry_run:
            runs = list_runs(plan, read_datasets(plan.datasets, None, progress), executor.device_kind)
            return estimate_study(plan, store.list_pending(runs), executor)
        with lock_output_directory(directory):
            with create_window_cache(directory) as cache_directory:
                datasets = read_datasets(plan.datasets, cache_directory, progress)
                runs = list_runs(plan, datasets, executor.device_kind)
                errors = execute_pending_runs(runs, store, executor, progress)
            return evaluate_study(encode_manifest(plan, runs, errors), directory, publish=out is not None)

"""The tables of runs: ``results.csv``, and each variant's cost."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stsenet.metrics.records import RunRecord, StudyRecord

COST_NAMES = ["parameters", "train_seconds"]


def locate_run(run: RunRecord) -> dict[str, Any]:
    """Return the columns that identify a run. In a seizure task, a dataset is a patient."""
    return {"variant": run.variant, "patient": run.dataset, "fold": run.fold, "seed": run.seed}


def tabulate_results(
    study: StudyRecord, run_scores: Mapping[RunRecord, Mapping[str, Any]], column_names: Sequence[str]
) -> pd.DataFrame:
    """Return ``results.csv``: a row for each run of a variant.

    `column_names` lie between ``variant`` and the costs. They are keys of `locate_run` or of `run_scores`.
    """
    rows = [
        ({**run.result.details, **run_scores[run]} if run.result else {"error": run.error}) | locate_run(run)
        for run in study.runs
        if run.variant in study.variants
    ]
    table = pd.DataFrame(rows, columns=["variant", *column_names, *COST_NAMES, "error"])
    return table.astype({"parameters": "Int64"})


def summarize_costs(runs: Sequence[RunRecord]) -> dict[str, float]:
    """Return the mean ``parameters`` and ``train_seconds`` (NaN if a run failed), and ``failed_runs``."""
    costs = [[run.result.details.get(name) for name in COST_NAMES] for run in runs if run.result]
    failed_count = len(runs) - len(costs)
    parameters, seconds = (np.nan, np.nan) if failed_count else np.array(costs, float).mean(axis=0)
    return {"parameters": np.round(parameters), "train_seconds": seconds, "failed_runs": failed_count}

"""How long a study's remaining runs will take, from a few steps of each variant on noise."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from stsenet.progress import format_duration
from stsenet.report.tables import Column, format_table
from stsenet.study.executors import Executor
from stsenet.study.planner import StudyPlan
from stsenet.study.run import Run

LAYOUT = (
    Column("dataset", "data set"),
    Column("variant", "variant"),
    Column("runs_left", "runs left", "d"),
    Column("parameters", "parameters", ",.0f"),
    Column("estimated_seconds", "estimated seconds", ",.0f"),
)


def estimate_study(
    plans: Mapping[str, StudyPlan], pending: Sequence[Run], executor: Executor
) -> pd.DataFrame:
    """Return a row for each variant and data set. `estimated_seconds` is the sum over its remaining runs."""
    rows = []
    for name, plan in plans.items():
        dataset_plans = {dataset.plan.name: dataset.plan for dataset in plan.datasets}
        estimator: Any
        for estimator in plan.estimators[: len(plan.config.variants)]:
            runs = [run for run in pending if run.estimator is estimator]
            workloads = [
                run.postprocessor.count_workload(dataset_plans[run.dataset_name], run.fold) for run in runs
            ]
            parameter_count, seconds = None, 0.0
            if runs:
                dataset, batch_size = runs[0].dataset, min(estimator.settings.batch_size, workloads[0][0])
                parameter_count, train_s, score_s = estimator.measure_pace(
                    dataset.windowing, dataset.objective, batch_size, executor.local_device
                )
                seconds = sum(trained * train_s + scored * score_s for trained, scored in workloads)
            rows.append((name, estimator.name, len(runs), parameter_count, round(seconds, 3)))
    table = pd.DataFrame(rows, columns=[column.name for column in LAYOUT]).astype({"parameters": "Int64"})
    table = table.drop(columns="dataset") if "" in plans else table
    duration = format_duration(table.estimated_seconds.sum() / executor.concurrency)
    table.attrs["answer"] = (
        f"The study is valid. Its variants' {table.runs_left.sum()} runs will take about {duration}."
    )
    table.attrs["tables"] = [format_table(table, LAYOUT)]
    return table

"""From stored predictions to tables and figures."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from stsenet.files import PathLike
from stsenet.metrics.plugins import add_metrics
from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.progress import show_log
from stsenet.report.csv_text import encode_csv
from stsenet.report.datasets import combine_reports
from stsenet.report.narrative import Report
from stsenet.report.page import render_documents
from stsenet.study.format_1 import read_format_1_summary
from stsenet.study.manifest import load_records
from stsenet.study.output_directory import (
    MANIFEST,
    MARKER,
    check_output_directory,
    lock_output_directory,
    publish_outputs,
)
from stsenet.tasks.catalogue import get_task


def rebuild_report(directory: PathLike, *, progress: bool = True) -> pd.DataFrame:
    """Rebuild every table and figure of a finished study from its stored predictions.

    It needs neither the recordings nor the study file.

    Parameters
    ----------
    directory : path
        The output directory of `ablate`.
    progress : bool
        Print messages on the error stream.

    Returns
    -------
    pandas.DataFrame
        As `ablate`. For a directory written by release 0.1.0, which stored no predictions, it is the stored
        summary, ``attrs["answer"]`` names the outputs that need a rerun, and no file changes.
    """
    directory = Path(directory)
    if not (directory / MARKER).is_file():
        raise ValueError(f"{directory} holds no study. Give the output directory of `stsenet ablate`.")
    if not (directory / MANIFEST).exists():
        return read_format_1_summary(directory)
    check_output_directory(directory)
    with show_log(progress), lock_output_directory(directory):
        return evaluate_study((directory / MANIFEST).read_bytes(), directory, publish=True)


def evaluate_study(manifest: bytes, directory: Path, *, publish: bool) -> pd.DataFrame:
    """Score the runs that a manifest lists, write the outputs if `publish`, and return the summary."""
    reports = {name: _create_report(study) for name, study in load_records(manifest, directory).items()}
    predictions = _encode_predictions(reports)
    reports = reports if "" in reports else {"": combine_reports(reports)} | reports
    _, evaluation, narrative = reports[""]
    if publish:
        tables = {
            "summary.csv": evaluation.summary,
            "results.csv": evaluation.results,
            "units.csv": evaluation.units,
        }
        files = {name: encode_csv(table) for name, table in (tables | dict(evaluation.tables)).items()}
        outputs = {name: [content] for name, content in (files | render_documents(reports)).items()}
        publish_outputs(directory, {MANIFEST: [manifest], **outputs, "predictions.csv": predictions})
    summary = evaluation.summary.copy()
    summary.attrs |= {"answer": narrative.answer, "tables": reports[""].format_tables()[:1]}
    return summary


def _create_report(study: StudyRecord) -> Report:
    task = get_task(study.settings)
    if not any(run.result for run in study.runs):
        raise ValueError(f"Every run on one of the data sets failed. The first error: {study.runs[0].error}")
    evaluation = add_metrics(study, task.evaluate(study), task.tabulate)
    return Report(study, evaluation, task.describe(study, evaluation))


def _encode_predictions(reports: Mapping[str, Report]) -> Iterator[bytes]:
    """Yield the table a run at a time, as it can be far larger than the stored predictions."""

    def tabulate_run(name: str, run: RunRecord) -> pd.DataFrame:
        assert run.result is not None
        study = reports[name].study
        windows = study.datasets[run.dataset].metadata.iloc[run.result.indices][["subject", "path", "onset"]]
        keys = {"dataset": name} if name else {}
        keys |= {key: getattr(run, key) for key in ("variant", "seed", "fold")}
        parts = (pd.DataFrame(keys, windows.index), windows, get_task(study.settings).tabulate(study, run))
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    runs = [(name, run) for name, report in reports.items() for run in report.study.runs if run.result]
    columns = pd.concat(tabulate_run(*pair)[:0] for pair in dict(runs).items()).columns  # classes may differ
    for index, pair in enumerate(runs):
        yield encode_csv(tabulate_run(*pair).reindex(columns=columns), header=index == 0)

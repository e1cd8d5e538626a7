"""From stored predictions to tables and figures."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from stsenet.files import PathLike
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.plugins import Tabulate, add_metrics
from stsenet.metrics.records import StudyRecord
from stsenet.progress import show_log
from stsenet.report.csv_text import encode_csv
from stsenet.report.narrative import Narrative
from stsenet.report.page import render_documents
from stsenet.report.tables import format_table, list_metric_layouts
from stsenet.study.format_1 import read_format_1_summary
from stsenet.study.manifest import load_record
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
    study = load_record(manifest, directory)
    task = get_task(study.settings)
    evaluation = add_metrics(study, task.evaluate(study), task.tabulate)
    narrative = task.describe(study, evaluation)
    narrative = narrative._replace(layouts=[*narrative.layouts, *list_metric_layouts(evaluation.metrics)])
    if publish:
        outputs = {name: [content] for name, content in _render_files(study, evaluation, narrative).items()}
        predictions = _encode_predictions(study, task.tabulate)
        publish_outputs(directory, {MANIFEST: [manifest], **outputs, "predictions.csv": predictions})
    summary = evaluation.summary.copy()
    summary.attrs["answer"] = narrative.answer
    rows = summary if narrative.prints_all_rows else evaluation.overall
    summary.attrs["tables"] = [format_table(rows, layout) for layout in narrative.layouts]
    return summary


def _render_files(study: StudyRecord, evaluation: Evaluation, narrative: Narrative) -> dict[str, bytes]:
    tables = {
        "summary.csv": evaluation.summary,
        "results.csv": evaluation.results,
        "units.csv": evaluation.units,
        **evaluation.tables,
    }
    files = {name: encode_csv(table) for name, table in tables.items()}
    return files | render_documents(study, evaluation, narrative)


def _encode_predictions(study: StudyRecord, tabulate: Tabulate) -> Iterator[bytes]:
    """Yield the table a run at a time, as it can be far larger than the stored predictions."""
    for index, run in enumerate(run for run in study.runs if run.result):
        assert run.result is not None
        windows = study.datasets[run.dataset].metadata.iloc[run.result.indices][["subject", "path", "onset"]]
        columns = (windows, tabulate(study, run))
        table = pd.concat([part.reset_index(drop=True) for part in columns], axis=1)
        for position, name in enumerate(("variant", "seed", "fold")):
            table.insert(position, name, getattr(run, name))
        yield encode_csv(table, header=index == 0)

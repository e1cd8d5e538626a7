"""Read a study directory of format 1, whose runs hold scores and no predictions."""

from pathlib import Path

import pandas as pd

from stsenet.report.tables import Column, format_table

RERUN_NOTICE = (
    "Release 0.1.0 wrote this study and stored no predictions. Its scores are unchanged in summary.csv, "
    "results.csv, units.csv and report.html. predictions.csv, confusion.csv, importance.csv, summary.tex, "
    "figures/, the intervals of scores and the current p-values need a rerun: give the same `stsenet ablate` "
    "command again, which moves these results to earlier/."
)


def read_format_1_summary(directory: Path) -> pd.DataFrame:
    """Return the stored summary, with `RERUN_NOTICE` as its answer."""
    if not (directory / "summary.csv").is_file():
        raise ValueError(
            f"The study in {directory} has not finished. Run `stsenet ablate` again to resume it."
        )
    texts = dict.fromkeys(("variant", "patient", "verdict"), str)
    summary = pd.read_csv(directory / "summary.csv", converters=texts)
    layout = [Column(name, name, ".4g" if summary[name].dtype == float else "") for name in summary]
    summary.attrs |= {"answer": RERUN_NOTICE, "tables": [format_table(summary, layout)]}
    return summary

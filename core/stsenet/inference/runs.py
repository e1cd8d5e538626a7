"""The predictions of a model without a detection rule, as runs of one class and as a picture over time."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from stsenet.data.listing import TIME_TOLERANCE_S
from stsenet.data.windows.windowing import Windowing
from stsenet.files import write_atomically
from stsenet.model.trained import TrainedModel
from stsenet.report.csv_text import encode_csv
from stsenet.report.section import BLUE, MAX_SERIES, add_legend, create_figure

MNE_HEADER = b"# MNE-Annotations\n# onset, duration, description\n"
MAX_PLOTTED_STEPS = 4000


def find_runs(rows: pd.DataFrame, windowing: Windowing) -> pd.DataFrame:
    """Join one recording's consecutive windows of one predicted class, or with a seizure warning."""
    classes = rows.prediction if "prediction" in rows else rows.warning.map({1: "warning"})
    ends, next_onsets = rows.onset + max(windowing.window_s, windowing.step_s), rows.onset.shift(-1)
    is_first = (classes != classes.shift()) | (rows.onset > ends.shift() + TIME_TOLERANCE_S)
    ends = np.fmin(rows.onset + windowing.window_s, next_onsets)
    runs = pd.DataFrame({"onset": rows.onset, "end": ends, "trial_type": classes})[classes.notna()]
    runs = runs.groupby(is_first.cumsum()).agg({"onset": "first", "end": "last", "trial_type": "first"})
    return runs.assign(duration=runs.end - runs.onset)[["onset", "duration", "trial_type"]]


def write_runs(path: Path, runs: pd.DataFrame) -> None:
    """Write MNE's annotations if the suffix is ``.txt``, and otherwise the events table of BIDS."""
    content = encode_csv(runs, separator="\t")
    if path.suffix.lower() == ".txt":  # which has no quoting
        names = runs.trial_type.astype(str).str.replace('[,#"]', "_", regex=True)
        content = MNE_HEADER + encode_csv(runs.assign(trial_type=names), header=False)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def plot_predictions(model: TrainedModel, tables: Sequence[pd.DataFrame], windowing: Windowing) -> object:
    """Draw the first recordings: each one's outputs, below its hypnogram if the model has classes."""
    names, has_runs = model.objective.output_names, bool(model.labels)
    # Deeper sleep is drawn lower.
    order = sorted(
        map(str, model.labels), key=lambda label: -int(label[1]) if re.fullmatch(r"[NS]\d", label) else 0
    )
    heights = [0.6 + 0.15 * len(order), 1.3][not has_runs :] * len(tables[:MAX_SERIES])
    figure, axes = create_figure(
        sum(heights) + 0.3 * len(heights), 1, len(heights), height_ratios=heights, squeeze=False
    )
    for rows, panels in zip(tables, axes.reshape(-1, 1 + has_runs), strict=False):
        end_s = rows.onset.iloc[-1] + windowing.window_s
        unit, unit_s = ("hours", 3600) if end_s > 7200 else ("minutes", 60) if end_s > 300 else ("seconds", 1)
        step_s = max(windowing.step_s, end_s / MAX_PLOTTED_STEPS)
        means = rows[names].groupby((rows.onset / step_s + TIME_TOLERANCE_S).astype(int)).mean()
        means = means.reindex(range(means.index[-1] + 1))
        edges = np.arange(len(means) + 1) * step_s / unit_s
        for index, name in enumerate(names):
            tops = means[names[: index + 1]].sum(axis=1, min_count=1)
            style = {"baseline": tops - means[name], "fill": True} if has_runs else {"baseline": None}
            panels[-1].stairs(tops, edges, label=" " + name.removeprefix("p_"), rasterized=has_runs, **style)
        if has_runs:
            runs = find_runs(rows, windowing)
            levels = list(order if "prediction" in rows else ["warning"])
            heights = runs.trial_type.astype(str).map(levels.index)
            panels[0].hlines(heights, runs.onset / unit_s, (runs.onset + runs.duration) / unit_s, BLUE, lw=5)
            panels[0].set(yticks=range(len(levels)), yticklabels=levels, ylim=(-0.5, len(levels) - 0.5))
            panels[0].sharex(panels[1])
            panels[1].set(ylim=(0, 1))
            add_legend(panels[1])
        panels[0].set_title(Path(rows.path.iloc[0]).name, loc="left", size=9)
        panels[-1].set(
            xlim=(0, end_s / unit_s), xlabel=unit, ylabel="probability" if has_runs else "prediction"
        )
    if len(tables) > MAX_SERIES:
        figure.suptitle(f"The first {MAX_SERIES} of {len(tables)} recordings")
    return figure

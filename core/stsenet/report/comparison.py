"""Figures that compare the rows: their differences, their cost, and their scores by unit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report.section import BLUE, MAX_SERIES, RED, Plot, add_legend, create_figure, wrap_label
from stsenet.statistics.comparison import BETTER, WORSE

VERDICT_COLORS = {BETTER: BLUE, WORSE: RED}
MAX_ANNOTATED_CELLS = 600


def draw_forest(evaluation: Evaluation, rows: pd.DataFrame, variant: str = "") -> list[Plot]:
    """Each row's difference from the baseline, with its interval. The rows of one `variant` are data sets."""
    rows = rows.dropna(subset="difference")
    if rows.empty:
        return []
    figure, ax = _create_row_figure(rows.dataset if variant else rows.variant)
    colors = [VERDICT_COLORS.get(verdict, "0.35") for verdict in rows.verdict]
    ax.hlines(range(len(rows)), rows.ci_low, rows.ci_high, colors=colors, lw=2)
    ax.scatter(rows.difference, range(len(rows)), c=colors, zorder=3)
    ax.axvline(0, color="0.6", lw=0.8, zorder=0)
    baseline = wrap_label(evaluation.overall.variant.iloc[0])
    ax.set_title(wrap_label(variant), loc="left", size="medium", weight="bold")
    ax.set_xlabel(f"difference in {evaluation.score.heading} from {baseline}")
    caption = "Bars are 95% intervals. Blue is better and red is worse, for variants after Holm's correction."
    if evaluation.is_confounded_with_time:
        caption = "Bars are 95% intervals. The classes are confounded with time, so nothing was tested."
    if rows.ci_low.isna().all():
        caption = "There are too few independent units for intervals."
    return [Plot(f"differences {variant}", caption, figure)]


def draw_cost(study: StudyRecord, evaluation: Evaluation) -> list[Plot]:
    """Each variant's score against its training time and its size."""
    score, overall = evaluation.score.name, evaluation.overall.dropna(subset=evaluation.score.name)
    variants, references = (
        overall[overall.variant.isin(names)] for names in (study.variants, study.references)
    )
    if variants.empty:
        return []
    figure, axes = create_figure(3.3, 2, sharey=True)
    for ax, column in zip(axes, ("train_seconds", "parameters"), strict=True):
        costs = variants[column].astype(float)
        ax.plot(costs[MAX_SERIES:], variants[score][MAX_SERIES:], ".", color="0.6")
        for index, (name, cost, value) in enumerate(
            zip(variants.variant[:MAX_SERIES], costs, variants[score], strict=False)
        ):
            # matplotlib omits a label that starts with an underscore, hence the space
            ax.plot(cost, value, "os"[index // 10], color=f"C{index % 10}", label=" " + wrap_label(name))
        for name, value, dashes in zip(
            references.variant, references[score], ("--", ":", "-."), strict=False
        ):
            ax.axhline(value, color="0.5", lw=0.9, ls=dashes, label=f" {name}")
        ax.set_xlim(0, 1.08 * np.fmax(costs.max(), 1e-3))
        ax.xaxis.set_major_locator(MaxNLocator(5))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axes[0].set(xlabel="training seconds a run", ylabel=evaluation.score.heading)
    axes[1].set(xlabel="trainable parameters")
    add_legend(axes[1])
    return [Plot("cost", "Lines are the references' scores.", figure)]


def draw_units(evaluation: Evaluation) -> list[Plot]:
    """A heat map of each row's score on each held-out unit."""
    units, score = evaluation.units, evaluation.score
    if units.empty:
        return []
    scores = units.pivot_table(score.name, "variant", "unit", sort=False)
    scores = scores[scores.iloc[0].sort_values(kind="stable").index]
    names, values = [str(name)[-24:] for name in scores.columns], scores.to_numpy()
    figure, ax = _create_row_figure(scores.index)
    figure.set_figheight(figure.get_figheight() + 0.8)
    color_scale: Any = (
        {"cmap": "RdBu", "vmin": 0, "vmax": 1} if score.higher_is_better else {"cmap": "Reds", "vmin": 0}
    )
    image = ax.imshow(values, aspect="auto", interpolation="none", **color_scale)
    step = math.ceil(len(names) / 60)
    ax.set_xticks(range(0, len(names), step), names[::step], rotation=90 * (sum(map(len, names)) >= 70))
    if len(names) <= 24 and values.size <= MAX_ANNOTATED_CELLS:
        for (row, column), value in np.ndenumerate(values):
            color = "white" if np.mean(image.to_rgba(value)[:3]) < 0.5 else "black"
            text = "" if np.isnan(value) else f"{value:.2f}".lstrip("0") if value < 10 else f"{value:.3g}"
            ax.text(column, row, text, ha="center", va="center", size=7, color=color, in_layout=False)
    figure.colorbar(image, label=score.heading, pad=0.015, aspect=12)
    return [
        Plot("units", "Seeds are averaged. The columns are in the order of the first row's scores.", figure)
    ]


def _create_row_figure(names: Sequence[str]) -> tuple[Figure, Any]:
    figure, ax = create_figure(0.75 + 0.32 * len(names))
    ax.set_yticks(range(len(names)), [wrap_label(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    return figure, ax

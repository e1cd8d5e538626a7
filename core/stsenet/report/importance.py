"""Figures of `importance.csv`: a bar chart and, where positions are known, a scalp map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Circle

from stsenet.metrics.evaluation import Evaluation
from stsenet.report.positions import locate_channel
from stsenet.report.section import BLUE, MAX_SERIES, Plot, create_figure
from stsenet.statistics.means import ROUNDING_ERROR

MAX_CHANNEL_BARS = 24


def draw_importance(evaluation: Evaluation) -> list[Plot]:
    """One figure for each variant, on a common scale."""
    table = evaluation.tables.get("importance.csv")
    if table is None or table.empty:
        return []
    bounds = table[["decrease", "ci_low", "ci_high"]].to_numpy(float)
    score = evaluation.score
    min_limit = 0.01 if score.higher_is_better else ROUNDING_ERROR  # an error has the labels' unit
    low, high = min(np.nanmin(bounds), 0), max(np.nanmax(bounds), min_limit)
    limits, plots = (low - 0.04 * (high - low), high + 0.04 * (high - low)), []
    for variant, rows in list(table.groupby("variant", sort=False))[:MAX_SERIES]:
        bands, channels = rows[rows.kind == "band"], rows[rows.kind == "channel"]
        located = channels.assign(position=channels.name.map(locate_channel)).dropna(subset="position")
        largest = channels.nlargest(MAX_CHANNEL_BARS, "decrease")
        panels = [part for part in (bands, largest) if len(part)]
        widths: list[float] = [len(part) + 2 for part in panels]
        widths += [sum(widths) * 0.55] * bool(len(located))
        figure, axes = create_figure(3.0, len(widths), squeeze=False, width_ratios=widths)
        for ax, part in zip(axes[0], panels, strict=False):
            _draw_bars(ax, part, limits)
        axes[0, 0].set_ylabel(f"{'loss of' if score.higher_is_better else 'rise in'} {score.heading}")
        figure.suptitle(str(variant), x=0.01, ha="left", size="medium", weight="bold")
        if len(located):
            _draw_scalp(axes[0, -1], located, max(np.nanmax(np.abs(table.decrease)), min_limit))
        caption = (
            "How much worse the held-out score is when a band or channel is replaced by that of "
            "another window. Lines are 95% intervals, and a blue bar marks a clear loss after correction."
            + f" Bars show the {MAX_CHANNEL_BARS} largest channels."
            * (len(channels) > MAX_CHANNEL_BARS)
        )
        plots.append(Plot(f"importance {variant}", caption, figure))
    return plots


def _draw_bars(ax: Any, rows: pd.DataFrame, limits: tuple[float, float]) -> None:
    positions = range(len(rows))
    ax.bar(positions, rows.decrease, color=[BLUE if is_clear else "0.7" for is_clear in rows.significant])
    ax.vlines(positions, rows.ci_low, rows.ci_high, color="0.15", lw=1)
    ax.axhline(0, color="0.6", lw=0.8, zorder=0)
    ax.set_xticks(positions, rows.name, rotation=90)
    ax.set_ylim(limits)


def _draw_scalp(ax: Any, rows: pd.DataFrame, limit: float) -> None:
    """A disc for each channel. Importance is no smooth field, so nothing is interpolated."""
    x, y = np.stack(rows.position.tolist()).T
    ax.add_patch(Circle((0, 0), 1, fill=False, color="0.4"))
    ax.plot([-0.12, 0, 0.12], [0.993, 1.12, 0.993], color="0.4", lw=1)
    size = min(260, 5200 / len(rows))
    discs = ax.scatter(
        x, y, size, rows.decrease, cmap="RdBu", vmin=-limit, vmax=limit, edgecolors="0.6", lw=0.5
    )
    for row, (name, decrease) in enumerate(zip(rows.name, rows.decrease, strict=True)):
        if len(rows) <= MAX_CHANNEL_BARS and len(name) <= 3:
            color = "white" if abs(decrease) > 0.6 * limit else "black"
            ax.text(x[row], y[row], name, ha="center", va="center", size=6, color=color)
    ax.set(aspect="equal", xlim=(-1.12, 1.12), ylim=(-1.12, 1.15))
    ax.set_axis_off()
    ax.figure.colorbar(discs, shrink=0.7)

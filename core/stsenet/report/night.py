"""A detector's score over time, above the EEG around its events."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stsenet.report.section import BLUE, ORANGE, RED, WIDTH_INCHES
from stsenet.seizures.detections import DetectionRule
from stsenet.seizures.excerpts import EXCERPT_S

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TICK_STEPS_S = (60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
MAX_TRACE_POINTS, MAX_CHANNELS = 4000, 32


class Night(NamedTuple):
    """Scores, with (n, 2) events and annotated seizures. Times are seconds from `start`, if that is known."""

    title: str
    start: datetime | None
    rule: DetectionRule
    times: np.ndarray
    scores: np.ndarray
    events: np.ndarray
    seizures: np.ndarray = np.empty((0, 2))

    def format_time(self, seconds: float, pattern: str = "%H:%M:%S") -> str:
        """Return the clock time or, without a start, the elapsed time."""
        if not self.start:
            pattern = pattern.replace("%H", f"{seconds // 3600:.0f}")
        return ((self.start or datetime.min) + timedelta(seconds=float(seconds))).strftime(pattern)


class Excerpt(NamedTuple):
    """The (channels, time) EEG around the event at `onset`, which is `lead_s` into it. Gaps are NaN."""

    onset: float
    lead_s: float
    signal: np.ndarray
    channels: Sequence[str]


def plot_night(night: Night, excerpts: Sequence[Excerpt]) -> "Figure":
    """Draw the score, and below it each excerpt."""
    from matplotlib.figure import Figure

    heights = [1.9, *(0.8 + 0.14 * min(len(excerpt.channels), MAX_CHANNELS) for excerpt in excerpts)]
    figure = Figure(figsize=(WIDTH_INCHES, sum(heights)), layout="constrained")
    axes = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _draw_scores(axes[0], night)
    for number, (ax, excerpt) in enumerate(zip(axes[1:], excerpts, strict=True), 1):
        axes[0].text(excerpt.onset, 1.12, number, ha="center", va="bottom", size=8)
        ax.set_title(f"{number}: {night.format_time(excerpt.onset)}", loc="left", size=9)
        _draw_excerpt(ax, night, excerpt)
    return figure


def _draw_scores(ax: Any, night: Night) -> None:
    end_s = night.times[-1]
    maxima = np.full(min(MAX_TRACE_POINTS, math.ceil(end_s / night.rule.window_s)) + 1, np.nan)
    np.fmax.at(maxima, np.rint(night.times / end_s * (len(maxima) - 1)).astype(int), night.scores)
    ax.plot(np.linspace(0, end_s, len(maxima)), maxima, color=BLUE, lw=0.8, label="score")
    ax.axhline(night.rule.threshold, color="0.4", lw=0.8, ls=":", label="threshold")
    _draw_events(ax, night, 0)
    step_s = next((step for step in TICK_STEPS_S if end_s / step <= 12), 86400 * (end_s // 1e6 + 1))
    phase_s = (night.start - datetime.min).total_seconds() if night.start else 0
    ticks = np.arange(-phase_s % step_s, end_s, step_s)
    pattern = "%d %b\n%H:%M" if night.start and end_s > 86400 else "%H:%M"
    ax.set_xticks(ticks, [night.format_time(tick, pattern) for tick in ticks])
    ax.set(xlim=(0, end_s), ylim=(-0.02, 1.12), ylabel="score", yticks=(0, 0.5, 1))
    ax.set_xlabel("clock time" if night.start else "hours and minutes of recording")
    ax.set_title(night.title, loc="left", size=9, pad=16)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1.1), ncols=4, frameon=False, fontsize=8, borderpad=0)


def _draw_events(ax: Any, night: Night, origin_s: float) -> None:
    """Draw bars along the top of the axes. Their edges keep short events visible."""
    for events, bottom, color, label in (
        (night.events, 0.93, ORANGE, "detection"),
        (night.seizures, 0.97, RED, "annotated seizure"),
    ):
        if spans := [(onset - origin_s, end - onset) for onset, end in events[:, :2]]:
            ax.broken_barh(
                spans, (bottom, 0.025), color=color, lw=1.5, label=label, transform=ax.get_xaxis_transform()
            )


def _draw_excerpt(ax: Any, night: Night, excerpt: Excerpt) -> None:
    signal = np.ma.masked_invalid(excerpt.signal[:MAX_CHANNELS].astype(float))
    signal = signal - signal.mean(axis=1, keepdims=True)
    spacing_uv = float(f"{4 * np.median(signal.std(axis=1).filled(1)):.1g}") or 1
    seconds = np.linspace(0, EXCERPT_S, signal.shape[1], endpoint=False) - excerpt.lead_s
    rows = np.arange(len(signal))
    ax.plot(seconds, rows - signal.T / spacing_uv, color="0.15", lw=0.4, rasterized=True)
    _draw_events(ax, night, excerpt.onset)
    ax.set_yticks(rows, excerpt.channels[:MAX_CHANNELS], size=7)
    ax.set(
        xlim=(seconds[0], seconds[-1]),
        ylim=(len(rows), -1 - 0.08 * len(rows)),
        xlabel="seconds from the event's onset",
    )
    ax.set_title(
        f"{spacing_uv:g} µV between channels" if signal.count() else "no usable signal", loc="right", size=8
    )

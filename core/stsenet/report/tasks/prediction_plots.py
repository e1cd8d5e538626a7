"""The figures of seizure prediction."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.prediction.runs import create_scorers, read_protocol
from stsenet.metrics.prediction.tables import CURVE_TABLE
from stsenet.metrics.records import StudyRecord
from stsenet.report.section import BLUE, GREY, MAX_SERIES, ORANGE, RED, Plot, create_figure
from stsenet.seizures.alarms import find_alarms, find_warnings
from stsenet.seizures.scoring import FoldScorer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TRACE_POINTS = 400  # for each fold
MIN_GAP_S = 60
MAX_PLOTTED_RATE = 2.0  # false alarms an hour
MAX_CURVE_VARIANTS = 7


def list_curve_plots(study: StudyRecord, evaluation: Evaluation) -> list[Plot]:
    """Return the figure of sensitivity against false alarms, unless every row has a failed run."""
    rows = evaluation.overall[evaluation.overall.failed_runs == 0]
    omitted = rows.variant[rows.variant.isin(study.variants)].iloc[MAX_CURVE_VARIANTS:]
    if rows.empty:
        return []
    caption = (
        "Lines apply each threshold to all folds of the first seed; earlier rows cover later ones. "
        "Dots are the reported scores, at the "
        "thresholds that each fold chose without its test data. A point picked from a line is optimistic. "
        "Strictly, an alarm must come within the preictal interval, and refractory time is not subtracted."
    ) + f" Only the first {MAX_CURVE_VARIANTS} variants are drawn." * (len(omitted) > 0)
    figure = plot_threshold_curves(evaluation.tables[CURVE_TABLE], rows.drop(omitted.index))
    return [Plot("thresholds", caption, figure)]


def list_timeline_plots(study: StudyRecord) -> list[Plot]:
    """Return the timeline of each patient for the first variants, and the growth of a learned interval."""
    plots = []
    succeeded = {name: [run for run in runs if run.result] for name, runs in study.group_runs().items()}
    variants = [name for name in study.variants if succeeded[name]]
    for variant in variants[: max(1, MAX_SERIES // len(study.datasets))]:
        runs = succeeded[variant]
        for patient, dataset in study.datasets.items():
            folds = [run for run in runs if run.dataset == patient and run.seed == runs[0].seed]
            if not folds:
                continue
            onsets = [onset for onset, _ in dataset.attributes["seizures"]]
            scorers = [scorer for _, scorer in create_scorers(study, folds)]
            caption = (
                f"{variant}, {patient}, seed {runs[0].seed}: each part is from the fold that held it out."
            )
            plots.append(
                Plot(f"timeline {variant} {patient}", caption, plot_timeline(onsets, scorers, dataset.step_s))
            )
            if read_protocol(study).preictal_min == "learn":
                figure = plot_growth([run.result.details["growth"] for run in folds if run.result])
                plots.append(
                    Plot(
                        f"growth {variant} {patient}",
                        f"{variant}, {patient}: the growth of the preictal interval.",
                        figure,
                    )
                )
    return plots


def plot_timeline(onsets: Sequence[float], scorers: Sequence[FoldScorer], step_s: float) -> "Figure":
    """Draw one patient's scores over all held-out time, with thresholds, warnings, alarms and seizures."""
    figure, ax = create_figure(2.6)
    ax.set_facecolor(GREY)
    ax.fill([], [], color=GREY, label="gap, or not tested")
    for scorer in scorers:
        rule = scorer.rule
        for points in _subsample_trace(scorer.times, scorer.scores, step_s):
            hours = scorer.times[points] / 3600
            ax.axvspan(hours[0], hours[-1], color="white", lw=0, zorder=0)
            ax.plot(hours, scorer.scores[points], color=BLUE, lw=0.9, label="smoothed probability")
            ax.plot(hours[[0, -1]], [rule.threshold] * 2, color="0.4", lw=0.8, ls=":", label="threshold")
        triggers = scorer.times[scorer.scores > rule.threshold]
        if triggers.size:
            opened, closed = np.array(find_warnings(triggers, rule)) / 3600
            spans = np.column_stack([opened, closed - opened])
            ax.broken_barh(spans, (-0.02, 1.12), color=ORANGE, alpha=0.35, lw=0, label="warning")
            alarms = find_alarms(triggers, rule) / 3600
            ax.plot(alarms, np.full(len(alarms), 1.05), "v", color=ORANGE, ms=5, label="alarm")
    ax.vlines(np.divide(onsets, 3600), -0.02, 1.1, color=RED, lw=1.2, label="seizure")
    ax.set(xlabel="hours from the first recording", ylabel="probability of preictal", ylim=(-0.02, 1.1))
    ax.margins(x=0.01)
    _add_legend(ax)
    return figure


def plot_growth(growths: Sequence[Sequence[Sequence[float]]]) -> "Figure":
    """Draw the preictal intervals of each fold, given as (rounds, training seizures) minutes."""
    figure, ax = create_figure(2.2)
    round_count = max(2, *map(len, growths))
    for growth in growths:
        minutes = np.pad(growth, ((0, round_count - len(growth)), (0, 0)), mode="edge")
        ax.plot(minutes, color="0.7", lw=0.8, label="a training seizure")
        ax.plot(minutes.mean(axis=1), "o-", color=BLUE, ms=4, zorder=3, label="τ* of a fold")
    ax.set(xlabel="round", ylabel="preictal interval (min)", xticks=range(round_count))
    ax.set_ylim(0, 1.1 * ax.dataLim.ymax)
    _add_legend(ax)
    return figure


def plot_threshold_curves(curves: pd.DataFrame, overall: pd.DataFrame) -> "Figure":
    """Draw sensitivity against false alarms for the rows of `overall`, by both definitions.

    `curves` has the event scores of each variant at each threshold, ascending.
    """
    figure, axes = create_figure(3.6, 2, sharey=True)
    for index, (_, row) in enumerate(overall.iterrows()):
        curve = curves[curves.variant == row.variant]
        style = {"color": f"C{index % 10}", "zorder": 2 + len(overall) - index}
        for ax, prefix in zip(axes, ("", "strict_"), strict=True):
            x, y = f"{prefix}false_alarms_per_hour", f"{prefix}sensitivity"
            ax.plot(curve[x], curve[y], lw=1.4, **style)
            ax.plot(row[x], row[y], "o", mec="white", clip_on=row[x] > MAX_PLOTTED_RATE, **style)
    handles, labels = list(axes[0].lines[::2]), [*overall.variant]

    first = curves[curves.variant == labels[0]]
    handles += axes[0].plot(first.false_alarms_per_hour, first.expected_sensitivity, "C0--", lw=1)
    labels += [f"time-matched chance of {labels[0]}", "chance at a constant rate"]
    rates = np.linspace(0, MAX_PLOTTED_RATE**0.5, 60) ** 2
    expected_alarms = rates * overall.preictal_min.iloc[0] / 60
    for ax, chance, prefix in zip(
        axes, (-np.expm1(-expected_alarms), expected_alarms), ("", "strict "), strict=True
    ):
        [constant_rate_line] = ax.plot(rates, chance, color="0.3", lw=1, ls=":")
        ax.set_xscale("function", functions=(lambda rate: np.sqrt(np.abs(rate)) * np.sign(rate), np.square))
        ticks = (0, 0.03, 0.1, 0.25, 0.5, 1, MAX_PLOTTED_RATE)
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.set(xlim=(0, MAX_PLOTTED_RATE), ylim=(-0.03, 1.03))
        ax.set(xlabel=f"{prefix}false alarms an hour", ylabel=f"{prefix}sensitivity")
    labels = [textwrap.fill(label, 26, max_lines=2, placeholder="…") for label in labels]
    figure.legend([*handles, constant_rate_line], labels, loc="outside right center", frameon=False)
    return figure


def _subsample_trace(times: np.ndarray, scores: np.ndarray, step_s: float) -> list[np.ndarray]:
    """Return the indices to draw of each gapless segment. They are maxima, so every alarm has its cause."""
    scored = np.flatnonzero(~np.isnan(scores))
    block_size = math.ceil(scored.size / MAX_TRACE_POINTS)
    traces = []
    for segment in np.split(scored, np.flatnonzero(np.diff(times[scored]) > step_s + MIN_GAP_S) + 1):
        if segment.size:
            blocks = np.pad(segment, (0, -segment.size % block_size), mode="edge").reshape(-1, block_size)
            peaks = blocks[np.arange(len(blocks)), scores[blocks].argmax(axis=1)]
            traces.append(np.union1d(peaks, segment[[0, -1]]))
    return traces


def _add_legend(ax: Any) -> None:
    """Show each label once, in a row above the axes."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    options: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "frameon": False, "fontsize": "small"}
    ax.legend(entries.values(), entries, ncols=len(entries), **options)

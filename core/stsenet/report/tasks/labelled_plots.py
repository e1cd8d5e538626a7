"""The figures of classification and regression: predictions against labels, with a panel for each variant."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stsenet.metrics.classification import find_positive_class
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report.section import BLUE, MAX_SERIES, WIDTH_INCHES, Plot, add_legend, create_figure, wrap_label
from stsenet.statistics.comparison import CHANCE

MAX_ANNOTATED_CLASS_COUNT = 12
MAX_POINT_COUNT = 1000
CALIBRATION_BIN_COUNT = 5


def plot_confusion(confusion: pd.DataFrame) -> list[Plot]:
    """Draw ``confusion.csv`` for the first variants and references. Chance has nothing to show."""
    names = [name for name in confusion.variant.unique() if name != CHANCE]
    if not names:
        return []
    labels = [label if len(label) <= 20 else f"{label[:19]}…" for label in confusion.label.unique()]
    class_count = len(labels)
    figure, panels = _create_panels(
        names, max_column_count=4 if class_count <= 4 else 3 if class_count <= 6 else 2
    )
    step = math.ceil(class_count / 25)
    for name, ax in panels.items():
        shares = confusion.share[confusion.variant == name].to_numpy().reshape(class_count, class_count)
        image = ax.imshow(shares, vmin=0, vmax=1, cmap="Blues", aspect="auto", interpolation="none")
        rotation = 0 if sum(map(len, labels)) <= 20 else 90
        ax.set_xticks(range(0, class_count, step), labels[::step], rotation=rotation)
        ax.set_yticks(range(0, class_count, step), labels[::step])
        if class_count <= MAX_ANNOTATED_CLASS_COUNT:
            for row, column in np.argwhere(np.isfinite(shares)):
                color = "white" if shares[row, column] > 0.6 else "black"
                ax.text(
                    column, row, f"{shares[row, column]:.2f}", ha="center", va="center", size=8, color=color
                )
    for ax in panels.values():
        ax.set(xlabel="prediction", ylabel="label" if ax.get_subplotspec().is_first_col() else "")
    figure.colorbar(image, ax=list(panels.values()), label="share of the label's windows", shrink=0.7)
    return [Plot("confusion", f"All held-out windows, averaged over seeds.{_note_omitted(names)}", figure)]


def plot_predictions(study: StudyRecord) -> list[Plot]:
    """Draw the mean prediction for each subject and label, for the first variants and references."""
    if not (means := _average_outputs(study)):
        return []
    figure, panels = _create_panels(list(means), max_column_count=4)
    extremes = []
    for name, ax in panels.items():
        points = means[name].sample(min(len(means[name]), MAX_POINT_COUNT), random_state=0)
        ax.plot(points.target, points[0], "o", color=BLUE, ms=3, alpha=0.6, mew=0)
        extremes += list(points[["target", 0]].agg(["min", "max"]).to_numpy().ravel())
    padding = 0.05 * np.ptp(extremes) or 1
    limits = (min(extremes) - padding, max(extremes) + padding)
    for ax in panels.values():
        ax.plot(limits, limits, color="0.6", lw=0.8, zorder=0)
        ylabel = "prediction" if ax.get_subplotspec().is_first_col() else ""
        ax.set(xlim=limits, ylim=limits, xlabel="label", ylabel=ylabel)
    caption = (
        f"A point is the mean prediction for one subject and label, of at most {MAX_POINT_COUNT:,}. Perfect "
        f"predictions lie on the line.{_note_omitted(list(means))}"
    )
    return [Plot("predictions", caption, figure)]


def plot_subjects(study: StudyRecord, evaluation: Evaluation) -> list[Plot]:
    """Draw the ROC curve and the calibration of subjects' mean probabilities, if each has one label."""
    from sklearn.metrics import roc_curve

    if "subject_auc" not in evaluation.overall or evaluation.overall.subject_auc.isna().all():
        return []
    [labels], plots = (dataset.labels for dataset in study.datasets.values()), []
    means = list(_average_outputs(study).items())[:MAX_SERIES]
    positive = find_positive_class(labels, study.settings["data"].get("positive_label"))
    for target in [positive] if len(labels) == 2 else sorted(set(means[0][1].target))[:MAX_SERIES]:
        figure, (roc_ax, calibration_ax) = create_figure(3.8, 2)
        for name, rows in means:
            is_positive, probabilities = rows.target == target, rows[target]
            roc_ax.plot(*roc_curve(is_positive, probabilities)[:2], clip_on=False)
            weights = 1 / rows.groupby("target").target.transform("size")
            sums = pd.DataFrame({"x": weights * probabilities, "y": weights * is_positive, "weight": weights})
            bins = sums.groupby((probabilities.rank() - 1) * CALIBRATION_BIN_COUNT // len(rows)).sum()
            calibration_ax.plot(
                bins.x / bins.weight, bins.y / bins.weight, "o-", label=" " + wrap_label(name), clip_on=False
            )
        roc_ax.set(xlabel="1 − specificity", ylabel=f"sensitivity to {labels[target]}")
        calibration_ax.set(xlabel=f"probability of {labels[target]}", ylabel="share of subjects")
        for ax in (roc_ax, calibration_ax):
            ax.plot([0, 1], [0, 1], color="0.6", lw=0.8, zorder=0)
            ax.set(xlim=(0, 1), ylim=(0, 1))
        add_legend(calibration_ax)
        caption = (
            "Each subject's mean held-out probability. A point on the right is a fifth of the subjects. The "
            "classes have equal weight, as in training, so these are no risks in a population."
        )
        plots.append(Plot(f"roc {labels[target]}", caption, figure))
    return plots


def _average_outputs(study: StudyRecord) -> dict[str, pd.DataFrame]:
    """Return each complete row's mean outputs by ``subject`` and ``target``, in the columns from 0 on."""
    return {
        name: study.average_outputs(runs, ["subject", "target"]).reset_index()
        for name, runs in study.group_runs().items()
        if name != CHANCE and all(run.result for run in runs)
    }


def _create_panels(names: Sequence[str], max_column_count: int) -> tuple[Any, dict[str, Any]]:
    """Return a figure, and titled axes for the first `MAX_SERIES` names."""
    names = names[:MAX_SERIES]
    column_count = min(max(len(names), 3), max_column_count)
    row_count = math.ceil(len(names) / column_count)
    figure, axes = create_figure(
        row_count * WIDTH_INCHES / column_count, column_count, row_count, squeeze=False
    )
    for ax in axes.flat[len(names) :]:
        ax.remove()
    panels = dict(zip(names, axes.flat, strict=False))
    for name, ax in panels.items():
        ax.set_title(textwrap.fill(name, 110 // column_count, max_lines=3, placeholder="…"), size=9)
    return figure, panels


def _note_omitted(names: Sequence[str]) -> str:
    return f" Only the first {MAX_SERIES} of {len(names)} rows are drawn." * (len(names) > MAX_SERIES)

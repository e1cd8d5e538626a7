"""Figures of what the networks learned: loss curves, filters and matrices."""

import json
import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.model.response_plot import FLAT_GAIN, draw_response
from stsenet.report.section import MAX_SERIES, Plot, add_legend, create_figure, wrap_label


def draw_curves(study: StudyRecord) -> list[Plot]:
    """Each variant's loss by epoch, averaged over its runs."""
    curves = list(_collect_details(study, "train_loss").items())[:MAX_SERIES]
    if not curves:
        return []
    validation_curves = _collect_details(study, "valid_loss")
    figure, ax = create_figure(3.2)
    for index, (variant, runs) in enumerate(curves):
        for run_losses, dashes, label in (
            (runs, "-", " " + wrap_label(variant)),
            (validation_curves.get(variant, []), "--", None),
        ):
            losses = pd.DataFrame([losses for _, losses in run_losses]).mean()
            ax.plot(losses.index + 1, losses, dashes, marker=".", color=f"C{index % 10}", label=label)
    ax.set(xlabel="epoch", ylabel="loss", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    add_legend(ax)
    caption = "The training loss, averaged over runs." + " Dashes are the validation loss." * bool(
        validation_curves
    )
    return [Plot("training loss", caption, figure)]


def draw_filters(study: StudyRecord) -> list[Plot]:
    """Each band's frequency response. Equal fixed filters share a figure, and flat ones get none."""
    groups: dict[str, list[str]] = defaultdict(list)
    responses = _collect_details(study, "response")
    for variant, [(_, response), *_] in responses.items():
        if response["after"] is not None:
            groups[variant].append(variant)
        elif np.ptp(response["before"]) > FLAT_GAIN:
            groups[json.dumps(response)].append(variant)
    plots = []
    for variants in list(groups.values())[:MAX_SERIES]:
        run_responses = [response for _, response in responses[variants[0]]]
        first = run_responses[0]
        trained = [
            response["after"]
            for response in run_responses
            if response["after"] and response["frequencies_hz"] == first["frequencies_hz"]
        ]
        figure, ax = create_figure(2.5)
        draw_response(ax, first, trained[:MAX_SERIES])
        caption = f"{', '.join(variants)}: {'learned, with a line for each run' if trained else 'fixed'}."
        plots.append(Plot(f"filters {variants[0]}", caption, figure))
    return plots


def draw_matrices(study: StudyRecord) -> list[Plot]:
    """The matrices of the first run that has any. Runs cannot be averaged, as their components differ."""
    for [(run, matrices), *_] in _collect_details(study, "matrices").values():
        figure, axes = create_figure(4.2, len(matrices), squeeze=False)
        for ax, (title, matrix) in zip(axes[0], matrices.items(), strict=True):
            names, step = matrix["names"], math.ceil(len(matrix["names"]) / 24)
            image = ax.imshow(np.array(matrix["values"]), vmin=0, cmap="Blues", interpolation="none")
            figure.colorbar(image, shrink=0.7)
            ax.set_xticks(range(0, len(names), step), names[::step], rotation=90)
            ax.set_yticks(range(0, len(names), step), names[::step])
            ax.set_title(title)
        return [Plot(f"matrices {run.variant}", f"{run}.", figure)]
    return []


def _collect_details(study: StudyRecord, key: str) -> dict[str, list[tuple[RunRecord, Any]]]:
    """Return, by variant, the runs that have a value under `key`, each with that value."""
    values = defaultdict(list)
    for run in study.runs:
        if run.result and (value := run.result.details.get(key)):
            values[run.variant].append((run, value))
    return values

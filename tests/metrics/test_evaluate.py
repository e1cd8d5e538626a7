"""The tasks' tables and figures, from simulated predictions."""

import runpy
import sys

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, run_program
from metrics.study_records import (
    create_classifier,
    create_metadata,
    create_regressor,
    create_study,
    describe_study,
    evaluate_study,
)
from stsenet.metrics.evaluate import tabulate_windows
from stsenet.report.tables import format_table

LABELS = ("1", "b", "c")


def simulate_study(kind, split, variant_count=2):
    """Subjects have unequal numbers of windows, and the classes unequal numbers of subjects."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(20, 60, 14)
    if kind == "regression":
        labels, predict = (), create_regressor(rng, 5)
        targets = [rng.normal(rng.normal(50, 10), 3, size) for size in sizes]
    else:
        labels, predict = LABELS, create_classifier(rng, 0.3, 3)
        targets = [rng.choice(2 + i % 2, size) for i, size in enumerate(sizes)]
        if kind == "diagnosis":
            targets = [np.full(size, min(i % 5, 2)) for i, size in enumerate(sizes)]
    predictors = dict.fromkeys([*(f"variant {i}" for i in range(variant_count)), "band-power"], predict)
    return create_study(create_metadata(targets), predictors, labels, split, seeds=(0, 1))


def tabulate_predictions(study):
    dataset = study.datasets[""]
    return pd.concat(
        tabulate_windows(study, run).assign(
            variant=run.variant,
            seed=run.seed,
            fold=run.fold,
            subject=dataset.metadata.subject.to_numpy()[run.result.indices],
        )
        for run in study.runs
    )


@pytest.mark.parametrize(
    ("kind", "split"),
    [
        *(
            (kind, split)
            for kind in ("classes", "diagnosis", "regression")
            for split in ("cross-subject", "predefined")
        ),
        ("classes", "within-subject"),
        ("regression", "within-subject"),
    ],
)
def test_the_manual_recomputes_every_score_from_the_predictions(kind, split, tmp_path, monkeypatch):
    study = simulate_study(kind, split, variant_count=1)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").mkdir()
    tabulate_predictions(study).to_csv("results/predictions.csv", index=False)
    recompute_summary = runpy.run_path(str(ROOT / "docs/examples/recompute_scores.py"))["recompute_summary"]

    summary = evaluate_study(study).summary.set_index("variant")
    names = summary.filter(like="_ci_low").columns.str.removesuffix("_ci_low")
    assert len(names) == {"classes": 3, "diagnosis": 5, "regression": 2}[kind]
    expected = recompute_summary("results").loc[summary.index, names]
    assert summary[names].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


def test_the_confusion_matrix_counts_the_predictions():
    study = simulate_study("classes", "cross-subject")
    rows = tabulate_predictions(study).query("variant == 'variant 1'")
    expected = (
        pd.crosstab(rows.label.to_numpy(), rows.filter(like="p_").to_numpy().argmax(axis=1)).to_numpy() / 2
    )
    table = evaluate_study(study).tables["confusion.csv"].query("variant == 'variant 1'")
    assert list(table.label + table.prediction) == [
        label + prediction for label in LABELS for prediction in LABELS
    ]
    assert table["count"].to_numpy() == pytest.approx(expected.ravel())
    assert table.share.to_numpy() == pytest.approx((expected / expected.sum(axis=1, keepdims=True)).ravel())


@pytest.mark.parametrize("kind", ["diagnosis", "regression"])
def test_the_figure_has_a_panel_for_the_first_variants(kind):
    study = simulate_study(kind, "cross-subject", variant_count=13)
    evaluation, narrative = evaluate_study(study), describe_study(study)
    section = narrative.list_sections()[0]
    [plot] = section.plots
    assert [ax.get_title() for ax in plot.figure.axes if ax.get_title()] == study.variants[:12]
    assert plot.caption.endswith("Only the first 12 of 14 rows are drawn.")
    assert all(len(format_table(evaluation.overall, layout)) == 16 for layout in narrative.layouts)
    assert "There were 4 folds." in narrative.protocol


def test_the_entry_points_import_no_slow_library():
    code = "import sys, stsenet.metrics.evaluate, stsenet.report.tasks; print(*sys.modules)"
    modules = run_program(sys.executable, "-c", code).stdout.split()
    assert not {"torch", "matplotlib", "scipy.stats"} & set(modules)

"""A study from its recordings to its report."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
import torch

import stsenet
from helpers import copy_table, create_tiny_variant
from stsenet.stages import Embedding, Head
from stsenet.study.config import load_study
from stsenet.study.planner import list_runs, plan_study, read_datasets
from stsenet.study.run import Run
from stsenet.training.estimator import FitContext
from stsenet.training.fit import fit_model


def test_a_study_finds_the_band_that_matters(study, tmp_path):
    summary = stsenet.ablate(study | {"seeds": [0, 1]}, tmp_path).set_index("variant")
    assert summary.balanced_accuracy["tiny"] > 0.95 < summary.balanced_accuracy["band-power"]
    assert summary.balanced_accuracy["blind"] < 0.65
    assert summary.balanced_accuracy["chance"] == summary.auc["chance"] == 0.5
    assert summary.verdict.tolist() == ["", "worse", "no clear difference", "worse"]
    results = pd.read_csv(tmp_path / "results.csv")
    assert list(results)[:7] == [
        "variant",
        "fold",
        "seed",
        "balanced_accuracy",
        "auc",
        "parameters",
        "train_seconds",
    ]
    assert len(results) == 2 * 4 * 2
    assert pd.read_csv(tmp_path / "summary.csv").p_holm[1] == pytest.approx(summary.p_holm["blind"])
    assert pd.read_csv(tmp_path / "units.csv").groupby("variant").size().tolist() == [8] * 4
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"<h1>blind \(-0\.\d+\) is worse than tiny", report)
    assert {source[:5] for source in re.findall(r'(?:src|href)="([^#].*?)"', report)} == {"data:"}
    assert not (tmp_path / "windows.tmp").exists()


def test_a_seed_reproduces_a_run_whatever_the_order_of_rows(study, table, tmp_path):
    study["variants"] = study["variants"][1:]
    backwards = study | {
        "data": study["data"] | {"path": copy_table(table, tmp_path, lambda rows: rows[::-1])}
    }
    scores = [stsenet.ablate(settings).auc[0] for settings in (study, backwards, study | {"seeds": [1]})]
    assert scores[0] == scores[1] != scores[2]


@pytest.mark.parametrize(
    "overrides",
    [{}, {"data.ica": True}, {"variants": ["recommended"]}, {"split": "within-subject", "data.step_s": 0.1}],
)
def test_held_out_windows_change_nothing_that_is_fitted(study, tmp_path, overrides):
    plan = plan_study(load_study(study, {"train.patience": 1, **overrides}))
    run = list_runs(plan, read_datasets(plan.datasets, tmp_path, progress=False), "cpu")[1]

    def fit_weights():
        fitted = fit_model(run.estimator, run.postprocessor, run.dataset, run.fold.train, FitContext(0))
        return fitted.predictor.model.state_dict()

    expected = fit_weights()
    np.load(run.dataset.source, mmap_mode="r+")[np.setdiff1d(run.dataset.metadata.index, run.fold.train)] = (
        np.nan
    )
    assert all(value.equal(expected[key]) for key, value in fit_weights().items())


def test_subjects_of_one_class_are_spread_over_the_folds(study, table, tmp_path):
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows.iloc[[0, 3, 4, 7, 8, 11, 12, 15]])
    stsenet.ablate(study, tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/results.csv").auc.notna().all()
    units = pd.read_csv(tmp_path / "out/units.csv")
    assert set(units[units.variant == "chance"].balanced_accuracy) == {0.5}


def test_too_few_subjects_are_said_to_be(study, table, tmp_path):
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows[:6])
    summary = stsenet.ablate(study | {"folds": None, "train": {"epochs": 1, "batch_size": 31}})
    assert "too few subjects" in summary.attrs["answer"]
    assert set(summary.verdict[1:]) == {"too few units"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[rows.label == "rest"], "one class only"),
        (lambda rows: rows[:6], r"fewer subjects \(3\) than folds \(4\)"),
        (
            lambda rows: rows.assign(label=["odd", *rows.label[1:]]),
            "tests .*s01.* has no window of the class 'odd'",
        ),
        (lambda rows: rows.assign(duration=1), "shorter than a window"),
    ],
)
def test_data_that_cannot_work_are_refused_before_training(study, table, tmp_path, change, message):
    study["data"]["path"] = copy_table(table, tmp_path, change)
    with pytest.raises(ValueError, match=message):
        stsenet.ablate(study, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_dry_run_checks_and_estimates_but_writes_nothing(study, tmp_path):
    table = stsenet.ablate(study, tmp_path / "out", dry_run=True)
    assert table.runs_left.tolist() == [4, 4]
    assert (table.estimated_seconds > 0).all()
    assert not (tmp_path / "out").exists()
    with pytest.raises(ValueError, match="must be odd"):
        stsenet.ablate(study | {"variants": ["paper", {"gcse": {"kernel": 2}}]}, dry_run=True)


def test_names_stay_text(study, table, tmp_path, run_cli):
    names = ["=1+1", "<b>[red]$x^$"]
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows.assign(subject="@" + rows.subject))
    study |= {"variants": [create_tiny_variant(name) for name in names], "folds": 2}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    assert names[1] in run_cli("ablate", tmp_path / "study.yaml", "--out", tmp_path / "out")
    for name in ("results.csv", "summary.csv", "units.csv", "predictions.csv"):
        assert not re.search(
            r"(^|,)[=@]", (tmp_path / "out" / name).read_text(encoding="utf-8"), re.MULTILINE
        )
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    forest = base64.b64decode(re.search(r'base64,(.*?)"', report)[1]).decode()
    assert "<b>" not in report + forest
    assert "&lt;b&gt;[red]$x^$" in forest


@pytest.mark.parametrize("folds", [4, 8])
def test_always_saying_control_is_no_better_than_chance(study, table, tmp_path, folds):
    def forward(self, x):
        return x.sum((1, 2, 3))[:, None] * 0 + torch.tensor([1.0, 0])

    stsenet.register(type("Constant", (Head,), {"forward": forward}), "constant")
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows.iloc[[1, 3, *range(4, 16, 2)]])
    summary = stsenet.ablate(study | {"variants": [create_tiny_variant(head="constant")], "folds": folds})
    assert (summary.balanced_accuracy[0], summary.difference[2], summary.p_holm[2]) == (0.5, 0, 1)


def test_a_dry_run_names_a_component_with_undeclared_shapes(study):
    stsenet.register(type("Wide", (Embedding,), {"forward": lambda self, x: x.repeat(1, 2, 1, 1)}), "wide")
    with pytest.raises(ValueError, match=r"embedding wide failed .*\(2, 3, 128\).*stsenet check wide"):
        stsenet.ablate(study | {"variants": [create_tiny_variant(embedding="wide")]}, dry_run=True)


def test_early_stopping_needs_each_class_on_both_sides(study, table, tmp_path):
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows.iloc[[0, 3, 4, 7]])
    with pytest.raises(ValueError, match=r"Leave out train\.patience"):
        stsenet.ablate(study | {"folds": 2, "train": {"patience": 1}}, dry_run=True)


def test_failed_references_leave_the_variants_scores_or_an_error(study, monkeypatch):
    failing, execute = {"chance"}, Run.execute
    monkeypatch.setattr(
        Run,
        "execute",
        lambda run, *args: "worker lost" if run.estimator.name in failing else execute(run, *args),
    )
    study |= {"variants": [create_tiny_variant()], "folds": 2}
    summary = stsenet.ablate(study, jobs=1)
    assert summary.balanced_accuracy.notna().tolist() == [True, True, False]
    assert "Runs of chance failed." in summary.attrs["answer"]
    failing |= {"tiny", "band-power"}
    with pytest.raises(ValueError, match=r"Every run failed.*worker lost"):
        stsenet.ablate(study, jobs=1)


def test_a_component_that_fails_on_its_variants_channels_never_trains_on_the_others(study):
    def initialize(self, spec):
        Embedding.__init__(self, spec)
        assert spec.n_chans > 1

    stsenet.register(
        type("Fragile", (Embedding,), {"__init__": initialize, "forward": lambda _, x: x}), "fragile"
    )
    variant = create_tiny_variant(
        embedding="fragile", preprocess=[{"use": "select-channels", "channels": ["O1"]}]
    )
    summary = stsenet.ablate(study | {"variants": [variant], "folds": 2}, jobs=1)
    assert summary.failed_runs.tolist() == [2, 0, 0]

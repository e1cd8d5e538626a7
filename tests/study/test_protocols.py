"""Splits, importance, regression and fine-tuning, from the study file on."""

import numpy as np
import pandas as pd
import pytest

import stsenet
from helpers import copy_table, create_tiny_variant
from stsenet.data.simulate import simulate_recordings
from stsenet.study.config import load_study
from stsenet.study.planner import plan_study
from stsenet.training.postprocessor import Postprocessor

pytestmark = pytest.mark.usefixtures("without_figures")


def split_into_sessions(rows):
    halves = [rows.assign(session=session, onset=8 * session, duration=8) for session in (0, 1)]
    return pd.concat(halves)


@pytest.mark.parametrize(
    ("changes", "change_rows", "fold_count"),
    [
        ({"split": "within-subject", "folds": 2}, lambda rows: rows, 16),
        ({"split": "cross-session"}, split_into_sessions, 16),
        ({}, lambda rows: rows.assign(fold=rows.index // 8 + 1), 2),
        ({}, lambda rows: rows.assign(split=["train"] * 4 + ["test"] * 12), 1),
    ],
)
def test_each_split_finds_the_rhythm(table, tmp_path, changes, change_rows, fold_count):
    data = {"path": copy_table(table, tmp_path, change_rows), "window_s": 2, "step_s": 0.5}
    study = {"data": data, "variants": ["recommended"], "train": {"epochs": 5}, **changes}
    assert stsenet.ablate(study, tmp_path / "out").balanced_accuracy[0] > 0.9
    assert pd.read_csv(tmp_path / "out/predictions.csv").fold.nunique() == fold_count


@pytest.mark.parametrize("split", ["cross-subject", "within-subject", "cross-session", "predefined"])
def test_shuffled_labels_give_chance(tmp_path, split):
    table = simulate_recordings(tmp_path, n_subjects=6, n_chans=2, sfreq=64, seconds=80)
    rows = pd.read_csv(table).merge(pd.DataFrame({"onset": 2 * np.arange(40), "duration": 2}), how="cross")
    rows["label"] = np.random.default_rng(0).permutation(rows.label)
    rows.assign(session=rows.onset // 40, fold=rows.index // 160).to_csv(table, index=False)
    study = {"data": {"path": table, "window_s": 2}, "variants": ["recommended"], "train": {"epochs": 3}}
    summary = stsenet.ablate(study | {"split": split}).set_index("variant")
    assert (abs(summary.balanced_accuracy - 0.5) < 0.07).all()
    assert summary.verdict["chance"] == "no clear difference"


HIGH_PASS = {"preprocess": [{"use": "bandpass", "low_hz": 0.5}]}


@pytest.mark.parametrize(
    ("changes", "least_gap_s"),
    [({}, 2), (HIGH_PASS, 4.5), ({"variants": ["paper", {"name": "filtered", **HIGH_PASS}]}, 4.5)],
    ids=["no-filter", "study", "one-variant"],
)
def test_no_training_window_lies_within_the_reach_of_a_test_window(study, changes, least_gap_s):
    overrides = {"split": "within-subject", "data.step_s": 0.25, "data.window_s": 1}
    [(plan, folds, _)] = plan_study(load_study(study | {"variants": ["paper"]} | changes, overrides)).datasets
    for fold in folds:
        pairs = plan.metadata.iloc[fold.train].merge(plan.metadata.iloc[fold.test], on="path")
        assert least_gap_s <= (pairs.onset_x - pairs.onset_y).abs().min() - 1 < least_gap_s + 1


def test_a_final_model_keeps_its_filters_away_from_the_test_rows(study, table, tmp_path, monkeypatch):
    def mark_second_halves(rows):
        return split_into_sessions(rows).assign(split=lambda rows: np.where(rows.session, "test", "train"))

    onsets, fit = [], Postprocessor.fit

    def record_onsets(postprocessor, learn, dataset, train, seed):
        onsets.extend(dataset.metadata.onset[train])
        return fit(postprocessor, learn, dataset, train, seed)

    monkeypatch.setattr(Postprocessor, "fit", record_onsets)
    study["data"] = {"path": copy_table(table, tmp_path, mark_second_halves), "window_s": 1}
    stsenet.train(study | HIGH_PASS | {"variants": ["recommended"], "split": "predefined", "folds": None})
    assert 8 - 6 <= max(onsets) + 1 <= 8 - 4.5


def test_a_column_that_splits_a_subject_needs_the_key(study, table, tmp_path):
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows.assign(fold=rows.index % 3))
    with pytest.raises(ValueError, match="puts one subject in both"):
        stsenet.ablate(study | {"folds": None}, dry_run=True)
    with pytest.raises(ValueError, match="`folds` does not apply"):
        stsenet.ablate(study | {"split": "predefined"}, dry_run=True)


def test_importance_names_the_band_of_the_rhythm_alone(study, tmp_path):
    stsenet.ablate(study | {"variants": ["recommended"], "importance": ["bands"], "folds": 8}, tmp_path)
    importance = pd.read_csv(tmp_path / "importance.csv").set_index("name")
    assert importance.index[importance.significant].tolist() == ["alpha"]
    assert importance.decrease["alpha"] > 0.3


@pytest.mark.parametrize("split", [None, "cross-subject"])
def test_the_final_model_never_sees_test_rows(study, table, tmp_path, split):
    def train_on(directory, change):
        study["data"]["path"] = copy_table(table, tmp_path / directory, change)
        return stsenet.train(study | {"folds": None, "split": split}).state_dict()

    expected = train_on("subset", lambda rows: rows[:8])
    actual = train_on("marked", lambda rows: rows.assign(split=["train"] * 8 + ["test"] * 8))
    assert all(value.equal(expected[key]) for key, value in actual.items())


def test_fine_tuning_takes_other_classes_and_keeps_frozen_stages(study, table, tmp_path, run_cli):
    study |= {"variants": [create_tiny_variant(embedding="nonlinear")], "preprocess": ["average-reference"]}
    before = stsenet.train(study, tmp_path / "first")
    other = copy_table(table, tmp_path, lambda rows: rows.assign(label=np.resize(["a", "b", "c", "b"], 16)))
    command = ["train", other, "--from", tmp_path / "first", "--epochs", 1, "--out", tmp_path / "second"]
    run_cli(*command, "--variant", "paper", expected_error="--variant contradicts")
    assert "a, b, c" in run_cli(*command, "--freeze", "embedding")
    after = stsenet.load(tmp_path / "second")
    assert after.windowing == before.windowing
    for stage, is_frozen in (("embedding", True), ("pooling", False)):
        old, new = (getattr(model.frontend, stage).state_dict() for model in (before, after))
        assert all(value.equal(old[key]) for key, value in new.items()) == is_frozen
    run_cli("train", other, "--freeze", "embedding", "--out", tmp_path / "third", expected_error="--from")

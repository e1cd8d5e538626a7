"""`predict` on tables and directories: subjects, runs, scores, and what a model says of its training."""

import json
import shutil
from datetime import datetime

import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, mean_absolute_error

import stsenet
from helpers import write_window_set
from stsenet.data.simulate import simulate_recordings, write_edf
from stsenet.data.windows.windowing import Windowing
from stsenet.inference.runs import find_runs

VARIANT = {"name": "spectrum", "extends": "recommended", "pooling": "spectrum", "head": {"landmarks": 16}}


@pytest.fixture(scope="module")
def model(table, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    stsenet.train(
        {"data": {"path": str(table), "window_s": 2}, "variants": [VARIANT]}, directory, progress=False
    )
    return directory


@pytest.fixture
def other_table(tmp_path):
    return simulate_recordings(tmp_path / "other", n_chans=3, sfreq=64, seconds=16, strength=0.4, seed=1)


def test_a_labelled_table_is_scored_as_scikit_learn_does(model, other_table, tmp_path):
    rows = stsenet.predict(model, other_table, subjects=tmp_path / "subjects.csv")
    scores = pd.DataFrame(rows.attrs["scores"]).set_index("score")
    assert scores.value["balanced accuracy"] == pytest.approx(
        balanced_accuracy_score(rows.label, rows.prediction)
    )
    assert scores.value["kappa"] == pytest.approx(cohen_kappa_score(rows.label, rows.prediction))
    assert ((scores.ci_low < scores.value) & (scores.value <= scores.ci_high)).all()
    subjects = pd.read_csv(tmp_path / "subjects.csv", index_col="subject")
    np.testing.assert_allclose(subjects.p_task, rows.groupby("subject").p_task.mean())
    assert subjects.prediction.tolist() == np.where(subjects.p_task > 0.5, "task", "rest").tolist()


def test_every_kind_of_source_gives_the_same_windows(model, other_table, tmp_path):
    table = pd.read_csv(other_table)
    expected = stsenet.predict(model, [other_table.with_name(name) for name in table.path])
    table.drop(columns="label").to_csv(other_table.with_name("unlabelled.csv"), index=False)
    table.assign(label=["n/a", *table.label[1:]]).to_csv(other_table.with_name("partial.csv"), index=False)
    table.rename(columns={"label": "state"}).to_csv(other_table.with_name("state.csv"), index=False)
    other_table.with_name("study.yaml").write_text("data: {path: state.csv, label_column: state}")
    shutil.copytree(other_table.parent, tmp_path / "files/site", ignore=shutil.ignore_patterns("*.csv"))
    for path, subject, label in table.to_numpy():
        (directory := tmp_path / f"bids/sub-{subject}/eeg").mkdir(parents=True, exist_ok=True)
        shutil.copy(other_table.with_name(path), directory / f"sub-{subject}_task-{label}_eeg.edf")
    sources = {"other": True, "other/partial.csv": True, "other/study.yaml": True}
    for name, has_scores in (
        sources | dict.fromkeys(["other/unlabelled.csv", "files", "bids"], False)
    ).items():
        rows = stsenet.predict(model, tmp_path / name)
        np.testing.assert_array_equal(rows.p_task, expected.p_task)
        assert ("scores" in rows.attrs) == has_scores
        assert ("subject" in rows) == (name != "files")


def test_a_training_recording_is_not_scored_under_any_name(model, table, other_table, tmp_path):
    raw = mne.io.read_raw(table.with_name("s03_task.edf"), verbose=False).crop(tmin=3)
    raw.save(other_table.with_name("copy_raw.fif"), verbose=False)
    with other_table.open("a") as file:
        file.write("copy_raw.fif,new,task\n")
    with pytest.raises(ValueError, match=r"trained on 1 of these recordings, such as .*copy_raw\.fif"):
        stsenet.predict(model, other_table, subjects=tmp_path / "subjects.csv")
    assert not (tmp_path / "subjects.csv").exists()
    assert len(stsenet.predict(model, other_table.with_name("copy_raw.fif"))) == 6

    study = {"data": {"path": str(simulate_recordings(tmp_path, n_chans=3, sfreq=64, seconds=4, seed=2))}}
    with pytest.raises(ValueError, match="trained on 16 of these"):
        stsenet.predict(stsenet.train(study, initial_model=model, progress=False), table)


def test_a_label_that_the_model_lacks_is_refused(model, other_table):
    other_table.write_text(other_table.read_text().replace(",task", ",Task"))
    with pytest.raises(
        ValueError, match=r"line 3: the label 'Task' is none of the model's classes \(rest, task\)"
    ):
        stsenet.predict(model, other_table)


def test_regression_is_scored_and_drawn(table, other_table, tmp_path):
    shutil.copytree(table.parent, tmp_path / "first")
    for path in (other_table, tmp_path / "first/recordings.csv"):
        path.write_text(path.read_text().replace(",rest", ",1").replace(",task", ",3.5"))
    study = {
        "task": "regression",
        "data": {"path": str(tmp_path / "first/recordings.csv")},
        "variants": [VARIANT],
    }
    model = stsenet.train(study, progress=False)
    rows = stsenet.predict(model, other_table, plot=tmp_path / "plot.png", subjects=tmp_path / "subjects.csv")
    assert rows.attrs["scores"][0]["value"] == pytest.approx(
        mean_absolute_error(rows.label.astype(float), rows.prediction)
    )
    assert pd.read_csv(tmp_path / "subjects.csv").prediction.between(0, 4).all()
    with pytest.raises(ValueError, match="has no events"):
        stsenet.predict(model, other_table, events=tmp_path / "events")


@pytest.mark.parametrize(
    ("step_s", "onsets", "expected"),
    [
        (2, [0, 2, 4, 6, 8, 20], [(0, 4, "a"), (4, 2, "b"), (8, 2, "b"), (20, 2, "b")]),
        (1, [0, 1, 2, 3, 4, 5], [(0, 2, "a"), (2, 1, "b"), (4, 3, "b")]),
    ],
)
def test_runs_end_at_gaps_and_at_unscored_windows(step_s, onsets, expected):
    rows = pd.DataFrame({"onset": onsets, "prediction": ["a", "a", "b", None, "b", "b"]})
    runs = find_runs(rows, Windowing(("C3",), 64, 2, step_s))
    assert list(runs.itertuples(index=False, name=None)) == expected


def test_the_command_writes_every_output(model, other_table, tmp_path, run_cli):
    options = [
        "--events",
        tmp_path / "events",
        "--subjects",
        tmp_path / "s.csv",
        "--plot",
        tmp_path / "p.png",
    ]
    output = run_cli("predict", model, other_table, "--out", tmp_path / "w.csv", *options)
    assert "On 8 subjects" in output
    assert "balanced accuracy" in output
    rows = pd.read_csv(tmp_path / "w.csv").query("subject == 's02' and label == 'task'")
    annotations = mne.read_annotations(tmp_path / "events/s02_task.txt")
    assert (
        np.repeat(annotations.description, (annotations.duration / 2).astype(int)).tolist()
        == rows.prediction.tolist()
    )
    run_cli("predict", model, other_table, *options, expected_error="already exists")
    single = other_table.with_name("s01_rest.edf")
    run_cli("predict", model, single, "--events", tmp_path / "e.csv", expected_error=".txt, .tsv")


def test_a_model_says_what_it_is_and_names_nobody(model, table, run_cli, tmp_path):
    facts = stsenet.describe(model)["training"]
    assert (facts["task"], facts["classes"], facts["channels"]) == (
        "classification",
        ["rest", "task"],
        ["C3", "C4", "O1"],
    )
    assert [facts[f"training_{name}"] for name in ("subjects", "recordings", "windows")] == [8, 16, 128]
    assert f"numpy {np.__version__}" in run_cli("describe", model)
    text = json.dumps(json.loads((model / "model.json").read_text()))
    assert "s01" not in text
    assert table.parent.name not in text
    run_cli("describe", model, "--plot", tmp_path / "bands.png", expected_error="has no filters to draw")


def test_one_subject_name_in_two_tables_is_refused(model, other_table, tmp_path):
    third_table = simulate_recordings(tmp_path / "third", n_subjects=1, n_chans=3, sfreq=64, seed=2)
    with pytest.raises(ValueError, match=r"subject s01 is in .*third.* and in an earlier source"):
        stsenet.predict(model, [other_table, third_table])


def test_a_directory_may_hold_other_files(model, other_table):
    other_table.unlink()
    expected = stsenet.predict(model, other_table.parent, subjects=other_table.with_name("subjects.csv"))
    assert stsenet.predict(model, other_table.parent).equals(expected)


def test_a_subset_of_a_training_window_set_is_not_scored(tmp_path):
    windows, rows = np.random.default_rng(0).normal(0, 10, (96, 2, 128)), np.arange(96)
    model = stsenet.train(
        {"data": {"path": write_window_set(tmp_path / "a.npz", X=windows)}, "variants": [VARIANT]}
    )
    subset = {"X": windows[5::12], "y": rows[:8] % 2, "groups": rows[:8] // 4}
    with pytest.raises(ValueError, match="was trained on"):
        stsenet.predict(model, write_window_set(tmp_path / "b.npz", **subset))


def write_trials(directory, seed, texts=("rest", "task")):
    """Write two subjects' noise, after a calibration signal that all share. Each text lasts 8 s."""
    directory.mkdir()
    for subject, signal in enumerate(np.random.default_rng(seed).normal(0, 10, (2, 2, 24 * 256))):
        signal[:, :768] = 50 * np.sin(2 * np.pi * 10 * np.arange(768) / 256)
        annotations = [(4 + 8 * index, 8, text) for index, text in enumerate(texts)]
        write_edf(
            directory / f"{subject}.edf",
            signal,
            256,
            ["C3", "C4"],
            start=datetime(2020, 1, 1),
            annotations=annotations,
        )
    (directory / "recordings.csv").write_text("path,subject\n0.edf,a\n1.edf,b\n")
    return str(directory / "recordings.csv")


def test_annotated_tables_with_a_calibration_signal(tmp_path, caplog):
    data = {"path": write_trials(tmp_path / "a", 0), "window_s": 2}
    model = stsenet.train({"data": data, "variants": [VARIANT]})
    assert len(stsenet.predict(model, write_trials(tmp_path / "b", 1, ["rest", "pause"]), progress=True)) == 8
    assert "'pause'" in caplog.text
    with pytest.raises(ValueError, match="spell 'Task'"):
        stsenet.predict(model, write_trials(tmp_path / "c", 2, ["rest", "Task"]))

    model = stsenet.train({"data": data | {"events": {"rest": "a", "task": "b"}}, "variants": [VARIANT]})
    assert len(stsenet.predict(model, write_trials(tmp_path / "d", 3), step_s=1)) == 2 * 23

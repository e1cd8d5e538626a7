"""The task from files to report, on small simulated patients."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stsenet
from benchmarks.seizure_error_rates import make_folds
from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.data.windows.dataset import WindowDataset
from stsenet.metrics.prediction.runs import CLASS_NAMES, create_labels, tabulate_alarms
from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.objectives import Classes
from stsenet.seizures.alarms import AlarmRule
from stsenet.seizures.controls import select_controls
from stsenet.seizures.protocol import Protocol
from stsenet.seizures.simulate import simulate_patient
from stsenet.study.config import load_study
from stsenet.study.planner import plan_study
from stsenet.tasks.seizure_prediction import AlarmPostprocessor
from stsenet.tasks.seizure_prediction.references import Clock, RandomAlarms
from stsenet.tasks.seizure_prediction.settings import SeizureSettings
from stsenet.training.estimator import FitContext
from stsenet.training.fit import fit_model

EXAMPLE = Path(__file__).parents[2] / "docs/examples/recompute_alarm_scores.py"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("patients")
    simulate_patient(directory / "a", preictal_min=30, n_seizures=3, hours=12, n_chans=2)
    simulate_patient(directory / "b", preictal_min=30, n_seizures=1, hours=1, n_chans=2)
    return {
        "task": "seizure-prediction",
        "data": {"path": str(directory), "step_s": 30},
        "variants": ["recommended"],
        "train": {"epochs": 3},
        "prediction": {"interictal_distance_min": 60, "max_class_windows": 100},
    }


@pytest.fixture(scope="module")
def output_directory(study, tmp_path_factory):
    directory = tmp_path_factory.mktemp("study") / "results"
    stsenet.ablate(study, directory, jobs=1, progress=False)
    return directory


def test_a_filter_that_reads_past_the_margin_is_refused(study):
    variant = {"name": "slow", "extends": "recommended", "preprocess": [{"use": "bandpass", "low_hz": 0.05}]}
    with pytest.raises(ValueError, match=r"filters read \d+ s before a window.*Raise it to 2,"):
        stsenet.ablate(study | {"variants": [variant]}, overrides={"prediction.margin_min": 1})


def test_the_defaults_hold_in_partial_blocks():
    settings = SeizureSettings(data={"path": "."}, train={"lr": 0.1})
    assert (settings.data.window_s, settings.data.ica, settings.train.epochs) == (5, None, 5)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"folds": 3}, "folds"),
        ({"importance": ["bands"]}, "importance"),
        ({"data": {"path": ".", "events": {}}}, "events"),
    ],
)
def test_a_key_of_another_task_is_refused(study, keys, name):
    with pytest.raises(ValueError, match=name):
        stsenet.ablate(study | keys, progress=False)


def test_a_planted_change_beats_chance_and_an_unusable_patient_is_left_out(output_directory):
    summary = pd.read_csv(output_directory / "summary.csv", index_col="variant")
    assert list(summary.index) == ["recommended", "band-power", "clock", "chance"]
    assert list(summary.p_chance < 0.05) == [True, True, False, False]
    assert set(summary.patient) == {"a"}
    assert "Too few seizures: 1 of 1" in (output_directory / "report.html").read_text(encoding="utf-8")
    assert (output_directory / "figures/thresholds.pdf").is_file()


@pytest.mark.parametrize("variant", ["recommended", "clock"])
def test_the_manual_recomputes_the_summary_from_the_predictions(output_directory, monkeypatch, variant):
    monkeypatch.chdir(output_directory.parent)
    monkeypatch.setattr("sys.argv", ["", "results", variant])
    names = runpy.run_path(str(EXAMPLE))
    expected = pd.read_csv("results/summary.csv", index_col="variant").loc[variant]
    for name in ("auc", "false_alarms_per_hour", "time_in_warning", "strict_sensitivity"):
        assert names[name] == pytest.approx(expected[name], abs=1e-4), name


def test_a_trained_model_alarms_before_a_seizure(study):
    with pytest.raises(ValueError, match=r"one patient.*patients: \[a\]"):
        stsenet.train(study, progress=False)
    model = stsenet.train(study | {"data": study["data"] | {"patients": ["a"]}}, progress=False)
    quiet, preictal = (
        stsenet.predict(model, Path(study["data"]["path"]) / f"a/hour-00{hour}.edf") for hour in (1, 3)
    )
    assert model.postprocessor["alarm"]["preictal_min"] == 30
    assert (quiet.alarm.any(), preictal.alarm.any()) == (False, True)


def test_without_a_usable_patient_the_reason_is_the_error(study):
    with pytest.raises(ValueError, match="b: Too few seizures"):
        stsenet.ablate(study | {"data": study["data"] | {"patients": ["b"]}}, progress=False)


def test_a_model_of_other_patients_predicts_a_change_that_they_share(study, tmp_path):
    for seed, name in enumerate("abc"):
        simulate_patient(tmp_path / name, preictal_min=30, n_seizures=2, hours=8, n_chans=2, seed=seed)
    study = study | {"data": {"path": str(tmp_path), "step_s": 30}, "split": "cross-subject"}
    [(plan, folds, _)] = plan_study(load_study(study)).datasets
    labels = create_labels(plan.metadata, plan.attributes, Protocol(interictal_distance_min=60))
    assert len(folds) == 6
    for fold in folds:
        [patient], [seizure] = set(plan.metadata.subject[fold.test]), labels.find_leads(fold.test)
        assert set(plan.metadata.subject[fold.train]) == set("abc") - {patient}
        controls = select_controls(labels, seizure, AlarmRule(0.5, 30))
        assert set(plan.metadata.subject[controls.indices]) == {patient}

    summary = stsenet.ablate(study, tmp_path / "results", progress=False).query("variant == 'recommended'")
    assert summary.patient.tolist() == ["all", "a", "b", "c"]
    assert summary.seizures.tolist() == [6, 2, 2, 2]
    assert summary.p_chance.iloc[0] < 0.01
    assert "across subjects" in (tmp_path / "results/report.html").read_text(encoding="utf-8")
    assert stsenet.train(study, progress=False).postprocessor["alarm"]["preictal_min"] == 30

    (tmp_path / "a").rename(tmp_path / "chb01")
    (tmp_path / "b").rename(tmp_path / "chb21")
    study["data"]["patients"] = ["chb01", "chb21", "c"]
    [(plan, folds, _)] = plan_study(load_study(study)).datasets
    trained = {frozenset(plan.metadata.subject[fold.train]) for fold in folds}
    assert trained == {frozenset(["c"]), frozenset(["chb01", "chb21"])}, "they are one person"


def test_a_patient_with_a_missing_file_is_left_out_alone(study, tmp_path):
    for name in ("chb90", "chb91"):
        simulate_patient(tmp_path / name, preictal_min=30, n_seizures=0, hours=1, n_chans=1)
        summary = (
            "File Name: {}.edf\nNumber of Seizures in File: 1\nSeizure Start Time: 5 s\nSeizure End Time: 9 s"
        )
        (tmp_path / name / f"{name}-summary.txt").write_text(
            summary.format("hour-000" if "0" in name else "lost")
        )
    facts = stsenet.inspect(tmp_path)
    assert [patient["patient"] for patient in facts["patients"]] == ["chb90"]
    assert facts["left_out"][0]["what"] == "chb91" and "lost.edf" in facts["left_out"][0]["why"]


def predict_without_signal(estimator):
    """Return the test windows of a patient who has a seizure every night, and whose samples are all NaN."""
    times, postprocessor = (
        np.arange(0.0, 12 * 86400, 60),
        AlarmPostprocessor(SeizureSettings(data={"path": "."})),
    )
    seizures = [Seizure(onset, onset + 60) for onset in 86400 * np.arange(0.7, 12)]
    attributes = {"seizures": seizures, "window_s": 60}
    windows = np.full((len(times), 1, 1), np.nan)
    dataset = WindowDataset(
        windows, pd.DataFrame({"time": times, "subject": "a"}), 1, Classes(CLASS_NAMES), attributes=attributes
    )
    study, tables = StudyRecord({"prediction": {}}, [], [], {"": dataset}, []), []
    for seed, fold in enumerate(make_folds(seizures, times, 60, Protocol())):
        fitted = fit_model(estimator, postprocessor, dataset, fold.train, FitContext(seed))
        result = postprocessor.predict(fitted, dataset, fold.test)
        tables.append(tabulate_alarms(study, RunRecord("", "", seed, seed, result)))
    return pd.concat(tables)


def test_the_clock_learns_the_time_of_day():
    windows = predict_without_signal(Clock())
    assert windows.warning[windows.label == "preictal"].mean() > 0.9
    assert windows.warning[windows.label == "interictal"].mean() < 0.1


def test_chance_alarms_at_about_the_allowed_rate():
    interictal = predict_without_signal(RandomAlarms()).query("label == 'interictal'")
    assert 0.05 < interictal.alarm.sum() / (len(interictal) / 60) < 0.15

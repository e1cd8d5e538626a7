"""Seizure detection from simulated recordings to the report, and to a trained model's events."""

import shutil
from datetime import datetime

import edfio
import numpy as np
import pandas as pd
import pytest
from timescoring.annotations import Annotation
from timescoring.scoring import EventScoring

import stsenet
from stsenet.data.simulate import simulate_background, write_edf
from stsenet.interfaces.metric import Metric
from stsenet.seizures.simulate_detection import CHANNELS, SFREQ, simulate_patients
from stsenet.study.config import load_study
from stsenet.study.demo import write_demo
from stsenet.study.planner import plan_study, read_datasets
from stsenet.tasks.seizure_detection.postprocessor import choose_grid_point
from stsenet.training.references import FunctionPredictor

SECONDS = 400
VARIANT = {"name": "spectrum", "extends": "recommended", "pooling": "spectrum"}
FIXED_RULE = {"smoothing_s": 10, "threshold": 0.5, "min_duration_s": 0}


def create_study(directory, **keys):
    study = {"task": "seizure-detection", "data": {"path": str(directory)}, "variants": [VARIANT]}
    return study | {"train": {"epochs": 1}, "detection": FIXED_RULE} | keys


def write_background(path, day, *, flat=slice(0), annotations=()):
    signals = simulate_background(np.random.default_rng(day), len(CHANNELS), SECONDS * SFREQ, SFREQ)
    signals[:, flat] = 0
    path.parent.mkdir(exist_ok=True)
    write_edf(path, signals, SFREQ, CHANNELS, start=datetime(2021, 1, day), annotations=annotations)


def list_seizures(path):
    return [(item.onset, item.onset + item.duration) for item in edfio.read_edf(path).annotations]


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    directory = tmp_path_factory.mktemp("patients")
    return simulate_patients(directory, patient_count=3, recording_count=3, seconds=SECONDS, strength=8)


class DetectedShare(Metric):
    def compute_score(self, table, outputs):
        return table.detection[table.label == "seizure"].mean()


def test_a_study_scores_all_held_out_time_as_timescoring_does(patients, tmp_path, run_cli):
    directory = shutil.copytree(patients, tmp_path / "data")
    write_background(directory / "quiet/night.edf", 1)
    gap, seizure = slice(100 * SFREQ, 300 * SFREQ), [(180, 30, "seizure")]
    write_background(directory / "patient-1/lead-off.edf", 2, flat=gap, annotations=seizure)
    stsenet.register(DetectedShare, "detected-share")
    study = create_study(directory, metrics=["detected-share"])
    summary = stsenet.ablate(study, tmp_path / "results", jobs=1, progress=False)
    rows = summary.set_index(["variant", "patient"]).sort_index()
    events = pd.read_csv(tmp_path / "results/events.csv")
    assert list(events) == ["variant", "seed", "subject", "path", "onset", "duration", "confidence"]
    for variant, patient in rows.drop("chance").drop("all", level=1).index:
        counts = np.zeros(3)
        for path in (directory / patient).iterdir():
            found = events[(events.variant == variant) & (events.path == str(path))]
            spans = (list_seizures(path), list(zip(found.onset, found.onset + found.duration, strict=True)))
            scoring = EventScoring(*(Annotation(item, 1, SECONDS) for item in spans))
            counts += scoring.refTrue, scoring.tp, scoring.fp
        assert rows.loc[(variant, patient), ["seizures", "detected", "false_alarms"]].tolist() == list(counts)
    overall = rows.loc["spectrum", "all"]
    assert overall.seizures == 10 and overall.detected < 10  # the seizure in the gap is missed
    assert overall.days == pytest.approx(11 * SECONDS / 86400)
    assert overall.f1 == pytest.approx(rows.f1["spectrum"].drop("all").mean())
    assert 0 < overall["detected-share"] < 1 and rows.auc["line-length", "all"] > 0.9

    page = (tmp_path / "results/report.html").read_bytes()
    assert b"The longest missed seizure" in page and b"The seizure with the highest score" in page
    shutil.rmtree(directory)
    lines = run_cli("report", tmp_path / "results").splitlines()
    assert (tmp_path / "results/report.html").read_bytes() == page
    assert "of 10 held-out seizures in 4 patients" in lines[1]
    assert max(len(line) for line in lines if not line.endswith(".")) <= 100


@pytest.mark.parametrize("split", ["within-subject", "chronological"])
def test_folds_within_a_patient_hold_out_whole_recordings(patients, split):
    [(plan, folds, _)] = plan_study(load_study(create_study(patients, split=split))).datasets
    assert (plan.windowing.sfreq, plan.windowing.window_s, plan.windowing.step_s) == (SFREQ, 4, 2)
    assert len(folds) == (9 if split == "within-subject" else 6)
    for fold in folds:
        train, test = plan.metadata.iloc[fold.train], plan.metadata.iloc[fold.test]
        assert set(train.subject) == set(test.subject) and set(train.path).isdisjoint(test.path)
        assert split == "within-subject" or train.time.max() < test.time.min()


@pytest.mark.parametrize("patient_count", [1, 2])
def test_the_rule_is_chosen_out_of_fold_within_the_training_data(patients, tmp_path, patient_count):
    config = load_study(create_study(patients, detection={"background_ratio": 2}))
    [dataset] = read_datasets(plan_study(config).datasets, tmp_path, False).values()
    table, column = dataset.metadata, "subject" if patient_count > 1 else "path"
    train, scored = np.flatnonzero(table.subject.isin(table.subject.unique()[:patient_count])), []

    def learn(indices, targets):
        assert set(indices) <= set(train) and len(targets) == 3 * targets.sum()

        def predict(_, rows):
            assert set(table[column][rows]).isdisjoint(table[column][indices])
            scored.extend(rows)
            probabilities = np.where(table.target[rows], 0.95, 0.75)  # only a threshold of 0.9 separates them
            return np.column_stack([1 - probabilities, probabilities])

        return FunctionPredictor(predict)

    assert config.postprocessor.fit(learn, dataset, train, 0).rule["detection"]["threshold"] == 0.9
    assert sorted(scored) == list(train)


def test_the_prior_stands_unless_the_validation_clearly_prefers_another_rule():
    scores = np.full((3, 5, 3), 0.8)
    assert choose_grid_point(scores, 10) == scores.size // 2
    scores[0, 0, 0] = 0.85
    assert choose_grid_point(scores, 10) == scores.size // 2
    assert choose_grid_point(scores, 10_000) == 0


@pytest.mark.parametrize(
    ("keys", "data", "message"),
    [
        ({}, {"step_s": 5}, "some time would not be tested"),
        ({}, {"ignored_labels": ["seizure"]}, "seizure"),
        ({"detection": {"threshold": 2}}, {}, "detection.threshold"),
        ({"variants": [VARIANT | {"name": "chance"}]}, {}, "is taken"),
    ],
)
def test_a_study_that_cannot_work_is_refused(patients, keys, data, message):
    with pytest.raises(ValueError, match=message):
        plan_study(load_study(create_study(patients, **keys) | {"data": {"path": str(patients), **data}}))


def test_the_demo_is_a_valid_study_of_six_patients(tmp_path):
    facts = stsenet.inspect(write_demo(tmp_path, "seizure-detection"))
    assert [row["seizures"] for row in facts["subjects"]] == [2] * 6 and facts["problems"] == []


@pytest.fixture(scope="module")
def model(patients, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    study = {"task": "seizure-detection", "data": {"path": str(patients)}}
    assert stsenet.train(study, directory, progress=False).variant.name == "detector"
    return directory


def test_a_night_gives_szcore_events_and_a_picture(model, patients, tmp_path, run_cli):
    night, events, picture = patients / "patient-2/night-2.edf", tmp_path / "a.tsv", tmp_path / "a.png"
    assert "with 1 event" in run_cli("predict", model, night, "--events", events, "--plot", picture)
    header, row = (line.split("\t") for line in events.read_text().splitlines())
    assert " ".join(header) == "onset duration eventType confidence channels dateTime recordingDuration"
    assert [row[2], *row[4:]] == ["sz", "n/a", "2020-01-02 22:00:00", "400.00"]
    assert np.cumsum(np.array(row[:2], float)) == pytest.approx(list_seizures(night)[0], abs=4)
    assert picture.read_bytes().startswith(b"\x89PNG")
    run_cli("predict", model, night, "--events", events, expected_error="already exists")
    run_cli("predict", model, night, "--plot", tmp_path / "a.txt", expected_error="no known format")
    run_cli("predict", model, night, "--plot", tmp_path / "b.png", "--step-s", 9, expected_error="step_s")
    assert "with 1 event: write them with --out" in run_cli("predict", model, night)


def test_a_file_with_fewer_channels_is_drawn(model, patients, tmp_path):
    edf = edfio.read_edf(patients / "patient-1/night-2.edf")
    edf.drop_signals(CHANNELS[-1:])
    edf.write(tmp_path / "night.edf")
    assert len(stsenet.predict(model, tmp_path / "night.edf", plot=tmp_path / "a.svg").attrs["events"]) == 1
    assert [name in (tmp_path / "a.svg").read_text() for name in CHANNELS[-2:]] == [True, False]


def test_several_recordings_give_a_directory_that_mirrors_their_paths(model, tmp_path):
    paths = [tmp_path / "a/night.edf", tmp_path / "b/sub-1_eeg.edf"]
    for day, path in enumerate(paths, 1):
        write_background(path, day)
    table = stsenet.predict(model, paths, events=tmp_path / "events", plot=tmp_path / "nights.pdf")
    assert table.attrs["events"] == [] and (tmp_path / "events/b/sub-1_events.tsv").exists()
    rows = (tmp_path / "events/a/night.tsv").read_text().splitlines()[1:]
    assert rows == ["0.00\t400.00\tbckg\tn/a\tn/a\t2021-01-01 00:00:00\t400.00"]
    with pytest.raises(ValueError, match="would share"):
        stsenet.predict(model, [paths[0]] * 2, events=tmp_path / "repeated")


def test_a_stream_gives_the_detections_of_the_file(model, patients):
    night = patients / "patient-1/night-1.edf"
    samples, stream = (
        np.array([item.data for item in edfio.read_edf(night).signals]),
        stsenet.StreamingPredictor(model, channels=CHANNELS),
    )
    rows = pd.concat([*map(stream.push, np.array_split(samples, 37, axis=1)), stream.flush()])
    expected = stsenet.predict(model, night)
    np.testing.assert_allclose(rows.score, expected.score, atol=1e-4)
    assert rows.detection.tolist() == expected.detection.tolist() and expected.detection.any()


def test_a_night_without_signal_is_not_called_background(model, tmp_path):
    write_background(tmp_path / "night.edf", 1, flat=slice(60 * SFREQ, None))
    with pytest.raises(ValueError, match="has bad signal and no score"):
        stsenet.predict(model, tmp_path / "night.edf", events=tmp_path / "night.tsv")
    assert not (tmp_path / "night.tsv").exists()

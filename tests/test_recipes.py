"""Each recipe of the manual finds an effect that is planted in simulated EEG."""

import re
import shlex
from datetime import datetime
from pathlib import Path

import edfio
import mne
import numpy as np
import pandas as pd
import pytest

import stsenet
from helpers import ROOT
from stsenet.data.simulate import write_edf

pytestmark = pytest.mark.usefixtures("without_figures")

SFREQ, CHANNELS, SUBJECT_COUNT = 128, ["C3", "C4", "Cz"], 6
RECIPES = dict(re.findall(r"## (.*)\n((?s:.*?))(?=\n## |\Z)", (ROOT / "docs/recipes.md").read_text("utf-8")))


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


@pytest.fixture
def run_recipe(tmp_path):
    def run_recipe(title, rows=None, **overrides):
        if rows:
            pd.DataFrame(rows).to_csv(tmp_path / "recordings.csv", index=False)
        (tmp_path / "study.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", RECIPES[title])[1])
        summary = stsenet.ablate(tmp_path / "study.yaml", tmp_path / "results", overrides=overrides, jobs=1)
        assert not summary.failed_runs.any()
        return summary.set_index("variant")

    return run_recipe


def list_commands(title):
    return map(shlex.split, re.findall("^stsenet (.*)", RECIPES[title], re.MULTILINE))


def write_recording(path, rng, duration_s, effects, annotations=(), channels=CHANNELS):
    """Write noise plus each of `effects`: (onset in seconds, channel index, waveform in µV)."""
    signal = rng.normal(0, 10, (len(CHANNELS), duration_s * SFREQ))
    for onset_s, channel, waveform in effects:
        signal[channel, round(onset_s * SFREQ) :][: len(waveform)] += waveform
    write_edf(path, signal, SFREQ, channels, start=datetime(2020, 1, 1), annotations=annotations)
    return str(path)


def create_tone(hz, duration_s, amplitude_uv=10):
    return amplitude_uv * np.sin(2 * np.pi * hz * np.arange(duration_s * SFREQ) / SFREQ)


def test_motor_imagery(run_recipe, rng):
    rows = []
    for subject, session in np.ndindex(2, 2):
        cues = list(zip(6 * np.arange(12), rng.permutation(12) % 2, strict=True))
        effects = [(onset, side, create_tone(11, 3)) for onset, side in cues]
        annotations = [(onset, 4, f"T{side + 1}") for onset, side in cues]
        path = write_recording(f"{subject}-{session}.edf", rng, 72, effects, annotations)
        rows.append({"path": path, "subject": subject, "session": session})
    summary = run_recipe("Motor imagery", rows, **{"folds": 2, "train.epochs": 3})
    assert (summary.balanced_accuracy[["recommended", "riemann"]] > 0.9).all()
    assert len(pd.read_csv("results/predictions.csv").query("variant == 'eegnet'")) == 2 * 24


def test_event_related_potentials(run_recipe, rng):
    rows = []
    for subject in range(SUBJECT_COUNT):
        events = list(zip(1 + 1.5 * np.arange(40), rng.permutation(40) < 8, strict=True))
        effects = [(onset + 0.25, 2, 10 * np.hanning(32)) for onset, is_target in events if is_target]
        annotations = [(onset, 0, "deviant" if is_target else "standard") for onset, is_target in events]
        rows.append(
            {"path": write_recording(f"{subject}.edf", rng, 64, effects, annotations), "subject": subject}
        )
    scores = run_recipe("Event-related potentials", rows, folds=3).balanced_accuracy
    assert scores["recommended"] > max(0.85, scores["no-waveform"])


def test_a_night_becomes_a_hypnogram(run_recipe, run_cli, rng):
    """N1 and REM have the same EEG, and differ in the eye channel."""
    rows, frequencies_hz = [], {"W": 10, "1": 6, "2": 13, "3": 2, "4": 2, "R": 6}
    for subject in [*range(4), "night"]:
        stages = list(zip(150 * np.arange(6), rng.permutation(list(frequencies_hz)), strict=True))
        marks = [edfio.EdfAnnotation(float(onset), 150, f"Sleep stage {stage}") for onset, stage in stages]
        hypnogram = edfio.Edf([], annotations=[*marks, edfio.EdfAnnotation(900, 30, "Movement time")])
        hypnogram.write(f"{subject}-hypnogram.edf")
        effects = [(onset, 0, create_tone(frequencies_hz[stage], 150)) for onset, stage in stages]
        effects += [(onset, 1, create_tone(1.5, 150, 30)) for onset, stage in stages if stage == "R"]
        channels = ["C3", "EOG horizontal", "EMG submental"]
        path = write_recording(f"{subject}.edf", rng, 930, effects, channels=channels)
        rows.append({"path": path, "subject": subject, "annotations": f"{subject}-hypnogram.edf"})
    assert (
        run_recipe("Sleep staging", rows[:-1], folds=2).kappa[["with-context", "recommended"]] > 0.85
    ).all()
    labels = pd.read_csv("results/predictions.csv").query("variant == 'recommended'").label
    assert labels.value_counts().to_dict() == {"N3": 40, "wake": 20, "N1": 20, "N2": 20, "REM": 20}

    for command in list_commands("Sleep staging"):
        run_cli(*command)
    runs = mne.read_annotations("hypnogram.txt")
    names = {"W": "wake", "1": "N1", "2": "N2", "3": "N3", "4": "N3", "R": "REM"}
    centres_s = [onset + 75 for onset, _ in stages]
    actual = runs.description[runs.onset.searchsorted(centres_s) - 1].tolist()
    assert actual == [names[stage] for _, stage in stages]
    assert runs.duration.sum() == 930
    assert Path("hypnogram.png").read_bytes().startswith(b"\x89PNG")


def test_diagnosis_and_regression(run_recipe, rng, tmp_path):
    ages = np.linspace(20, 75, 12)
    for subject, age in enumerate(ages):
        (directory := tmp_path / f"bids/sub-{subject}/eeg").mkdir(parents=True)
        effects = [(0, 0, create_tone(10, 24, age / 4)), (0, 1, create_tone(6, 24, 8 * (subject % 2)))]
        write_recording(directory / f"sub-{subject}_task-rest_eeg.edf", rng, 24, effects)
    participants = {"participant_id": [f"sub-{i}" for i in range(12)], "group": ["control", "patient"] * 6}
    participants["sex"] = ["F", "F", "M", "M"] * 3
    pd.DataFrame(participants).assign(age=ages).to_csv("bids/participants.tsv", sep="\t", index=False)
    assert run_recipe("Diagnosis", folds=3).subject_auc["recommended"] == 1
    regression = run_recipe("Diagnosis", **{"task": "regression", "data.label_column": "age", "folds": 3})
    assert regression.r2["recommended"] > 0.7 > 0 > regression.r2["chance"]


def test_a_biomarker_is_validated_at_another_site(run_recipe, run_cli, rng):
    for site in ("site-a", "site-b"):
        Path(site).mkdir()
        for subject in range(12):
            write_recording(f"{site}/{subject}.edf", rng, 16, [(0, 1, create_tone(6, 16, 8 * (subject % 2)))])
        rows = [(f"{index}.edf", f"{site}{index}", ["control", "patient"][index % 2]) for index in range(12)]
        pd.DataFrame(rows, columns=["path", "subject", "label"]).to_csv(f"{site}/recordings.csv", index=False)
    title = "A biomarker validated at another site"
    assert run_recipe(title, folds=2).subject_sensitivity["recommended"] == 1
    _, output = (run_cli(*command) for command in list_commands(title))
    assert re.search(r"sensitivity \(patient\)\W+1.000\W+0.541", output)  # the exact interval of 6 in 6
    assert pd.read_csv("subjects.csv").prediction.tolist() == ["control", "patient"] * 6
    run_cli("predict", "biomarker", "site-a/recordings.csv", expected_error="was trained on 12")

"""Each recipe of the manual finds an effect that is planted in simulated EEG."""

import re
from datetime import datetime

import edfio
import numpy as np
import pandas as pd
import pytest

import stsenet
from helpers import ROOT
from stsenet.data.simulate import simulate_recordings, write_edf

SFREQ, CHANNELS, SUBJECT_COUNT = 128, ["C3", "C4", "Cz"], 6
RECIPES = dict(
    re.findall(r"## (.*)\n(?s:.*?)```yaml\n((?s:.*?))```", (ROOT / "docs/recipes.md").read_text("utf-8"))
)


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


@pytest.fixture
def run_recipe(tmp_path):
    def run_recipe(title, rows=None, **overrides):
        if rows:
            pd.DataFrame(rows).to_csv(tmp_path / "recordings.csv", index=False)
        (tmp_path / "study.yaml").write_text(RECIPES[title])
        summary = stsenet.ablate(tmp_path / "study.yaml", tmp_path / "results", overrides=overrides, jobs=1)
        assert not summary.failed_runs.any()
        return summary.set_index("variant")

    return run_recipe


def write_recording(path, rng, duration_s, effects, annotations=()):
    """Write noise plus each of `effects`: (onset in seconds, channel index, waveform in µV)."""
    signal = rng.normal(0, 10, (len(CHANNELS), duration_s * SFREQ))
    for onset_s, channel, waveform in effects:
        signal[channel, round(onset_s * SFREQ) :][: len(waveform)] += waveform
    write_edf(path, signal, SFREQ, CHANNELS, start=datetime(2020, 1, 1), annotations=annotations)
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


def test_sleep_staging(run_recipe, rng):
    rows, frequencies_hz = [], {"W": 10, "1": 6, "2": 13, "3": 2, "4": 2, "R": 20}
    for subject in range(3):
        stages = list(zip(90 * np.arange(6), rng.permutation(list(frequencies_hz)), strict=True))
        marks = [edfio.EdfAnnotation(float(onset), 90, f"Sleep stage {stage}") for onset, stage in stages]
        hypnogram = edfio.Edf([], annotations=[*marks, edfio.EdfAnnotation(540, 30, "Movement time")])
        hypnogram.write(f"{subject}-hypnogram.edf")
        effects = [(onset, 0, create_tone(frequencies_hz[stage], 90)) for onset, stage in stages]
        path = write_recording(f"{subject}.edf", rng, 570, effects)
        rows.append({"path": path, "subject": subject, "annotations": f"{subject}-hypnogram.edf"})
    assert run_recipe("Sleep staging", rows).kappa["recommended"] > 0.9
    labels = pd.read_csv("results/predictions.csv").query("variant == 'recommended'").label
    assert labels.value_counts().to_dict() == {"N3": 18, "wake": 9, "N1": 9, "N2": 9, "REM": 9}


def test_diagnosis_and_regression(run_recipe, rng, tmp_path):
    ages = np.linspace(20, 75, 12)
    for subject, age in enumerate(ages):
        (directory := tmp_path / f"bids/sub-{subject}/eeg").mkdir(parents=True)
        effects = [(0, 0, create_tone(10, 24, age / 4)), (0, 1, create_tone(6, 24, 8 * (subject % 2)))]
        write_recording(directory / f"sub-{subject}_task-rest_eeg.edf", rng, 24, effects)
    participants = {"participant_id": [f"sub-{i}" for i in range(12)], "group": ["control", "patient"] * 6}
    pd.DataFrame(participants).assign(age=ages).to_csv("bids/participants.tsv", sep="\t", index=False)
    assert run_recipe("Diagnosis", folds=3).subject_auc["recommended"] == 1
    regression = run_recipe("Diagnosis", **{"task": "regression", "data.label_column": "age", "folds": 3})
    assert regression.r2["recommended"] > 0.7 > 0 > regression.r2["chance"]


def test_band_ablation(run_recipe, tmp_path):
    simulate_recordings(tmp_path, n_chans=2, seconds=24)
    summary = run_recipe("A band ablation", **{"train.epochs": 3})
    assert (summary.balanced_accuracy[["recommended", "no-beta", "alpha-only"]] > 0.9).all()
    assert summary.verdict["no-alpha"] == "worse"
    assert summary.balanced_accuracy["no-alpha"] < 0.6

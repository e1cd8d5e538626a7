"""Small studies on simulated EEG, written out as a user would write them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stsenet.data.simulate import simulate_recordings
from stsenet.errors import suggest_choice
from stsenet.files import write_atomically
from stsenet.seizures.simulate import simulate_patient
from stsenet.seizures.simulate_detection import simulate_patients


class Demo(NamedTuple):
    """The text of a study file, and a function that writes its recordings into a directory."""

    study_text: str
    simulate: Callable[[Path], object]


DEMOS = {
    "classification": Demo(
        """\
# Simulated EEG: in the class `task`, O1 and O2 have a weak rhythm of 9 to 11 Hz.
# So removing alpha or those channels should lower the score, and removing beta should not.
data: {path: simulated/recordings.csv, window_s: 2}
variants:
  - recommended
  - {name: no-alpha, extends: recommended, preprocess: [{use: bandstop, low_hz: 8, high_hz: 13}]}
  - {name: no-beta, extends: recommended, preprocess: [{use: bandstop, low_hz: 13, high_hz: 30}]}
  - {name: no-occipital, extends: recommended, preprocess: [{use: select-channels, exclude: [O1, O2]}]}
importance: [bands, channels]
train: {epochs: 2}
""",
        partial(
            simulate_recordings,
            n_subjects=20,
            seconds=24,
            n_chans=6,
            strength=0.3,
            rhythm_channels=("O1", "O2"),
        ),
    ),
    "seizure-detection": Demo(
        """\
# Simulated patients: a seizure is a rhythm on one side, and short bursts are no seizure.
task: seizure-detection
data: {path: simulated}
folds: 3
""",
        simulate_patients,
    ),
    "seizure-prediction": Demo(
        """\
# A simulated patient: a 6 Hz rhythm grows 45 min before each seizure, so the true interval is 40 min.
task: seizure-prediction
data: {path: simulated, step_s: 15}
variants:
  - paper
  - recommended
train: {epochs: 2}
prediction: {preictal_min: learn, max_class_windows: 150, max_validation_windows: 800}
""",
        partial(simulate_patient, preictal_min=40, n_seizures=3, hours=27),
    ),
}


def write_demo(directory: Path, task: str) -> Path:
    """Write the recordings and ``study.yaml``, unless they are there, and return the study's path."""
    if task not in DEMOS:
        raise ValueError(f"There is no demo of the task {task!r}. {suggest_choice(task, DEMOS)}")
    demo, study, recordings = DEMOS[task], directory / "study.yaml", directory / "simulated"
    if (study.read_text(encoding="utf-8") != demo.study_text) if study.exists() else recordings.exists():
        raise ValueError(
            f"{directory} holds another study. Choose another directory, or run it with `ablate`."
        )
    with write_atomically(study) as path:
        path.write_text(demo.study_text, encoding="utf-8")
    if not recordings.exists():
        with write_atomically(recordings) as path:
            demo.simulate(path)
    return study

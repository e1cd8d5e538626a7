"""Release 0.2.0 wrote the directories in format-2, from simulated EEG. Do not regenerate them.

Each keeps the stored runs and the tables to compare with. `study.yaml` was its input, and `filled.yaml` is
the filled-in study from its report.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import stsenet
from stsenet.data.simulate import simulate_recordings
from stsenet.seizures.simulate import simulate_patient

FORMAT_2 = Path(__file__).with_name("format-2")
RUN_COUNTS = {"classification": 3, "regression": 8, "seizure-prediction": 3}  # of each variant


def simulate_data(name, directory):
    if name == "seizure-prediction":
        simulate_patient(directory / "patients/a", preictal_min=30, n_seizures=3, hours=12, n_chans=2)
        return
    rows = pd.read_csv(simulate_recordings(directory / "eeg", n_subjects=6, n_chans=2, sfreq=32, seconds=16))
    rows = rows[rows.subject <= "s04"]
    spans = [rows.assign(onset=onset, duration=4, label=rows.index + onset) for onset in (0, 4, 8, 12)]
    pd.concat(spans).to_csv(directory / "eeg/spans.csv", index=False)


@pytest.mark.parametrize("name", RUN_COUNTS)
def test_a_rebuilt_report_has_the_stored_numbers(name, tmp_path):
    directory = shutil.copytree(FORMAT_2 / name, tmp_path / name, ignore=shutil.ignore_patterns("*.csv"))
    stsenet.rebuild_report(directory, progress=False)
    for path in {FORMAT_2 / name / "summary.csv", *(FORMAT_2 / name).glob("*.csv")}:
        expected = pd.read_csv(path)
        actual = pd.read_csv(directory / path.name)[expected.columns]
        if path.name == "importance.csv":  # bands and channels were one family of tests
            assert (actual.pop("p_holm") <= expected.pop("p_holm") + 1e-9).all()
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-6, obj=path.name)
    assert "tiny" in (directory / "report.html").read_text(encoding="utf-8")
    assert "tiny" in set(pd.read_csv(directory / "predictions.csv").variant)


@pytest.mark.parametrize("name", RUN_COUNTS)
def test_the_study_files_plan_the_same_runs(name, tmp_path):
    simulate_data(name, tmp_path)
    for file_name in ("study.yaml", "filled.yaml"):
        path = shutil.copy(FORMAT_2 / name / file_name, tmp_path)
        plan = stsenet.ablate(path, tmp_path / "results", dry_run=True, jobs=1, progress=False)
        assert plan.set_index("variant").runs_left["tiny"] == RUN_COUNTS[name]

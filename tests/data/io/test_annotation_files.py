"""Incomplete rows in files of annotations, and the annotations of a cropped recording."""

from datetime import UTC, datetime

import mne
import pytest

from input_files import create_raw, create_signal, plan_entries, write_edf, write_text
from stsenet.data.io.annotation_files import read_annotation_file
from stsenet.data.io.readers import open_recording


def write_annotated_table(directory, row):
    write_edf(directory / "a.edf")
    write_text(directory / "stages.csv", f"onset,duration,label\n0,4,wake\n{row}\n8,4,sleep\n")
    return write_text(directory / "t.csv", "path,subject,annotations\na.edf,1,stages.csv\n")


@pytest.mark.parametrize("onset", ["", "n/a"])
def test_a_row_without_an_onset_is_refused(tmp_path, onset):
    with pytest.raises(ValueError, match=r"stages\.csv, line 3.*Fill it in"):
        plan_entries(write_annotated_table(tmp_path, f"{onset},4,wake"))


@pytest.mark.parametrize("options", [{}, {"events": {"wake": "W", "sleep": "S"}}])
@pytest.mark.parametrize("label", ["", "NaN"])
def test_a_row_without_a_label_is_reported(tmp_path, label, options):
    assert "annotation 'n/a'" in plan_entries(write_annotated_table(tmp_path, f"4,4,{label}"), **options)[2]


def test_a_bids_event_without_a_type_is_reported(tmp_path):
    write_edf(tmp_path / "sub-1/eeg/sub-1_task-a_eeg.edf")
    rows = "onset,duration,trial_type\n0,4,wake\n4,4,\n8,4,sleep\n"
    write_text(tmp_path / "sub-1/eeg/sub-1_task-a_events.tsv", rows)
    assert "annotation 'n/a'" in plan_entries(tmp_path)[2]


def save_cropped(path, date):
    raw = create_raw(create_signal()).set_meas_date(date)
    raw.set_annotations(mne.Annotations([8], [2], ["task"])).crop(5).annotations.save(path, verbose="error")
    return open_recording(raw)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a-annot.fif"])
@pytest.mark.parametrize("microsecond", [0, 250_000])
def test_the_date_aligns_a_cropped_recording(tmp_path, name, microsecond):
    recording = save_cropped(tmp_path / name, datetime(2021, 3, 4, 5, 6, 7, microsecond, UTC))
    assert read_annotation_file(tmp_path / name, recording) == [(3, 2, "task")]


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a-annot.fif"])
def test_a_cropped_recording_without_a_date_is_ambiguous(tmp_path, name):
    recording = save_cropped(tmp_path / name, None)
    with pytest.raises(ValueError, match="cropped by 5 s"):
        read_annotation_file(tmp_path / name, recording)

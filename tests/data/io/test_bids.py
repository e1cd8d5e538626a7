import pytest

from input_files import create_signal, list_windows, plan_entries, write_brainvision, write_edf, write_text
from stsenet.data.checks.setup import record_setup
from stsenet.data.io.bids.layout import list_subjects
from stsenet.data.io.readers import open_recording

EVENTS = "onset,duration,trial_type,value\n"


@pytest.fixture
def root(tmp_path):
    for seed in (1, 2, 3):
        write_edf(tmp_path / f"sub-0{seed}/ses-a/eeg/sub-0{seed}_ses-a_task-cue_eeg.edf", seed=seed)
    write_edf(tmp_path / "derivatives/clean/sub-01/ses-a/eeg/sub-01_ses-a_task-cue_eeg.edf", seed=1)
    write_text(tmp_path / "sub-01/ses-a/func/sub-01_ses-a_task-cue_events.tsv", EVENTS + "0,20,scan,9")
    write_text(tmp_path / "sub-04/anat/sub-04_T1w.nii", "")
    return tmp_path


@pytest.fixture
def path(root):
    return root / "sub-01/ses-a/eeg/sub-01_ses-a_task-cue_eeg.edf"


def write_sidecar(path, ending, text):
    return write_text(path.with_name(path.name.rpartition("_")[0] + f"_{ending}"), text)


def test_a_root_is_recognized(root):
    assert [bool(list_subjects(root / name)) for name in ("", "sub-01", "sub-04", "derivatives")] == [
        True,
        True,
        False,
        False,
    ]


def test_labels_from_participants(root):
    rows = "participant_id,group,age,split\nsub-01,ill,30.5,train\nsub-02,n/a,41,train\nsub-03,well,n/a,test"
    write_text(root / "participants.tsv", rows)
    entries, _, exclusions = plan_entries(root, label_column="group")
    assert [(entry.listing.subject, entry.label, entry.span, *entry.listing[5:8]) for entry in entries] == [
        ("sub-01", "ill", None, "a", "train", ""),
        ("sub-03", "well", None, "a", "test", ""),
    ]
    assert "group is n/a" in exclusions["sub-02_ses-a_task-cue_eeg.edf"]
    entries, *_ = plan_entries(root, label_column="age", numeric_labels=True)
    assert [float(entry.label) for entry in entries] == [30.5, 41]
    assert {entry.label for entry in plan_entries(root, label_column="task")[0]} == {"cue"}
    with pytest.raises(ValueError, match="Did you mean 'group'"):
        plan_entries(root, label_column="grop")
    with pytest.raises(ValueError, match=r"Set `data\.label_column` or `data\.events`"):
        plan_entries(root)


def test_events_are_inherited_and_the_nearest_file_wins(root, path):
    write_text(root / "task-cue_events.tsv", EVENTS + "1,2,left,1\nn/a,n/a,right,2\n5,2,n/a,3")
    write_text(root / "task-other_events.tsv", EVENTS + "0,20,other,4")
    write_sidecar(path, "events.tsv", EVENTS + "8,2,right,2\n10,2,right,2\n11,0,n/a,boundary")
    expected = [(8, "right"), (1, "left"), (1, "left")]
    assert list_windows(root) == list_windows(root, events={1: "left", 2: "right"}) == expected
    assert [label for _, label in list_windows(root, label_column="value")] == ["2", "1", "3", "1", "3"]
    assert "onset is n/a" in plan_entries(root)[2]["an event"]
    write_text(root / "ses-a_events.tsv", EVENTS)
    with pytest.raises(ValueError, match="BIDS allows one in a directory"):
        list_windows(root)


def test_a_run_without_the_events_is_left_out(root, path):
    write_sidecar(path, "events.tsv", EVENTS + "1,n/a,go,1")
    entries, _, exclusions = plan_entries(root, events={"go": "go"})
    assert len(entries) == 1
    assert "sub-02_ses-a_task-cue_eeg.edf" in exclusions


def test_a_run_in_two_formats_counts_once(root, path):
    write_brainvision(path.with_suffix(".vhdr"), create_signal(1))
    entries, _, exclusions = plan_entries(root, label_column="task")
    assert len(entries) == 3
    assert "the same run" in exclusions[path.with_suffix(".vhdr").name]


def test_events_of_brainvision_count_stored_samples(tmp_path):
    markers = ["New Segment,,1,1,0,20200101100000000000", "New Segment,,641,1,0,20200101100100000000"]
    path = write_brainvision(tmp_path / "sub-01/eeg/sub-01_task-a_eeg.vhdr", create_signal(), markers)
    write_sidecar(path, "events.tsv", EVENTS + "12,2,x,1")
    assert list_windows(tmp_path) == [(62, "x")]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("C3,EEG,good\nC4,EEG,bad\nCz,EEG,n/a", {"C4": "marked as bad"}),
        ("CZ,ECG,good\nc3,n/a,good\nC4,MISC,good", {"C4": "not EEG (misc)", "Cz": "not EEG (ecg)"}),
        ("C3,EEG,good\nHEOG,EOG,good\nCz,EEG,good", {"C4": "not EEG (eog)"}),
    ],
)
def test_channel_status_and_type(root, path, rows, expected):
    write_text(root / "sub-01/sub-01_channels.tsv", f"name,type,status\n{rows}")
    assert open_recording(path).dropped == expected


@pytest.mark.parametrize(
    ("ending", "text", "cause"),
    [
        ("channels.tsv", "name,type,status\nC3,EEG,noisy", "Write good, bad or n/a"),
        ("channels.tsv", "name,type,status\nE1,EEG,bad", "excludes the channel 'E1'"),
        ("events.tsv", EVENTS + "soon,1,x,1", "line 2: write onset and duration as seconds"),
        ("events.tsv", EVENTS + "1,-1,x,1", "line 2: write onset and duration as seconds"),
        ("events.tsv", EVENTS + '1,1,"x,1\n2,1,y,2', "unclosed quote"),
        ("eeg.json", "{", "not a JSON object"),
    ],
)
def test_invalid_sidecars_are_refused(path, ending, text, cause):
    write_sidecar(path, ending, text)
    with pytest.raises(ValueError, match=cause):
        open_recording(path)


def test_ieeg_contacts_keep_their_names(tmp_path):
    path = write_edf(tmp_path / "sub-01/ieeg/sub-01_task-a_ieeg.edf", labels=["T3", "LOC1", "EKG1"])
    assert open_recording(path).channels == ("T3", "LOC1")


def test_json_sidecars_are_merged(root, path):
    write_text(
        root / "task-cue_eeg.json", '{"EEGReference": "Cz", "RecordingType": "epoched", "EpochLength": 5}'
    )
    write_sidecar(path, "eeg.json", '{"EEGReference": "average"}')
    assert [segment.onset for segment in open_recording(path).segments] == [0, 5, 10, 15]
    entries, windowing, _ = plan_entries(root, label_column="task")
    with pytest.raises(ValueError, match=r"'AVERAGE'.*'CZ'"):
        record_setup([entry.recording for entry in entries], windowing)


def test_a_bad_span_is_no_class_of_a_label_column(tmp_path):
    write_edf(tmp_path / "sub-01/eeg/sub-01_task-a_eeg.edf")
    write_text(tmp_path / "task-a_events.tsv", "onset,duration,trial_type\n0,4,rest\n4,4,BAD_blink\n")
    assert list_windows(tmp_path, label_column="trial_type") == [(0, "rest"), (2, "rest")]

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
import yaml

import stsenet
from input_files import write_edf, write_text
from stsenet.data.labels.seizures.patients import find_patients
from stsenet.data.labels.seizures.timeline import check_copies
from stsenet.seizures.simulate import simulate_patient

BIPOLAR = ("FP1-F7", "F7-T7", "T7-P7", "P7-O1")
SUMMARY = """Data Sampling Rate: 256 Hz

File Name: chb90_02+.edf
File Start Time: 27:00:00
Number of Seizures in File: 2
Seizure 1 Start Time: 10 seconds
Seizure 1 End Time:  20 seconds
Seizure 2 Start Time: 30 seconds
Seizure 1 End Time: 45 seconds

File Name: chb90_03.edf
Number of Seizures in File: 1
Seizure Start Time: 5 seconds
Seizure End Time: 9 seconds
"""


def write_minute(path, start_s, channels=BIPOLAR, marks=(), seed=None):
    signals = np.random.default_rng(list(path.name.encode()) if seed is None else seed).normal(
        0, 20, (len(channels), 60 * 32)
    )
    start = datetime(2010, 1, 1) + timedelta(seconds=start_s)
    write_edf(path, signals, channels, sfreq=32, start=start, annotations=marks)


def describe_patient(directory, prediction=None, **data):
    study = {"task": "seizure-prediction", "data": {"path": ".", **data}, "prediction": prediction or {}}
    [description] = stsenet.inspect(write_text(directory / "study.yaml", yaml.safe_dump(study)))["patients"]
    return description


@pytest.fixture
def case(tmp_path):
    directory = tmp_path / "chb90"
    write_minute(directory / "chb90_01.edf", start_s=67)
    write_minute(directory / "chb90_02+.edf", start_s=0)
    write_minute(directory / "chb90_03.edf", start_s=200_000, channels=("F7", "T7"))
    write_minute(directory / "chb90_04.edf", start_s=300_000, channels=BIPOLAR[:3])
    (directory / "chb90-summary.txt").write_text(SUMMARY)
    return directory


def test_a_chbmit_case_takes_times_from_headers_and_seizures_from_its_summary(case):
    for path in (case, case.parent):
        [patient] = find_patients(path)
        assert (patient.name, patient.channels) == ("chb90", BIPOLAR[:3])
        assert patient.offsets.tolist() == [0, 67, 300_000]
        assert patient.seizures == ((10, 20), (30, 45), (200_005, 200_009))
        [(item, reason)] = patient.left_out
        assert item.endswith("chb90_03.edf") and "FP1-F7" in reason
    channel = describe_patient(case)["left_out"][-1]
    assert channel["what"] == "channel P7-O1" and channel["why"].startswith("absent or bad in chb90_04.edf")


def test_chosen_channels_decide_which_files_are_used(case):
    [patient] = find_patients(case, channels=["T3"])
    assert (patient.channels, patient.offsets.tolist(), len(patient.seizures)) == (("T7",), [200_000], 3)
    with pytest.raises(ValueError, match="lacks 'FP1-F8'"):
        find_patients(case, channels=["F7-T7", "FP1-F8"])


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda case: (case / "chb90_03.edf").unlink(), "lists seizures in chb90_03.edf"),
        (lambda case: write_minute(case / "copy.edf", start_s=30), "starts 30 s before the end of"),
        (lambda case: (case / "chb90-summary.txt").write_text(SUMMARY[:-30]), "do not match"),
        (lambda case: (case / "chb90-summary.txt").write_text(""), "no 'File Name:' entry"),
        (
            lambda case: (case / "chb90-summary.txt").write_text(SUMMARY.replace(": 30", ": 0:30")),
            "plain seconds",
        ),
        (
            lambda case: (case / "chb90-summary.txt").write_text(SUMMARY.replace(": 30", ": 300")),
            "lasts 60 s",
        ),
    ],
)
def test_a_case_that_would_give_a_wrong_timeline_is_refused(case, corrupt, message):
    corrupt(case)
    with pytest.raises(ValueError, match=message):
        find_patients(case)


def test_an_undated_file_is_refused(case):
    header = bytearray((case / "chb90_01.edf").read_bytes())
    header[88:176] = b"Startdate X X X X".ljust(80) + b"01.01.85"
    (case / "chb90_01.edf").write_bytes(header)
    with pytest.raises(ValueError, match=r"chb90_01\.edf does not say when it starts"):
        find_patients(case)


def test_bids_takes_times_from_scans(tmp_path):
    eeg = tmp_path / "sub-a" / "eeg"
    for run in (1, 2):
        write_minute(eeg / f"sub-a_run-{run}_eeg.edf", start_s=0)
    (eeg.parent / "sub-a_scans.tsv").write_text(
        "filename\tacq_time\neeg/sub-a_run-1_eeg.edf\t1983-11-10T01:00:00.000000Z\n"
        "eeg/sub-a_run-2_eeg.edf\t1983-11-10T00:00:00.000000Z\n",
        encoding="utf-8-sig",
    )
    (eeg / "sub-a_run-1_events.tsv").write_text(
        "onset\tduration\ttrial_type\n3\tn/a\tblink\n10.0\t5.0\tseizure\n", encoding="utf-8-sig"
    )
    [patient] = find_patients(tmp_path, ["a"])
    assert (patient.offsets.tolist(), patient.seizures) == ([0, 3600], ((3610, 3615),))
    (eeg / "sub-a_run-1_eeg.edf").unlink()
    with pytest.raises(ValueError, match="is missing"):
        find_patients(tmp_path)


def test_szcore_takes_times_from_events(tmp_path):
    for run, kind in enumerate(["bckg", "sz_foc_ia"]):
        stem = f"sub-01/ses-01/eeg/sub-01_ses-01_run-{run}"
        write_minute(tmp_path / f"{stem}_eeg.edf", start_s=0)
        (tmp_path / f"{stem}_events.tsv").write_text(
            f"onset\tduration\teventType\tdateTime\n1.5\t20\t{kind}\t2000-01-01 0{run}:00:00\n"
        )
    assert find_patients(tmp_path)[0].seizures == ((3601.5, 3621.5),)


@pytest.fixture
def read_events(tmp_path):
    write_minute(tmp_path / "sub-a/eeg/sub-a_eeg.edf", start_s=0)

    def read(text):
        (tmp_path / "sub-a/eeg/sub-a_events.tsv").write_text(text.replace(",", "\t"))
        return find_patients(tmp_path)[0].seizures

    return read


@pytest.mark.parametrize("column", ["trial_type", "Trial Type", "event_type"])
def test_the_column_of_event_names_however_it_is_spelt(read_events, column):
    assert read_events(f"onset,duration,{column},value\n10,5,seizure,1\n") == ((10, 15),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onset,duration\n10,5", "does not say what its events are"),
        ("onset,duration,kind,value\n10,5,seizure,1", "does not say what its events are"),
        ("onset,duration,trial_type\n10,5,n/a", "does not say what its events are"),
        ("onset,duration,trial_type\n10,inf,seizure", "line 2: write onset and duration as seconds"),
        ("onset,duration,trial_type\nn/a,5,seizure", "'seizure' has no onset"),
    ],
)
def test_events_that_would_lose_or_misplace_a_seizure_are_refused(read_events, text, message):
    with pytest.raises(ValueError, match=message):
        read_events(text)


def test_a_subdirectory_of_edf_files_is_a_patient(tmp_path):
    write_minute(tmp_path / "anna" / "a.EDF", start_s=0, marks=[(5, 10, "Seizure")])
    write_minute(tmp_path / "bert" / "b.edf", start_s=0)
    assert {patient.name: patient.seizures for patient in find_patients(tmp_path)} == {
        "anna": ((5, 15),),
        "bert": (),
    }
    with pytest.raises(ValueError, match="Did you mean 'bert'"):
        find_patients(tmp_path, ["bret"])


def test_ambiguous_text_is_refused_until_it_is_settled(tmp_path):
    marks = [
        (1, 2, "seizure"),
        (10, 5, "seizure, stops talking"),
        (20, 0, "sz?"),
        (30, 0, "blink"),
        (40, 0, "blink"),
    ]
    write_minute(tmp_path / "a.edf", 0, marks=marks)
    with pytest.raises(
        ValueError, match=r'(?s)seizure_labels.*"sz\?": 1, ambiguous.*"blink": 2, not a seizure'
    ):
        find_patients(tmp_path)
    [patient] = find_patients(tmp_path, seizure_labels=["Seizure, stops talking"], ignored_labels=["sz?"])
    assert patient.seizures == ((1, 3), (10, 15))
    assert describe_patient(tmp_path, seizure_labels=["Seizure, stops talking"], ignored_labels=["sz?"])[
        "annotations"
    ] == [
        {"text": "blink", "count": 2, "reading": "not a seizure"},
        {"text": "seizure", "count": 1, "reading": "seizure"},
        {"text": "seizure, stops talking", "count": 1, "reading": "seizure"},
        {"text": "sz?", "count": 1, "reading": "not a seizure"},
    ]


def test_a_seizure_that_is_marked_as_bad_is_not_lost(tmp_path):
    write_minute(tmp_path / "a.edf", 0, marks=[(50, 10, "BAD_seizure")])
    with pytest.raises(ValueError, match="BAD_seizure"):
        find_patients(tmp_path)
    assert find_patients(tmp_path, seizure_labels=["BAD_seizure"])[0].seizures == ((50, 60),)


@pytest.mark.parametrize(
    ("names", "starts_s", "is_refused"),
    [
        (["PN00-1", "PN00-2"], [3600, 7200], True),
        (["night-9", "night-10"], [7200, 3600], True),
        (["night-9", "night-10"], [3600, 7200], False),
        (["PN00-1", "PN00-2"], [7200, 90_000], False),
        (["a", "b"], [7200, 3600], False),
    ],
)
def test_a_repeated_anonymised_date_gives_no_timeline(tmp_path, names, starts_s, is_refused):
    for name, start_s in zip(names, starts_s, strict=True):
        write_minute(tmp_path / f"{name}.edf", start_s)
    if is_refused:
        with pytest.raises(ValueError, match="carry the date 2010-01-01"):
            find_patients(tmp_path)
    else:
        assert find_patients(tmp_path)[0].offsets.tolist() == [0, abs(starts_s[1] - starts_s[0])]


def test_a_copy_under_another_start_time_is_refused(tmp_path):
    for seed, name in enumerate("ab"):
        write_edf(tmp_path / f"{name}.edf", seed=seed, start=datetime(2010, 1, 1 + seed))
    check_copies(*find_patients(tmp_path))
    write_edf(tmp_path / "c.edf", seed=0, start=datetime(2010, 1, 9))
    with pytest.raises(ValueError, match=r"c\.edf holds the same samples as .*a\.edf"):
        check_copies(*find_patients(tmp_path))


def test_channels_choose_between_simultaneous_eeg_and_ieeg(tmp_path):
    write_minute(tmp_path / "sub-a/eeg/sub-a_task-x_eeg.edf", 0)
    write_minute(tmp_path / "sub-a/ieeg/sub-a_task-x_ieeg.edf", 0, ["G1", "G2"])
    write_text(tmp_path / "sub-a/sub-a_task-x_events.tsv", "onset,duration,trial_type\n5,3,sz")
    write_text(tmp_path / "sub-a/sub-a_scans.tsv", "filename,acq_time\nanat/sub-a_T1w.nii,2010")
    [patient] = find_patients(tmp_path, channels=["G1"])
    assert (len(patient.recordings), patient.seizures) == (1, ((5, 8),))
    assert patient.left_out[0].reason == "lacks the channels G1"


def test_bids_ieeg_with_inherited_events_and_other_modalities(tmp_path):
    write_minute(tmp_path / "sub-a/ieeg/sub-a_task-x_ieeg.edf", 0, ["T3", "G1", "G2"], [(40, 5, "seizure")])
    write_text(tmp_path / "sub-a/sub-a_events.tsv", "onset,duration,trial_type\nn/a,n/a,button\n5,3,sz")
    write_text(tmp_path / "sub-a/func/sub-a_task-x_events.tsv", "onset,duration,trial_type\n9,3,seizure")
    write_text(tmp_path / "task-x_channels.tsv", "name,type,status\nT3,SEEG,good\nG1,ECOG,good\nG2,ECOG,bad")
    [patient] = find_patients(tmp_path)
    assert (patient.channels, patient.seizures) == (("T3", "G1"), ((5, 8),))
    assert [row["what"] for row in describe_patient(tmp_path)["left_out"]][-2:] == [
        "the seizure at 40 s of sub-a_task-x_ieeg",
        "channel G2",
    ]


def test_a_description_gives_the_folds_or_the_reason(tmp_path):
    simulate_patient(tmp_path, preictal_min=30, n_seizures=2, hours=8, n_chans=1)
    near, far = (describe_patient(tmp_path, {"interictal_distance_min": minutes}) for minutes in (60, 240))
    assert json.loads(json.dumps(near)) == near
    assert (near["recorded_hours"], near["n_lead_seizures"], near["n_folds"]) == (8, 2, 2)
    assert near["preictal_hours"] == pytest.approx(1, abs=0.02)
    assert (far["n_folds"], far["interictal_hours"]) == (0, 0)
    assert "interictal_distance_min" in far["no_folds_because"]


def test_the_date_that_stands_for_a_withheld_one_gives_no_timeline(tmp_path):
    for seed, name in enumerate("ab"):
        write_edf(tmp_path / f"{name}.edf", seed=seed, start=datetime(1985, 1, 1, 10 + seed))
    with pytest.raises(ValueError, match="carry the date 1985-01-01"):
        find_patients(tmp_path)

import json
import zlib
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from input_files import START, create_signal, write_edf, write_text
from stsenet.data.labels.seizures.detection import read_detection_cohort
from stsenet.data.labels.seizures.patients import find_patients
from stsenet.data.listing import ExclusionLog
from stsenet.data.signals.montage import BIPOLAR_CHANNELS

BIPOLAR = BIPOLAR_CHANNELS[:4]
REFERENTIAL = ("EEG Fp1-REF", "EEG F7-REF", "EEG T3-REF", "EEG T5-REF", "EEG O1-REF")
CSV_BI = "# version = csv_v1.0.0\n#\nchannel,start_time,stop_time,label,confidence\n"


def write_recording(path, labels=BIPOLAR, start=START, annotations=(), seed=None):
    seed = zlib.crc32(path.name.encode()) if seed is None else seed
    write_edf(path, create_signal(seed, 200, len(labels)), labels, start=start, annotations=annotations)


def write_summary(directory, seizures):
    entries = [
        f"File Name: {name}\nNumber of Seizures in File: {len(spans)}\n"
        + "".join(
            f"Seizure Start Time: {onset} seconds\nSeizure End Time: {end} seconds\n" for onset, end in spans
        )
        for name, spans in seizures.items()
    ]
    write_text(directory / f"{directory.name}-summary.txt", "\n".join(entries))


def read_cohort(path, **options):
    return read_detection_cohort(path, ExclusionLog(), window_s=4, **options)


def get_seizures(cohort):
    return {Path(name).stem: spans for name, spans in cohort.attributes["seizures"].items()}


def get_exclusions(cohort):
    return {Path(item).name: reason for item, reason in cohort.log.list_exclusions()}


def test_chbmit_cases_are_one_cohort_in_time_order(tmp_path):
    write_recording(tmp_path / "chb02/chb02_01.edf", start=START + timedelta(hours=1))
    write_recording(tmp_path / "chb02/chb02_02.edf", ["FP1-CS2", "F7-CS2", "T7-CS2", "P7-CS2", "01-CS2"])
    write_recording(tmp_path / "chb02/chb02_03.edf", ["C3", "C4"], START + timedelta(hours=2))
    write_summary(
        tmp_path / "chb02",
        {"chb02_02.edf": [(10, 20)], "chb02_03.edf": [(1, 2), (5, 9)], "chb02_04.edf": [(1, 2)]},
    )
    for case, year in (("chb01", 2020), ("chb21", 2000)):
        write_recording(tmp_path / case / f"{case}_01.edf", start=START.replace(year=year))
        write_summary(tmp_path / case, {f"{case}_01.edf": [(190, 210)]})
    write_text(tmp_path / "chb03/chb03-summary.txt", "")

    cohort = read_cohort(tmp_path)
    assert (cohort.name, cohort.windowing.channels) == ("", BIPOLAR)
    assert [entry.listing.subject for entry in cohort.entries] == ["chb01", "chb01", "chb02", "chb02"]
    assert list(get_seizures(cohort).items()) == [
        ("chb01_01", [[190, 200]]),
        ("chb21_01", [[190, 200]]),
        ("chb02_02", [[10, 20]]),
        ("chb02_01", []),
    ]
    assert [cohort.offsets.get(recording) for recording in cohort.recordings] == [None, None, 0, 3600]
    name = cohort.recordings[-1].name
    attributes = json.loads(json.dumps(cohort.attributes))
    assert (attributes["durations"][name], attributes["starts"][name]) == (200, "2020-01-01T11:00:00")
    exclusions = get_exclusions(cohort)
    assert (
        exclusions["chb02_03.edf"] == f"lacks the channels {', '.join(BIPOLAR)} (2 seizures lost with each)"
    )
    assert exclusions["chb02_04.edf"].endswith("not in the directory (1 seizure lost with each)")
    assert "no 'File Name:' entry" in exclusions["chb03"]
    assert list(get_seizures(read_cohort(tmp_path, patients=["chb21"]))) == ["chb21_01"]
    with pytest.raises(ValueError, match="lacks 'FZ-CZ'"):
        read_cohort(tmp_path, channels=["Fz-Cz"])


def test_a_file_with_most_derivations_narrows_the_montage(tmp_path):
    for name in "ab":
        write_recording(tmp_path / name / f"{name}.edf", BIPOLAR_CHANNELS)
    write_recording(tmp_path / "c/c.edf", BIPOLAR_CHANNELS[:12])
    write_recording(tmp_path / "d/d.edf", BIPOLAR_CHANNELS[:11])
    cohort = read_cohort(tmp_path)
    assert (cohort.windowing.channels, list(get_exclusions(cohort))) == (BIPOLAR_CHANNELS[:12], ["d.edf"])


@pytest.mark.parametrize("starts", [[START, START], [datetime(1985, 1, 1, 9), datetime(1985, 1, 1, 5)]])
def test_files_without_a_clock_are_in_natural_order(tmp_path, starts):
    for name, start in zip(["night-9", "night-10"], starts, strict=True):
        write_recording(tmp_path / f"{name}.edf", start=start, annotations=[(5, 0, "sz"), (9, 0, "sz end")])
    cohort = read_cohort(tmp_path)
    assert list(get_seizures(cohort).items()) == [("night-9", [[5, 9]]), ("night-10", [[5, 9]])]
    assert cohort.offsets == {}
    assert cohort.attributes["annotations"] == [["sz", 2, "seizure"], ["sz end", 2, "end of a seizure"]]


def test_a_seizure_without_an_end_is_refused(tmp_path):
    write_recording(tmp_path / "a.edf", annotations=[(5, 0, "seizure onset")])
    with pytest.raises(ValueError, match="at 5 s without an end"):
        read_cohort(tmp_path)


def test_a_copy_under_another_patient_is_refused(tmp_path):
    for name in ("anna", "bert"):
        write_recording(tmp_path / name / f"{name}.edf", seed=0)
    with pytest.raises(ValueError, match="under two subjects, 'anna' and 'bert'"):
        read_cohort(tmp_path)


def test_szcore_gives_sessions_and_reports_a_missing_recording(tmp_path):
    for run, kind in enumerate(["bckg", "sz_foc_ia", "sz"]):
        stem = f"sub-01/ses-0{run}/eeg/sub-01_ses-0{run}_run-{run}"
        write_text(tmp_path / f"{stem}_events.tsv", f"onset,duration,eventType\n1.5,20,{kind}\n")
        if run < 2:
            write_recording(tmp_path / f"{stem}_eeg.edf", REFERENTIAL)
    cohort = read_cohort(tmp_path)
    assert list(get_seizures(cohort).values()) == [[], [[1.5, 21.5]]]
    assert [entry.listing.session for entry in cohort.entries] == ["00", "01"]
    assert list(get_exclusions(cohort).values()) == ["has no recording (1 seizure lost with each)"]


@pytest.fixture
def read_siena(tmp_path):
    """Read a list for PN06-1, which runs from 23.59.00 to 00.02.20, beside a correct entry for PN06-2."""
    write_recording(tmp_path / "PN06/PN06-1.edf", REFERENTIAL, datetime(2016, 1, 1, 23, 59))
    write_recording(tmp_path / "PN06/PN06-2.edf", REFERENTIAL, datetime(2016, 1, 1, 8))

    def read(name="PN06-1.edf", registration=("23.59.00", "00.02.20"), start="23.59.50", end="00.00.30"):
        write_text(
            tmp_path / "PN06/Seizures-list-PN06.txt",
            f"Channel 1: Fp1\n\nSeizure n 1 (in sleep):\nFile name: {name} \n"
            f"Registration start time:{registration[0]}\nRegistration end time: {registration[1]}\n"
            f"Seizure start time: {start}\nSeizure end time: {end}\n\n"
            "File name: PN06-2.edf\nSeizure n 2\nStart time: 08.00.10\nEnd time: 08.00.20\n\n"
            "File name: PN06-2.edf\nSeizure start time: 08.01.10\nSeizure end time: 08.01.20\n",
        )
        return read_cohort(tmp_path)

    return read


@pytest.mark.parametrize(
    "fields",
    [
        {},
        *({"name": name} for name in ("PNO6-1.edf", "PN06-.edf", "PN06.edf")),
        *({"start": start} for start in ("23:59:50", "23:59.50", "2 3.59.50", "23.59.50 (CLINICAL ONSET)")),
        {"start": "23.59.44 (CLINICAL ONSET); 23.59.50 (ELECTRIC ONSET)"},
        {"registration": ("20.59.00", "00.02.20")},
        {"registration": ("23.58.50", "03.02.20")},
    ],
)
def test_siena_lists_are_read_across_midnight_and_typing_errors(read_siena, fields):
    cohort = read_siena(**fields)
    assert get_seizures(cohort) == {"PN06-1": [[50, 90]], "PN06-2": [[10, 20], [70, 80]]}
    assert (cohort.offsets, cohort.windowing.channels) == ({}, BIPOLAR)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"end": "00.00.30 opure 00.00.10"}, "'00.00.30 opure 00.00.10' is not one time"),
        ({"end": "01.00.30"}, "the end 01.00.30 is not between"),
        ({"start": "23.58.00"}, "is not between"),
        ({"start": "23.61.00"}, "is not one time"),
        ({"registration": ("20.59.00", "21.02.20")}, "no registration time fits"),
        ({"name": "PN06-7.edf"}, "0 seizure starts"),
    ],
)
def test_a_siena_file_with_uncertain_seizures_is_left_out(read_siena, tmp_path, fields, message):
    cohort = read_siena(**fields)
    assert list(get_seizures(cohort)) == ["PN06-2"]
    assert message in get_exclusions(cohort)["PN06-1.edf"]
    with pytest.raises(ValueError, match=message):
        find_patients(tmp_path)


def test_tusz_gives_its_split_and_sessions_and_no_clock(tmp_path):
    rows = {"train": "TERM,0.0,1.0,bckg,1.0\n", "dev": "", "eval": "TERM,10.5,30.25,seiz,1.0\n"}
    for index, (split, row) in enumerate(rows.items()):
        stem = tmp_path / f"edf/{split}/aaa{index}/s002_2013/01_tcp_ar/aaa{index}_s002_t000"
        write_recording(stem.with_suffix(".edf"), REFERENTIAL)
        write_text(stem.with_suffix(".csv_bi"), CSV_BI + row)
    write_text(stem.with_name("aaa2_s002_t001.csv_bi"), CSV_BI + row)
    write_recording(stem.with_name("aaa2_s002_t002.edf"), REFERENTIAL)
    cohort = read_cohort(tmp_path)
    assert [
        (entry.listing.subject, entry.listing.session, entry.listing.split) for entry in cohort.entries
    ] == [
        ("aaa0", "s002", "train"),
        ("aaa1", "s002", "train"),
        ("aaa2", "s002", "test"),
    ]
    assert (list(get_seizures(cohort).values()), cohort.offsets) == ([[], [], [[10.5, 30.25]]], {})
    assert get_exclusions(cohort) == {
        "aaa2_s002_t001": "lacks its .edf or its .csv_bi file (1 seizure lost with each)",
        "aaa2_s002_t002": "lacks its .edf or its .csv_bi file",
    }
    write_text(stem.with_suffix(".csv_bi"), CSV_BI + "TERM,30,10,seiz,1.0\n")
    with pytest.raises(ValueError, match="line 4: give a start_time, a later stop_time"):
        read_cohort(tmp_path / "edf/eval")


@pytest.fixture
def read_table(tmp_path):
    for index, name in enumerate("abc"):
        start = START + timedelta(days=index)
        write_recording(tmp_path / f"{name}.edf", start=start, annotations=[(100, 10, "seizure")])
    write_text(tmp_path / "b.tsv", "onset,duration,eventType\n30,5,sz\n")
    return lambda text, **options: read_cohort(write_text(tmp_path / "recordings.csv", text), **options)


def test_a_table_takes_seizures_from_rows_annotation_files_and_recordings(read_table, tmp_path):
    cohort = read_table(
        "path,subject,label,onset,duration,annotations,split,site\n"
        "a.edf,1,seizure,50,5,,train,x\na.edf,1,Seizure,10,5,,train,x\na.edf,1,eyes closed,0,20,,train,x\n"
        "b.edf,1,,,,b.tsv,train,x\nc.edf,2,,,,,test,y\n"
    )
    assert get_seizures(cohort) == {"a": [[10, 15], [50, 55]], "b": [[30, 35]], "c": [[100, 110]]}
    assert [(entry.span, entry.listing.split, entry.listing.columns["site"]) for entry in cohort.entries] == [
        (None, "train", "x"),
        (None, "train", "x"),
        (None, "test", "y"),
    ]
    assert list(get_exclusions(cohort)) == ["a.edf", "b.edf"]
    assert get_exclusions(cohort)["a.edf"].startswith("the table does not list it")
    assert find_patients(tmp_path / "recordings.csv")[0].seizures == ((10, 15), (50, 55), (86_430, 86_435))


def test_numeric_labels_need_seizure_labels(read_table):
    text = "path,subject,label,onset,duration\na.edf,1,1,10,5\n"
    assert get_seizures(read_table(text, seizure_labels=["1"])) == {"a": [[10, 15]]}
    with pytest.raises(ValueError, match="does not say what its events are"):
        read_table(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,subject,onset,duration\na.edf,1,10,5", "needs label, onset and duration"),
        ("path,subject,label,onset\na.edf,1,seizure,10", "needs label, onset and duration"),
        ("path,subject,label,onset,duration\na.edf,1,sz?,10,5", "may or may not mark a seizure"),
        ("path,subject,split\na.edf,1,train\na.edf,1,test", "give all its rows one split"),
        ("path,subject\na.edf,1\na.edf,2", "under two subjects"),
        ("path,subject\na.edf,1\nb.edf,01", "may be the same"),
    ],
)
def test_a_table_that_would_lose_a_seizure_or_mix_folds_is_refused(read_table, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(text)

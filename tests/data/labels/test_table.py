import json
from itertools import combinations

import numpy as np
import openpyxl
import pytest

import stsenet
from input_files import SFREQ, create_signal, list_windows, plan_entries, write_edf
from stsenet.data.labels.entries import read_entries
from stsenet.data.listing import ExclusionLog
from stsenet.data.overview import describe_recording

HEADER = "path,subject,label,onset,duration\n"
CLEAN = HEADER + "eeg/a.edf,007,=1+1,0.5,4\neeg/b.edf,NA,<b>,,\n"
EXPECTED = [("a.edf", "007", "=1+1", (0.5, 4.5)), ("b.edf", "NA", "<b>", None)]
ANNOTATIONS = [(0, 4, "rest"), (4, 0, "beep"), (5, 1, "task"), (7, 3, "n/a"), (17, 9, "task")]


@pytest.fixture
def write_table(tmp_path):
    write_edf(tmp_path / "eeg/a.edf", labels=["Cz", "ECG"], annotations=ANNOTATIONS)
    for seed, name in enumerate("bc", 1):
        write_edf(tmp_path / f"eeg/{name}.edf", labels=["Cz", "ECG"], seed=seed)

    def write_table(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return write_table


def list_rows(path, **options):
    entries = read_entries(path, ExclusionLog(), window_s=2, **options)
    return [(entry.recording.path.name, entry.listing.subject, entry.label, entry.span) for entry in entries]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("0.5", "0,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(HEADER, HEADER.upper()),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        "My study; path, and subject\n\n" + CLEAN,
        CLEAN.replace("eeg/", ".\\eeg\\"),
        CLEAN.replace("007", '"007"').replace("path", '"path"'),
        CLEAN.replace("duration", "duration,note,age_at_onset,start_date").replace(
            ",4", ',4,"one\ntwo, three"'
        ),
    ],
)
def test_tables_as_people_save_them(write_table, text):
    assert list_rows(write_table(text)) == EXPECTED


@pytest.mark.parametrize(
    "notes",
    [('"sleepy', "", ""), ('"sleepy', '"tired', ""), ('"sleepy', 'moved 5"', ""), ("", "", '"a,b')],
)
def test_an_unclosed_quote_loses_no_row(write_table, notes):
    rows = "".join(f"eeg/{name}.edf,{name},x,{note}\n" for name, note in zip("abc", notes, strict=True))
    with pytest.raises(ValueError, match=r"line [24] has an unclosed quote"):
        list_rows(write_table(f"path,subject,label,note\n{rows}"))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no recordings"),
        ("eeg/a.edf,1,x,18,3", r"line 2: 18 to 21 s.*lasts 20 s"),
        ("eeg/a.edf,1,x,-1,3", "onset is '-1'"),
        ("eeg/a.edf,1,x,n/a,3", "span is unknown"),
        ("eeg/a.edf,1,x,0:30,3", "plain number"),
        ('eeg/a.edf,1,x,"1,250",3', "ambiguous"),
        ("eeg/a.edf,1,x,0,1,5", "more cells"),
        ("eeg/a.edf,1,rest\neeg/b.edf,2,Rest", "'rest'.*'Rest'"),
        ("eeg/a.edf,1,rest\neeg/b.edf,2,rest.", "may be the same"),
        ("eeg/a.edf,1,\x1b[32mx", "control code"),
        ("eeg/a.edf,1,#REF!", "spreadsheet error"),
        ("eeg/a.edf,1,\ufffd\ufffd", "lost in decoding"),
        ("eeg/a.edf,,x", "line 2: the subject is empty"),
        ("eeg/a.edf,n/a,x", "line 2: the subject is n/a"),
        ("eeg/b.edf,1,", r"no label.*b\.edf"),
        ("eeg/z.edf,1,x", r"line 2: .*z\.edf does not exist"),
    ],
)
def test_bad_rows(write_table, rows, cause):
    with pytest.raises(ValueError, match=rf"t\.csv.*{cause}"):
        list_rows(write_table(HEADER + rows))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *combinations(["sub-01", "01", "1.0", "Subject 1", "S01"], 2),
        *[
            ("p1", "p 1"),
            ("P01", "p_1"),
            ("sub-P1", "p1"),
            ("José", "jose"),
            ("AB-12", "ab12"),
            ("patient 3", "3"),
        ],
    ],
)
def test_two_spellings_of_a_subject_are_refused(write_table, first, second):
    with pytest.raises(ValueError, match=f"{first}.*{second}.*may be the same"):
        list_rows(write_table(f"{HEADER}eeg/a.edf,{first},x\neeg/b.edf,{second},y"))


@pytest.mark.parametrize(
    ("first", "second"), [("P01", "C01"), ("s01", "p01"), ("1-11", "11-1"), ("1", "10"), ("1.1", "11")]
)
def test_different_subjects_and_labels_are_accepted(write_table, first, second):
    assert len(list_rows(write_table(f"{HEADER}eeg/a.edf,{first},1\neeg/b.edf,{second},-1"))) == 2


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("label,Onset (s)", "Call it 'onset'"),
        ("lable,x", "Call it 'label'"),
        ("label,label", "two columns"),
        *[
            (f"label,{name}", "'onset' and 'duration'")
            for name in ("start", "End (s)", "stop_time", "tmax", "to")
        ],
        *[
            (f"{name},x", "data.label_column")
            for name in ("class", "target", "Condition", "diagnosis", "true_label")
        ],
        ("label,class", "'class', which would be ignored"),
    ],
)
def test_a_column_with_a_meaning_is_not_ignored(write_table, columns, cause):
    with pytest.raises(ValueError, match=cause):
        list_rows(write_table(f"path,subject,{columns}\neeg/a.edf,1,2,3"))


def test_bad_headers(write_table):
    with pytest.raises(ValueError, match="path, subject"):
        list_rows(write_table(CLEAN.replace("subject", "patient")))
    with pytest.raises(ValueError, match="UTF-8"):
        list_rows(write_table(CLEAN, "utf-16"))


@pytest.mark.parametrize("missing", ["n/a", "N/A", "NA", "NaN", "#N/A"])
def test_a_missing_value_is_no_class(write_table, missing):
    entries, _, exclusions = plan_entries(write_table(f"{HEADER}eeg/a.edf,1,{missing}\neeg/b.edf,2,none"))
    assert [entry.label for entry in entries] == ["none"]
    assert "missing value" in exclusions["eeg/a.edf (line 2)"]


def test_label_column_and_grouping_columns(write_table):
    path = write_table(
        "path,subject,Group,class,session,split,fold\neeg/a.edf,1,ill,x,2,test,n/a\neeg/b.edf,2,,y"
    )
    [entry], _, exclusions = plan_entries(path, label_column="group")
    assert (entry.label, entry.listing.session, entry.listing.split, entry.listing.fold) == (
        "ill",
        "2",
        "test",
        "",
    )
    assert "eeg/b.edf (line 3)" in exclusions
    with pytest.raises(ValueError, match="Did you mean 'group'"):
        list_rows(path, label_column="groups")


def test_numeric_labels(write_table):
    path = write_table("path;subject;label\neeg/a.edf;1;−1,5\neeg/b.edf;2;7\neeg/c.edf;3;07.0")
    assert [float(row[2]) for row in list_rows(path, numeric_labels=True)] == [-1.5, 7, 7]
    for label in ("89+", "inf", "1,250"):
        with pytest.raises(ValueError, match=r"line 2: the (label is|comma)"):
            list_rows(write_table(f"path;subject;label\neeg/a.edf;1;{label}"), numeric_labels=True)


def test_a_workbook_equals_the_csv_file(write_table, tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    workbook.active.append(["Notes on the study"])
    sheet = workbook.create_sheet("files")
    for row in (
        ["Title"],
        HEADER.strip().split(","),
        ["eeg/a.edf", 7, "x", 0.5, 4.0],
        [],
        ["eeg/b.edf", "08"],
    ):
        sheet.append(row)
    sheet.merge_cells("C3:C5")
    workbook.save(path)
    assert list_rows(path) == list_rows(write_table(f"{HEADER}eeg/a.edf,7,x,0.5,4\neeg/b.edf,08,x"))
    sheet["D3"] = "=1/2"
    workbook.save(path)
    with pytest.raises(ValueError, match="formula in D3 has no stored value"):
        list_rows(path)
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with pytest.raises(ValueError, match="on the sheets"):
        list_rows(path)
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="not an Excel workbook"):
        list_rows(path)


def test_a_stated_rate(write_table, tmp_path):
    np.save(tmp_path / "c.npy", np.random.default_rng(0).normal(0, 20, 1000))
    [entry], *_ = plan_entries(write_table("path,subject,label,sfreq\nc.npy,1,x,200"))
    assert entry.recording.duration == 5


def test_labels_from_annotations_and_what_is_left_out(write_table):
    path = write_table("path,subject\neeg/a.edf,1")
    assert list_windows(path) == [(0, "rest"), (2, "rest"), (17, "task")]
    entries, _, exclusions = plan_entries(path)
    assert set(exclusions) == {
        "annotation 'beep'",
        "annotation 'n/a'",
        "a span of 'task'",
        "channel ECG",
        "unlabelled time",
    }

    overview = json.loads(json.dumps(stsenet.inspect(path, window_s=2)))
    assert overview["classes"] == [{"label": "rest", "windows": 2}, {"label": "task", "windows": 1}]
    assert overview["dropped"] == [{"label": "ECG", "why": "not EEG (heart)", "recordings": 1}]
    assert len(overview["left_out"]) == 4
    overview = json.loads(json.dumps(describe_recording(entries[0].recording)))
    assert overview["channels"] == [{"name": "CZ", "label": "Cz", "unit": "uV"}]
    assert {"text": "task", "count": 2, "duration_s": 10} in overview["annotations"]


@pytest.mark.parametrize(
    ("rows", "window_s", "cause"),
    [
        ("eeg/a.edf,1,x", 21, r"a\.edf is shorter than a window"),
        ("eeg/a.edf,1,x,0,1", 2, r"a\.edf is shorter than a window"),
        ("eeg/a.edf,1,", 4, "class 'task' has no window.* Its longest span lasts 3 s"),
    ],
)
def test_a_row_or_class_without_windows_is_refused(write_table, rows, window_s, cause):
    with pytest.raises(ValueError, match=cause):
        plan_entries(write_table(HEADER + rows), window_s=window_s)


@pytest.mark.parametrize(
    "columns", ["rec_start,rec_end", "first_sample,last_sample", "ground_truth", "condition"]
)
def test_further_columns_beside_an_empty_label_are_not_ignored(write_table, columns):
    with pytest.raises(ValueError, match=f"'{columns.split(',')[0]}', which would be ignored"):
        plan_entries(write_table(f"path,subject,label,{columns}\neeg/a.edf,1,,0"))


def test_columns_that_only_resemble_known_ones_are_accepted(write_table):
    header = "path,subject,label,education,consent,freq,start_date,end_date"
    assert len(list_windows(write_table(f"{header}\neeg/a.edf,1,x,12,yes,10,2020-01-01,2020-01-02"))) == 10


def test_constant_padding_is_left_out_and_reported(write_table, tmp_path):
    signal, table = create_signal(), write_table("path,subject,label\np.edf,1,x")
    signal[:, 13 * SFREQ :] = 0
    write_edf(tmp_path / "p.edf", signal)
    assert [onset for onset, _ in list_windows(table)] == [0, 2, 4, 6, 8, 10]
    assert "span 'BAD (constant padding)'" in plan_entries(table)[2]
    signal[:, :SFREQ] = 0  # as in a simulation without noise
    write_edf(tmp_path / "p.edf", signal)
    assert len(list_windows(table)) == 10


@pytest.mark.parametrize("options", [{}, {"events": {"W": "W"}}])
def test_bad_spans_in_an_annotation_file_are_left_out(write_table, tmp_path, options):
    (tmp_path / "h.csv").write_text("onset,duration,label\n0,12,W\n4,4,BAD_muscle\n", encoding="utf-8")
    table = write_table("path,subject,annotations\neeg/b.edf,1,h.csv")
    assert list_windows(table, **options) == [(0, "W"), (2, "W"), (8, "W"), (10, "W")]

"""Event-locked windows, trigger channels and hypnograms."""

from datetime import timedelta

import edfio
import mne
import numpy as np
import pytest

from input_files import (
    CHANNELS,
    SFREQ,
    START,
    create_raw,
    create_signal,
    list_windows,
    plan_entries,
    read_windows,
    write_brainvision,
    write_edf,
    write_text,
)
from stsenet.data.io.readers import open_recording
from stsenet.data.overview import describe_recording

CUES = [(0.1, 0, "T1"), (2.007, 4.1, "T2"), (2.5, 0, "T1"), (6, 4, "T0"), (11.2, 0, "T1"), (15.3, 0, "T2")]
CUES += [(11.5, 0.25, "BAD_blink"), (19.5, 0, "T1")]
CLASSES = {"T1": "left", "T2": "right"}
STAGES = [
    (0, 4, "Sleep stage W"),
    (4, 6, "Sleep stage 3"),
    (10, 2, "Movement time"),
    (12, 90, "Sleep stage 4"),
]
STAGE_CLASSES = {"Sleep stage W": "W", "Sleep stage 3": "N3", "Sleep stage 4": "N3"}
STAGE_WINDOWS = [(0, "W"), (2, "W"), *((onset, "N3") for onset in (4, 6, 8, 12, 14, 16, 18))]


def write_table(directory, cells, header="path,subject"):
    return write_text(directory / "t.csv", f"{header}\n{cells}")


def cut_epochs(raw, events, tmin_s, window_s=1):
    epochs = mne.Epochs(
        raw, events, None, tmin_s, tmin_s + window_s + 0.1, baseline=None, picks="eeg", verbose="error"
    )
    windows = epochs.get_data(units="uV", verbose="error")[:, :, : window_s * SFREQ]
    return windows - windows.mean(axis=2, keepdims=True)


@pytest.mark.parametrize("tmin_s", [0, -0.2, 0.51])
@pytest.mark.parametrize("name", ["a_raw.fif", "a.edf"])
def test_windows_equal_the_epochs_of_mne(tmp_path, name, tmin_s):
    raw = create_raw(create_signal(), annotations=CUES, first_samp=0 if name == "a.edf" else 77)
    (raw.export if name == "a.edf" else raw.save)(tmp_path / name, verbose="error")
    events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2}, verbose="error")
    actual = read_windows(write_table(tmp_path, f"{name},1"), window_s=1, events=CLASSES, tmin_s=tmin_s)
    np.testing.assert_allclose(actual, cut_epochs(raw, events, tmin_s), atol=0.01)


def test_what_events_leave_out_is_reported(tmp_path):
    write_edf(tmp_path / "a.edf", annotations=CUES)
    exclusions = plan_entries(write_table(tmp_path, "a.edf,1"), window_s=1, events=CLASSES)[2]
    assert exclusions["annotation 'T0'"] == "not in `events`; in a.edf"
    assert exclusions["annotation 'T1'"].endswith("or the start or end; 2 in a.edf")
    assert {"span 'BAD_blink'", "the rest of the annotation 'T2'"} < set(exclusions)


@pytest.mark.parametrize("sfreq", [100, 160, 173, 250, 1000])
def test_an_event_gives_one_window_at_any_rate(tmp_path, sfreq):
    cues = [(1.003 + 0.37 * index, 4.1, f"T{1 + index % 2}") for index in range(30)]
    write_edf(tmp_path / "a.edf", sfreq=sfreq, annotations=cues)
    assert (
        len(read_windows(write_table(tmp_path, "a.edf,1"), window_s=0.8, events=CLASSES, tmin_s=-0.1)) == 30
    )


def test_a_step_gives_windows_throughout_each_event(tmp_path):
    write_edf(tmp_path / "a.edf", annotations=[(1, 4, "T1"), (8, 0, "T2")])
    windows = list_windows(write_table(tmp_path, "a.edf,1"), events=CLASSES, tmin_s=0.5, step_s=0.75)
    assert windows == [(1.5, "left"), (2.25, "left"), (3, "left"), (8.5, "right")]


def test_rows_divide_the_events_of_a_recording(tmp_path):
    write_edf(tmp_path / "a.edf", annotations=[(1, 0, "T1"), (9, 0, "T1"), (12, 0, "T2")])
    table = write_table(tmp_path, "a.edf,1,0,10,a\na.edf,1,10,10,b", "path,subject,onset,duration,session")
    entries, *_ = plan_entries(table, events=CLASSES)
    assert [(entry.span, entry.listing.session) for entry in entries] == [((1, 3), "a"), ((12, 14), "b")]


def test_events_and_a_label_column(tmp_path):
    write_edf(tmp_path / "a.edf", annotations=[(1, 0, "T1"), (9, 0, "T2")])
    table = write_table(tmp_path, "a.edf,1,ill", "path,subject,label")
    with pytest.raises(ValueError, match="Both `events` and the column 'label'"):
        list_windows(table, events=CLASSES)
    assert list_windows(table, events=CLASSES, label_column="label") == [(1, "ill"), (9, "ill")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"events": {"T1": "a", "T3": "b"}}, "event 'T3'.*The choices are"),
        ({"events": {"T1": "a", "t2": "a"}}, "event 't2'.*Did you mean 'T2'"),
        ({"events": {"X": "a"}}, r"a\.edf has none of the events X"),
        ({"events": CLASSES, "tmin_s": 5}, "class 'right' has no window"),
        ({"events": {"T1": "a", "S": "b"}}, "both 'a' and 'b' at 1 s"),
        ({"events": {"T1": "n/a"}}, "no class"),
        ({}, "data.events.*Its markers are: S, T1, T2"),
    ],
)
def test_events_that_would_lose_a_class_are_refused(tmp_path, options, cause):
    write_edf(tmp_path / "a.edf", annotations=[(1, 0, "T1"), (1, 0, "S"), (15, 0, "T2")])
    with pytest.raises(ValueError, match=cause):
        list_windows(write_table(tmp_path, "a.edf,1"), **options)


@pytest.mark.parametrize("name", ["a_raw.fif", "a.edf", "a.bdf"])
def test_a_stimulus_channel_equals_find_events(tmp_path, name):
    codes = np.zeros(20 * SFREQ)
    for start, stop, code in [
        (0, 5, 1),
        (100, 110, 1),
        (300, 400, 2),
        (350, 360, 6),
        (700, 701, 2),
        (900, 905, 1),
    ]:
        codes[start:stop] = code
    raw = create_raw(np.vstack([create_signal(), codes]), [*CHANNELS, "STI 014"], ["eeg"] * 3 + ["stim"])
    (raw.save if name.endswith("fif") else raw.export)(tmp_path / name, verbose="error")
    events = mne.pick_events(mne.find_events(raw, shortest_event=1, verbose="error"), [1, 2])
    table, options = write_table(tmp_path, f"{name},1"), {"window_s": 1, "events": {1: "a", "2": "b"}}
    np.testing.assert_allclose(read_windows(table, **options), cut_epochs(raw, events, 0), atol=0.01)
    assert {"annotation '6'", "trigger 2"} < set(plan_entries(table, **options)[2])
    assert {"code": "1", "count": 2} in describe_recording(open_recording(tmp_path / name))["triggers"]


def test_the_status_bits_of_biosemi_are_no_codes(tmp_path):
    codes = np.full(20 * SFREQ, 1 << 20, np.int32)
    codes[128:140] += 3
    codes[600:] += 1 << 16
    ranges = {"physical_range": (-262144, 262143), "digital_range": (-8388608, 8388607)}
    status = edfio.BdfSignal.from_digital(
        codes, SFREQ, label="Status", physical_dimension="Boolean", **ranges
    )
    edfio.Bdf([edfio.BdfSignal(create_signal()[0], SFREQ, label="A1"), status]).write(tmp_path / "a.bdf")
    assert list_windows(write_table(tmp_path, "a.bdf,1"), events={3: "x"}) == [(2, "x")]


def test_brainvision_markers(tmp_path):
    write_brainvision(tmp_path / "a.vhdr", create_signal(), ["Stimulus,S  1,65,1,0", "Stimulus,S 12,321,1,0"])
    events = {"Stimulus/S 1": "a", "Stimulus/S 12": "b"}
    assert list_windows(write_table(tmp_path, "a.vhdr,1"), events=events) == [(1, "a"), (5, "b")]


def test_tmin_in_an_epochs_file_counts_from_the_event(tmp_path):
    raw, events = create_raw(create_signal()), np.array([[200, 0, 1], [700, 0, 2]])
    epochs = mne.Epochs(raw, events, {"T1": 1, "T2": 2}, -1, 2, baseline=None, verbose="error")
    epochs.save(tmp_path / "a-epo.fif", verbose="error")
    table = write_table(tmp_path, "a-epo.fif,1")
    actual = read_windows(table, window_s=1, events=CLASSES, tmin_s=-0.5)
    np.testing.assert_allclose(actual, cut_epochs(raw, events, -0.5), atol=1e-3)
    with pytest.raises(ValueError, match="has no window"):
        read_windows(table, window_s=1, events={"T2": "x"}, tmin_s=-2.5)


def write_hypnogram(path, start=START):
    if path.suffix == ".edf":
        annotations = [edfio.EdfAnnotation(*stage) for stage in STAGES]
        header = {"recording": edfio.Recording(startdate=start.date()), "starttime": start.time()}
        edfio.Edf([], annotations=annotations, **header).write(path)
    elif path.suffix == ".tsv":
        write_text(path, "onset,duration,stage\n" + "".join(f"{a},{b},{text}\n" for a, b, text in STAGES))
    else:
        mne.Annotations(*zip(*STAGES, strict=True)).save(path, verbose="error")
    write_edf(path.with_name("a.edf"), annotations=[(0, 20, "Lights off")])
    return write_table(path.parent, f"a.edf,1,{path.name}", "path,subject,annotations")


@pytest.mark.parametrize("name", ["h.edf", "h.tsv", "h.csv", "h.txt"])
def test_a_hypnogram_gives_a_window_every_window_s(tmp_path, name):
    table = write_hypnogram(tmp_path / name)
    assert list_windows(table, events=STAGE_CLASSES | {"Sleep stage 5": "N3"}) == STAGE_WINDOWS
    assert {label for _, label in list_windows(table)} == {text for *_, text in STAGES}


def test_a_hypnogram_is_aligned_by_its_start(tmp_path):
    table = write_hypnogram(tmp_path / "h.edf", START + timedelta(seconds=2))
    assert list_windows(table, events=STAGE_CLASSES) == [
        (onset + 2, label) for onset, label in STAGE_WINDOWS[:-1]
    ]
    with pytest.raises(ValueError, match=r"no annotation of .*h\.edf lies within"):
        list_windows(write_hypnogram(tmp_path / "h.edf", START + timedelta(days=1)))


def test_cues_in_an_annotation_file_give_one_window_each(tmp_path):
    write_edf(tmp_path / "a.edf")
    table = write_table(tmp_path, "a.edf,1,e.tsv", "path,subject,annotations")
    for duration, tmin_s in ((0.1, 0), (8, 0.5)):
        write_text(tmp_path / "e.tsv", f"onset,duration,trial_type\n1,{duration},T1\n10,{duration},T2")
        assert list_windows(table, events=CLASSES, tmin_s=tmin_s) == [
            (1 + tmin_s, "left"),
            (10 + tmin_s, "right"),
        ]

"""No sample may be used twice, under any name or format."""

import edfio
import mne
import numpy as np
import pandas as pd
import pytest

from input_files import CHANNELS, SFREQ, create_raw, create_signal, list_windows, write_edf, write_text
from stsenet.data.checks.copies import find_copies
from stsenet.data.checks.processed_copies import find_processed_copies
from stsenet.data.io.readers import open_recording
from stsenet.data.simulate import simulate_background

EEG = simulate_background(np.random.default_rng(0), 3, 60 * SFREQ, SFREQ)
TIMES = np.arange(60 * SFREQ) / SFREQ


def save_fif(directory, signal, labels=CHANNELS):
    create_raw(signal, labels).save(directory / "copy_raw.fif", verbose="error")
    return directory / "copy_raw.fif"


def save_coarse_edf(directory):
    signals = [
        edfio.EdfSignal(row, SFREQ, label=label, physical_dimension="uV", physical_range=(-16384, 16383))
        for row, label in zip(EEG, CHANNELS, strict=True)
    ]
    edfio.Edf(signals).write(directory / "copy.edf")
    return directory / "copy.edf"


def save_csv(directory):
    pd.DataFrame({"time": TIMES, **dict(zip(CHANNELS, EEG.round(2), strict=True))}).to_csv(
        directory / "copy.csv"
    )
    return directory / "copy.csv"


def save_padded_crop(directory):
    create_raw(EEG[:, 777:2000]).export(directory / "copy.edf", verbose="error")
    return directory / "copy.edf"


@pytest.fixture
def read_rows(tmp_path):
    write_edf(tmp_path / "a.edf", EEG, annotations=[(0, 6, "x"), (4, 4, "x"), (30, 4, "y"), (33, 4, "z")])

    def read_rows(rows, **options):
        return list_windows(
            write_text(tmp_path / "t.csv", f"path,subject,label,onset,duration,session\n{rows}"), **options
        )

    return read_rows


@pytest.mark.parametrize(
    "save_copy",
    [
        lambda directory: write_edf(directory / "copy.edf", EEG),
        lambda directory: save_fif(directory, EEG),
        lambda directory: save_fif(directory, EEG[:0:-1] + 500, CHANNELS[:0:-1]),
        lambda directory: save_fif(directory, EEG / 1e3),
        lambda directory: save_fif(directory, EEG[:, 1234:3000]),
        save_coarse_edf,
        save_csv,
        save_padded_crop,
    ],
)
def test_a_copy_is_recognised(read_rows, tmp_path, save_copy):
    name = save_copy(tmp_path).name
    with pytest.raises(
        ValueError, match=rf"line 2 and line 3: .*{name} \(the same samples as .*two subjects"
    ):
        read_rows(f"a.edf,1,x\n{name},2,x")
    with pytest.raises(ValueError, match="listed twice"):
        read_rows(f"a.edf,1,x,,,1\n{name},1,x,,,2")


def test_a_cropped_copy_may_supply_the_part_that_the_original_does_not(read_rows, tmp_path):
    save_fif(tmp_path, EEG[:, 30 * SFREQ :])
    assert len(read_rows("a.edf,1,x,0,30\ncopy_raw.fif,1,y")) == 30
    with pytest.raises(ValueError, match="both 'x' and 'y'"):
        read_rows("a.edf,1,x,0,31\ncopy_raw.fif,1,y")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.edf,1,x,0,2\n./a.edf,2,x,4,2", "line 2 and line 3.*two subjects"),
        ("a.edf,1,x\na.edf,1,x,0,60", "listed twice"),
        ("a.edf,1,x,0,10,1\na.edf,1,x,8,10,2", "listed twice at 8 s"),
        ("a.edf,1,x,0,9\na.edf,1,y,5,2", "both 'x' and 'y' at 5 s"),
        ("a.edf,1,,20,20", "both 'y' and 'z' at 33 s.*data.events"),
    ],
)
def test_overlapping_rows_are_refused(read_rows, rows, cause):
    with pytest.raises(ValueError, match=cause):
        read_rows(rows)


def test_overlapping_annotations_of_a_class_count_once(read_rows):
    assert [onset for onset, _ in read_rows("a.edf,1,,0,20")] == [0, 2, 4, 6]


def test_similar_recordings_are_no_copies():
    tone = np.sin(2 * np.pi * 20 * TIMES)
    signals = [EEG, EEG + [[0], [1], [0]] * tone, EEG + (TIMES > 50) * tone, 2 * EEG]
    signals += [500 * tone + create_signal(seed, 60) / 20 for seed in range(3)]
    signals += [create_signal(seed, 60) for seed in range(100)]
    assert not list(find_copies([open_recording(create_raw(signal)) for signal in signals]))


@pytest.mark.parametrize(
    "process",
    [
        lambda raw: raw.resample(100),
        lambda raw: raw.filter(1, 25),
        lambda raw: raw.filter(1, 25, method="iir", phase="forward"),
        lambda raw: raw.set_eeg_reference(),
        lambda raw: raw.apply_function(lambda signal: 2 * signal),
        lambda raw: raw.crop(13.3, 30).set_eeg_reference(["Cz"]).filter(8, None).resample(250),
    ],
)
def test_a_processed_copy_is_recognised(read_rows, tmp_path, process):
    with mne.use_log_level("error"):
        process(create_raw(EEG)).save(tmp_path / "copy_raw.fif")
    with pytest.raises(ValueError, match=r"processed differently.*two subjects"):
        read_rows("a.edf,1,x\ncopy_raw.fif,2,x")
    with pytest.raises(ValueError, match="listed twice"):
        read_rows("a.edf,1,x,,,1\ncopy_raw.fif,1,x,,,2")
    assert {label for _, label in read_rows("a.edf,1,x\ncopy_raw.fif,1,y", channels=["C3"])} == {"x", "y"}


def test_a_processed_copy_may_supply_the_part_that_the_original_does_not(read_rows, tmp_path):
    create_raw(EEG[:, 30 * SFREQ :]).resample(100, verbose="error").save(
        tmp_path / "b_raw.fif", verbose="error"
    )
    assert len(read_rows("a.edf,1,x,0,30\nb_raw.fif,1,x")) == 30
    with pytest.raises(ValueError, match="listed twice"):
        read_rows("a.edf,1,x,0,31\nb_raw.fif,1,x")


def test_common_tones_make_no_processed_copies():
    tones = np.outer([1, -1, 0], np.sin(2 * np.pi * 15.3 * TIMES) + np.sin(2 * np.pi * 20.7 * TIMES))
    signals = [gain * tones + create_signal(seed, 60) for seed, gain in enumerate([0, 50, 500] * 20)]
    assert not list(find_processed_copies([open_recording(create_raw(signal)) for signal in signals]))

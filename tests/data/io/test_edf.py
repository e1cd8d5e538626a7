import pickle
import tracemalloc
from datetime import datetime

import edfio
import mne
import numpy as np
import pytest

from input_files import read_samples
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.io.readers import open_recording
from stsenet.data.overview import describe_recording
from stsenet.data.simulate import write_edf

pytestmark = pytest.mark.filterwarnings("error")

EEG = np.random.default_rng(0).normal(0, 20, (3, 2560))


def create_edf_signal(data, label, sfreq=256, unit="uV", kind=edfio.EdfSignal):
    return kind(data, sfreq, label=label, physical_dimension=unit)


def write_signals(path, *signals, **options):
    (edfio.Bdf if path.suffix == ".bdf" else edfio.Edf)(signals, **options).write(path)
    return path


def patch_bytes(path, offset, text):
    raw = path.read_bytes()
    path.write_bytes(raw[:offset] + text + raw[offset + len(text) :])


@pytest.fixture
def plain_path(tmp_path):
    return write_signals(tmp_path / "a.edf", create_edf_signal(EEG[0], "C3"), create_edf_signal(EEG[1], "C4"))


@pytest.mark.parametrize("record_s", [0.5, 2])
@pytest.mark.parametrize(("suffix", "kind"), [(".edf", edfio.EdfSignal), (".bdf", edfio.BdfSignal)])
def test_agrees_with_mne(tmp_path, suffix, kind, record_s):
    path = write_signals(
        tmp_path / f"a{suffix}",
        create_edf_signal(EEG[0], "C3", kind=kind),
        create_edf_signal(EEG[1] / 1e3, "C4", unit="mV", kind=kind),
        create_edf_signal(EEG[2] / 1e6, "Cz", unit="V", kind=kind),
        data_record_duration=record_s,
        annotations=[edfio.EdfAnnotation(1.25, 3, "Anfall ü")],
    )
    recording = pickle.loads(pickle.dumps(open_recording(path)))
    expected = mne.io.read_raw(path, verbose="error").get_data(units="uV")
    assert (recording.sfreq, recording.duration, recording.dropped) == (256, 10, {})
    assert recording.annotations == ((1.25, 3, "Anfall ü"),)
    np.testing.assert_allclose(recording.read(["CZ", "C3"], 77, 1999), expected[[2, 0], 77:1999], atol=1e-9)
    np.testing.assert_allclose(read_samples(path), EEG, atol=0.01)


def test_start_is_exact_or_unknown(tmp_path, plain_path):
    start = datetime(2076, 11, 6, 13, 43, 4, 250_000)
    write_edf(tmp_path / "b.edf", EEG[:1], 256, ["Cz"], start=start, annotations=[(2, 1, "x")])
    recording = open_recording(tmp_path / "b.edf")
    assert (recording.start, recording.annotations, recording.segments) == (
        start,
        ((2, 1, "x"),),
        ((0, 0, 2560),),
    )
    assert open_recording(plain_path).start is None


def test_other_signals_leave_the_eeg_untouched(tmp_path, plain_path):
    path = write_signals(
        tmp_path / "b.edf",
        create_edf_signal(np.zeros(2560), "Dummy"),
        create_edf_signal(np.arange(5120.0), "ECG", 512, "mV"),
        create_edf_signal(EEG[0], "C3"),
        create_edf_signal(np.arange(10.0), "Body", 1, "degC"),
        create_edf_signal(np.zeros(2560), "-"),
        create_edf_signal(EEG[1], "C4"),
    )
    patch_bytes(path, 256 + 6 * 128, b"-32768  ")  # the first digital maximum, now equal to its minimum
    assert list(open_recording(path).dropped) == ["Dummy", "ECG", "Body", "-"]
    np.testing.assert_array_equal(read_samples(path), read_samples(plain_path))


def test_a_copy_is_used_once_and_a_different_signal_of_its_name_refused(tmp_path):
    copy = write_signals(
        tmp_path / "a.edf", create_edf_signal(EEG[0], "T8-P8"), create_edf_signal(EEG[0], "T8-P8")
    )
    assert read_samples(copy).shape == (1, 2560)
    raw = mne.io.read_raw(copy, verbose="error")
    assert open_recording(raw).channels == ("T8-P8",)

    clash = write_signals(
        tmp_path / "b.edf",
        create_edf_signal(EEG[0], "T7"),
        create_edf_signal(EEG[1], "T3"),
        create_edf_signal(EEG[2], "Cz"),
    )
    with pytest.raises(ValueError, match=r"b\.edf has two different signals under the name T7"):
        read_samples(clash)
    assert "two different signals" in describe_recording(open_recording(clash))["problems"][0]
    np.testing.assert_allclose(open_recording(clash).read(["CZ"], 0, 2560), EEG[2:], atol=0.01)


def open_discontinuous(tmp_path, stamps):
    path = write_signals(
        tmp_path / "d.edf", create_edf_signal(np.resize(EEG[0], 256 * 6), "Cz"), annotations=[]
    )
    raw = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    for record in reversed(range(6)):
        raw = raw.replace(b"+%d\x14\x14" % record, b"+%d\x14\x14" % stamps[record], 1)
    path.write_bytes(raw)
    return open_recording(path)


def test_gaps_give_true_onsets_and_cut_windows(tmp_path):
    recording = open_discontinuous(tmp_path, [0, 1, 2, 7, 8, 9])
    assert (recording.segments, recording.duration) == (((0, 0, 768), (7, 768, 1536)), 10)
    assert describe_recording(recording)["gaps"] == [{"onset_s": 3, "duration_s": 4}]
    windowing = choose_windowing([recording], window_s=2)
    onsets, windows = map(np.concatenate, zip(*windowing.read(recording), strict=True))
    assert list(onsets) == list(windowing.compute_onsets(recording)) == [0, 7]
    np.testing.assert_allclose(windows[1, 0], EEG[0, 768:1280] - EEG[0, 768:1280].mean(), atol=0.01)
    assert list(windowing.compute_onsets(recording, (1, 10))) == [1, 7]


def test_gaps_that_run_backwards_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"d\.edf.*backwards"):
        open_discontinuous(tmp_path, [0, 1, 2, 9, 8, 7])


@pytest.mark.parametrize(
    ("count", "extra"), [(b"10", 100), (b"10", 1024), (b"-1", 0), (b"-1", 7), (b"1 ", 0)]
)
def test_padding_and_stale_record_counts(plain_path, count, extra):
    expected = read_samples(plain_path)
    patch_bytes(plain_path, 236, count)
    plain_path.write_bytes(plain_path.read_bytes() + bytes(extra))
    np.testing.assert_array_equal(read_samples(plain_path), expected)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda raw: raw[:-1], "truncated.*9 of 10"),
        (lambda raw: raw[:300], "truncated"),
        (lambda raw: b"", "not an EDF"),
        (lambda raw: b"<html>" * 100, "not an EDF"),
        (lambda raw: raw[:244] + b"0       " + raw[252:], "damaged header"),
        (lambda raw: raw.replace(b"-32768", b"oops  ", 1), "damaged header"),
        (
            lambda raw: edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "W")]).to_bytes(),
            "only annotations",
        ),
    ],
)
def test_bad_files_are_named_with_the_cause(plain_path, damage, cause):
    plain_path.write_bytes(damage(plain_path.read_bytes()))
    with pytest.raises(ValueError, match=rf"a\.edf .*{cause}"):
        open_recording(plain_path)


def test_bdf_is_not_loaded_whole(tmp_path):
    signals = [
        create_edf_signal(np.resize(EEG[0], 256 * 600), f"E{i}", kind=edfio.BdfSignal) for i in range(8)
    ]
    path = write_signals(tmp_path / "a.bdf", *signals, annotations=[])
    tracemalloc.start()
    open_recording(path).read(["E3"], 100_000, 101_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


def test_decimal_commas_in_the_header(tmp_path):
    path = write_signals(tmp_path / "a.edf", create_edf_signal(EEG[0], "C3"), data_record_duration=0.5)
    expected, data = read_samples(path), path.read_bytes()
    path.write_bytes(data[:236] + data[236:512].replace(b".", b",") + data[512:])
    assert b"0,5" in path.read_bytes()[:256]
    np.testing.assert_array_equal(read_samples(path), expected)


def test_a_year_after_2084(tmp_path):
    write_edf(tmp_path / "a.edf", EEG[:1], 256, ["Cz"], start=datetime(2020, 2, 28, 9))
    patch_bytes(tmp_path / "a.edf", 98, b"29-FEB-2152")
    patch_bytes(tmp_path / "a.edf", 168, b"29.02.yy")
    assert open_recording(tmp_path / "a.edf").start == datetime(2152, 2, 29, 9)
    patch_bytes(tmp_path / "a.edf", 98, b"X X X X    ")
    assert open_recording(tmp_path / "a.edf").start is None


def test_texts_in_another_encoding_stay_distinct(tmp_path):
    path = tmp_path / "a.edf"
    write_edf(
        path, EEG[:1], 256, ["Cz"], start=datetime(2020, 1, 1), annotations=[(0, 4, "AAAA"), (4, 4, "BBBB")]
    )
    data = path.read_bytes().replace(b"AAAA\x14", "睁眼\x14".encode("gbk"))
    path.write_bytes(data.replace(b"BBBB\x14", "闭眼\x14".encode("gbk")))
    assert len({annotation.text for annotation in open_recording(path).annotations}) == 2


def test_a_blank_unit_is_microvolts_unless_the_amplitude_contradicts_it(tmp_path, plain_path):
    path = write_signals(tmp_path / "b.edf", create_edf_signal(EEG[0], "C3", unit=""))
    np.testing.assert_allclose(read_samples(path), EEG[:1], atol=0.01)
    path = write_signals(tmp_path / "c.edf", create_edf_signal(EEG[0] / 1e3, "C3", unit=""))
    with pytest.raises(ValueError, match=r"c\.edf states no unit.*data\.unit"):
        open_recording(path)
    np.testing.assert_allclose(read_samples(path, unit="mV"), EEG[:1], atol=0.05)
    np.testing.assert_array_equal(read_samples(plain_path, unit="mV"), read_samples(plain_path))

import tracemalloc
from datetime import datetime

import numpy as np
import pytest
from scipy.signal import resample_poly

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.io.readers import open_recording
from stsenet.data.simulate import write_edf
from stsenet.data.windows.stream import WindowStream
from stsenet.data.windows.windowing import Windowing

EEG = np.random.default_rng(0).normal(0, 20, (2, 3000))
RATES = [(128, 128), (200, 256), (173.61, 128), (487.5, 512), (500, 128), (256.001, 256)]


@pytest.fixture
def open_array(tmp_path):
    def save_and_open(data, sfreq):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, data)
        return open_recording(path, sfreq=sfreq)

    return save_and_open


def join_blocks(blocks):
    return tuple(map(np.concatenate, zip(*blocks, strict=True)))


def subtract_means(windows):
    return windows - windows.mean(axis=-1, keepdims=True)


def test_windows_are_the_samples_less_their_means(open_array):
    recording = open_array(EEG, 250)
    windowing = choose_windowing([recording], window_s=2, step_s=0.25)  # 62.5 samples
    onsets, windows = join_blocks(windowing.read(recording, [(1, 5)]))
    assert (windows.dtype, windows.shape) == (np.float32, (9, 2, 500))
    np.testing.assert_allclose(onsets, np.arange(1, 3.1, 0.25), atol=0.51 / 250)
    for onset, window in zip(onsets, windows, strict=True):
        np.testing.assert_allclose(window, subtract_means(EEG[:, round(onset * 250) :][:, :500]), atol=1e-5)


@pytest.mark.parametrize(("sfreq", "up", "down"), [(200, 16, 25), (100, 32, 25), (173.61, 12800, 17361)])
def test_resampling_agrees_with_scipy(open_array, sfreq, up, down):
    _, windows = join_blocks(Windowing(("CH1", "CH2"), 128, 1, 1).read(open_array(EEG, sfreq)))
    expected = resample_poly(EEG, up, down, axis=1, padtype="edge")[:, : 128 * len(windows)]
    np.testing.assert_allclose(
        windows, subtract_means(np.stack(np.split(expected, len(windows), axis=1))), atol=0.1
    )


@pytest.mark.parametrize(("sfreq", "target"), RATES[1:])
def test_an_hour_neither_drifts_nor_aliases(open_array, sfreq, target):
    t = np.arange(round(3600 * sfreq)) / sfreq
    above_nyquist = np.sin(2 * np.pi * 0.49 * sfreq * t) if sfreq > 1.3 * target else 0
    recording = open_array(20 * (np.sin(2 * np.pi * 10.3 * t) + above_nyquist), sfreq)
    windowing = Windowing(("CH1",), target, 2, 599)
    onsets, windows = join_blocks(windowing.read(recording))
    np.testing.assert_array_equal(onsets, windowing.compute_onsets(recording))
    np.testing.assert_allclose(onsets, np.arange(7) * 599, atol=0.51 / target)
    expected = 20 * np.sin(2 * np.pi * 10.3 * (onsets[:, None] + np.arange(2 * target) / target))
    np.testing.assert_allclose(windows[1:, 0], subtract_means(expected[1:]), atol=0.1)


@pytest.mark.parametrize(("sfreq", "target"), RATES)
def test_a_dc_offset_changes_nothing(open_array, sfreq, target):
    windowing = Windowing(("CH1", "CH2"), target, 1, 1)
    plain, offset = (join_blocks(windowing.read(open_array(data, sfreq)))[1] for data in (EEG, EEG + 250_000))
    np.testing.assert_allclose(offset, plain, atol=1e-4)


@pytest.mark.parametrize("step_s", [0.3, 1, 2.5])
@pytest.mark.parametrize(("sfreq", "target"), RATES)
def test_chunks_of_any_size_give_the_same_windows(open_array, sfreq, target, step_s):
    windowing = Windowing(("CH1", "CH2"), target, 1, step_s)
    recording = open_array(EEG, sfreq)
    onsets, windows = join_blocks(windowing.read(recording))
    np.testing.assert_array_equal(onsets, windowing.compute_onsets(recording))
    stream = WindowStream(windowing, sfreq)
    for size in (1, 37, 3000):
        blocks = [stream.push(EEG[:, start : start + size]) for start in range(0, 3000, size)]
        streamed = join_blocks([*blocks, stream.flush()])
        np.testing.assert_array_equal(streamed[0], onsets)
        np.testing.assert_array_equal(streamed[1], windows)


@pytest.mark.parametrize("window_s", [2, 0.3])
@pytest.mark.parametrize(("sfreq", "target"), [*RATES, (100, 1024), (2000, 64)])
def test_a_span_of_one_window_gives_one(open_array, sfreq, target, window_s):
    recording, windowing = (
        open_array(np.tile(EEG, 2), sfreq),
        Windowing(("CH1",), target, window_s, 1 / target),
    )
    spans = [(start, start + window_s) for start in np.linspace(0, recording.duration - window_s, 25)]
    for start, end in spans:
        np.testing.assert_allclose(windowing.compute_onsets(recording, (start, end)), [start], atol=1 / sfreq)
        assert len(windowing.compute_onsets(recording, (start, end - 0.1))) == 0
    assert join_blocks(windowing.read(recording, spans))[1].shape == (25, 1, windowing.n_times)


def test_a_span_equals_the_same_samples_as_an_epoch(open_array):
    windowing = Windowing(("CH1", "CH2"), 128, 2, 2)
    [(_, span)] = windowing.read(open_array(EEG, 160), [(3, 5)])
    [(_, epoch)] = windowing.read(open_array(EEG[:, 480:800], 160), [None])
    np.testing.assert_array_equal(span, epoch)


def test_memory_does_not_grow(open_array):
    def measure_peak(n_times):
        recording = open_array(np.resize(EEG.astype(np.float32), (8, n_times)), 256)
        tracemalloc.start()
        for _ in choose_windowing([recording], window_s=4).read(recording):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert measure_peak(2_000_000) < 1.1 * measure_peak(300_000)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_samples_that_are_not_finite_are_located(open_array, value):
    data = EEG.copy()
    data[1, 1344] = value
    recording = open_array(data, 128)
    windowing = choose_windowing([recording], window_s=1)
    with pytest.raises(ValueError, match=rf"0\.npy: channel CH2 is {value} at 10\.500 s"):
        list(windowing.read(recording))
    assert len(join_blocks(windowing.read(recording, [(0, 10)]))[0]) == 10


def test_channels_are_matched_by_name(tmp_path):
    def create_edf(name, data, channels, sfreq=250):
        write_edf(tmp_path / name, data, sfreq, channels, start=datetime(2020, 1, 1))
        return open_recording(tmp_path / name)

    a = create_edf("a.edf", EEG, ["T7", "Fp2."])
    b = create_edf("b.edf", EEG[[1, 0, 0]], ["EEG FP2-REF", "Oz", "T3"])
    windowing = choose_windowing([a, b], window_s=2)
    assert windowing == choose_windowing([b, a], window_s=2) == Windowing(("FP2", "T7"), 250, 2, 2)
    np.testing.assert_array_equal(join_blocks(windowing.read(a))[1], join_blocks(windowing.read(b))[1])
    assert choose_windowing([a, create_edf("c.edf", EEG, ["T7", "Cz"], 150)], window_s=2).sfreq == 128

"""Steps on recordings, spans and streams."""

import json
from dataclasses import replace

import numpy as np
import pytest

import stsenet
from stsenet.data.io.readers import open_recording
from stsenet.data.windows import span_reader
from stsenet.data.windows.stream import WindowStream
from stsenet.data.windows.windowing import Windowing
from stsenet.interfaces.transform import Transform
from stsenet.model.preprocess import add_variant_steps
from stsenet.registry.variants import resolve_steps, resolve_variant

EEG = np.random.default_rng(0).normal(0, 20, (3, 6400)) + np.array([[0], [4000], [-900]])
STEPS = [{"use": "notch", "hz": 60}, "average-reference", {"use": "bandpass", "low_hz": 8, "high_hz": 30}]


@pytest.fixture
def open_array(tmp_path):
    def save_and_open(samples, sfreq):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, samples)
        return open_recording(path, sfreq=sfreq, unit="uV")

    return save_and_open


def create_windowing(steps=STEPS, *, sfreq=128, step_s=2, causal=False):
    return Windowing(("CH1", "CH2", "CH3"), sfreq, 2, step_s).add_steps(resolve_steps(steps), causal=causal)


def join_blocks(blocks):
    return tuple(map(np.concatenate, zip(*blocks, strict=True)))


def create_tone(hz, sfreq):
    return 100 * np.sin(2 * np.pi * hz * np.arange(20 * sfreq) / sfreq + np.arange(3)[:, None])


def test_a_windowing_is_hashable_and_round_trips():
    windowing = create_windowing([*STEPS, {"use": "bipolar", "pairs": [["CH1", "CH3"]]}], causal=True)
    assert json.loads(json.dumps(windowing.to_dict())) == windowing.to_dict()
    assert len({windowing, Windowing(**windowing.to_dict()), create_windowing()}) == 2
    assert windowing.output_channels == ("CH1-CH3",)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("sfreq", "step_s"), [(128, 2), (160, 0.7), (100, 9)])
def test_blocks_and_streams_agree(open_array, monkeypatch, sfreq, step_s, causal):
    windowing, recording = create_windowing(step_s=step_s, causal=causal), open_array(EEG, sfreq)
    onsets, expected = join_blocks(windowing.read(recording))
    np.testing.assert_array_equal(onsets, replace(windowing, preprocess=()).compute_onsets(recording))

    monkeypatch.setattr(span_reader, "BLOCK_VALUES", 900)
    monkeypatch.setattr(span_reader, "CONTEXT_FACTOR", 0)
    np.testing.assert_allclose(join_blocks(windowing.read(recording))[1], expected, atol=1e-4)

    stream, cuts = WindowStream(windowing, sfreq), np.random.default_rng(1).integers(0, EEG.shape[1], 90)
    chunks = np.split(EEG, np.sort([0, 1, 2, *cuts]), axis=1)
    streamed_onsets, streamed = join_blocks([*map(stream.push, chunks), stream.flush()])
    np.testing.assert_array_equal(streamed_onsets, onsets)
    np.testing.assert_allclose(streamed, expected, atol=1e-4)


@pytest.mark.parametrize("sfreq", [128, 160])
@pytest.mark.parametrize("causal", [False, True])
def test_streams_agree_with_short_files(open_array, sfreq, causal):
    """The lengths surround the one up to which a segment is filtered as an epoch."""
    steps = [{"use": "bandstop", "low_hz": 8, "high_hz": 13}]
    windowing = replace(create_windowing(steps, step_s=0.125, causal=causal), window_s=0.125)
    limit = sfreq // 8 + windowing.create_pipeline(sfreq).future_samples
    for sample_count in (sfreq, 2 * sfreq, *range(max(limit - 3, sfreq // 8), limit + 3)):
        samples, stream = EEG[:, :sample_count], WindowStream(windowing, sfreq)
        _, expected = join_blocks(windowing.read(open_array(samples, sfreq)))
        chunks = np.split(samples, sample_count, axis=1)
        _, streamed = join_blocks([*map(stream.push, chunks), stream.flush()])
        np.testing.assert_allclose(streamed, expected, atol=1e-4)


@pytest.mark.parametrize("sfreq", [128, 500])
def test_short_epochs_are_refused_but_a_longer_fragment_is_not(open_array, sfreq):
    windowing = replace(create_windowing([{"use": "bandstop", "low_hz": 8, "high_hz": 13}]), window_s=1)
    for sample_count in (sfreq, sfreq + 1):
        with pytest.raises(ValueError, match=r"bandstop: an epoch of 1\S* s is too short"):
            list(windowing.read(open_array(np.stack([EEG[:, :sample_count]] * 2), sfreq)))
    fragment = create_tone(6, sfreq)[:, : round(1.2 * sfreq)]
    [(_, windows)] = windowing.read(open_array(fragment, sfreq))
    assert windows.std() > 0.85 * fragment.std()


@pytest.mark.parametrize("causal", [False, True])
def test_event_windows_equal_those_of_the_whole_recording(open_array, causal):
    windowing, recording = create_windowing(step_s=0.25, causal=causal), open_array(EEG, 160)
    onsets, expected = join_blocks(windowing.read(recording))
    indices = [0, 1, 150, 3, 80, 80, len(onsets) - 1, 70]
    blocks = windowing.read(recording, [(onset, onset + 2) for onset in onsets[indices]])
    np.testing.assert_allclose(join_blocks(blocks)[1], expected[indices], atol=1e-4)


def test_nearby_events_are_read_and_filtered_once(open_array):
    class Counter(Transform):
        def apply(self, samples):
            sample_counts.append(samples.shape[1])
            return samples

    stsenet.register(Counter, "counter")
    spans, sample_counts = [(onset, onset + 2) for onset in np.linspace(0, 48, 300)], []
    blocks = create_windowing(["counter", *STEPS]).read(open_array(EEG, 128), spans)
    assert len(join_blocks(blocks)[1]) == 300
    assert sample_counts == [EEG.shape[1]]


@pytest.mark.parametrize("causal", [False, True])
def test_no_filter_crosses_a_gap(open_array, causal):
    windowing, segments = create_windowing(causal=causal), np.stack(np.split(EEG, 2, axis=1))
    expected = [join_blocks(windowing.read(open_array(segment, 128)))[1] for segment in segments]
    np.testing.assert_array_equal(
        join_blocks(windowing.read(open_array(segments, 128)))[1], np.vstack(expected)
    )


@pytest.mark.parametrize("window_count", [1, 2, 10])
def test_causal_windows_do_not_depend_on_later_samples(open_array, window_count):
    changed = EEG.copy()
    changed[:, 256 * window_count :] *= -3
    windowing = create_windowing(causal=True)
    expected, actual = (
        join_blocks(windowing.read(open_array(samples, 128)))[1] for samples in (EEG, changed)
    )
    np.testing.assert_allclose(actual[:window_count], expected[:window_count], atol=1e-4)
    assert len(WindowStream(windowing, 128).push(EEG[:, : 256 * window_count])[0]) == window_count


@pytest.mark.parametrize("causal", [False, True])
def test_reach_bounds_the_windows_that_a_sample_changes(open_array, causal):
    changed = EEG.copy()
    changed[0, 3200] += 1e4
    windowing = create_windowing(step_s=0.125, causal=causal)
    (onsets, expected), (_, actual) = (
        join_blocks(windowing.read(open_array(x, 128))) for x in (EEG, changed)
    )
    changed_onsets = onsets[np.abs(actual - expected).max(axis=(1, 2)) > 1e-5]
    context_s = windowing.reach_s * (1 if causal else 2)
    assert 2 + context_s / 2 < np.ptp(changed_onsets) <= 2 + context_s
    assert create_windowing([]).reach_s == 0


@pytest.mark.parametrize(("hz", "sfreq", "model_sfreq"), [(60, 160, 128), (70, 160, 128), (50, 500, 64)])
def test_a_notch_acts_before_resampling_can_alias_the_hum(open_array, hz, sfreq, model_sfreq):
    recording = open_array(create_tone(hz, sfreq), sfreq)
    _, windows = join_blocks(
        create_windowing([{"use": "notch", "hz": hz}], sfreq=model_sfreq).read(recording)
    )
    assert np.abs(windows).max() < 0.1


@pytest.mark.parametrize("use", ["fir", "sinc", "stft"])
def test_named_bands_remove_everything_else(open_array, use):
    variant = resolve_variant({"spectral": {"use": use, "bands": {"gamma": [32, 45], "alpha": [8, 13]}}})
    windowing = add_variant_steps(create_windowing([]), variant, causal=False)
    amplitudes = {
        hz: np.abs(join_blocks(windowing.read(open_array(create_tone(hz, 160), 160)))[1]).max()
        for hz in (3, 7, 10, 14, 20, 31, 40, 46, 70)
    }
    assert [hz for hz, amplitude in amplitudes.items() if amplitude > 0.1] == [10, 40]


@pytest.mark.parametrize("name", ["paper", "fir", "sinc", "stft"])
def test_a_variant_without_named_bands_adds_no_step(name):
    assert not add_variant_steps(create_windowing([]), resolve_variant(name), causal=False).preprocess


def test_faulty_steps_are_named(open_array):
    class LookAhead(Transform):
        def __init__(self, spec):
            super().__init__(spec)
            self.future_samples = 5

        def apply(self, samples):
            return samples

    stsenet.register(LookAhead, "look-ahead")
    with pytest.raises(ValueError, match="look-ahead reads 5 later samples"):
        create_windowing(["look-ahead"], causal=True)
    with pytest.raises(ValueError, match="look-ahead returned the shape"):
        list(create_windowing(["look-ahead"]).read(open_array(EEG, 128)))

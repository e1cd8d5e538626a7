"""The built-in filters against their specification, SciPy and MNE."""

import re

import mne
import numpy as np
import pytest
from scipy import signal

from stsenet.data.windows.preprocessing import Pipeline
from stsenet.interfaces.transform import SignalSpec
from stsenet.registry.variants import resolve_steps

INF = np.inf
# A step, its stopbands and its passbands.
CASES = [
    ({"use": "notch", "hz": 50}, [(49.75, 50.25)], [(0, 48.75), (51.25, INF)]),
    ({"use": "notch", "hz": [60, 20, 20.4]}, [(19.75, 20.65), (59.75, 60.25)], [(0, 18.75), (21.65, 58.75)]),
    ({"use": "bandstop", "low_hz": 8, "high_hz": 13}, [(8, 13)], [(0, 7), (14, INF)]),
    ({"use": "bandstop", "low_hz": 0.5, "high_hz": 4}, [(0.5, 4)], [(5, INF)]),
    ({"use": "bandpass", "low_hz": 8, "high_hz": 30}, [(0, 6), (37.5, INF)], [(8, 30)]),
    ({"use": "bandpass", "low_hz": 1}, [(0, 0)], [(1, INF)]),
    ({"use": "bandpass", "high_hz": 20, "transition_hz": 2}, [(22, INF)], [(0, 20)]),
    ({"use": "keep-bands", "bands": [[32, 45]]}, [(0, 31), (46, INF)], [(32, 45)]),
    (
        {"use": "keep-bands", "bands": [[32, 45], [4, 13], [0.5, 4]]},
        [(14, 31), (46, INF)],
        [(0.5, 13), (32, 45)],
    ),
]


def create_pipeline(step, channel_count, sfreq, causal=False, window_samples=1):
    spec = SignalSpec(tuple(map(str, range(channel_count))), sfreq, causal)
    return Pipeline(resolve_steps([step]), spec, window_samples)


def filter_segment(step, samples, sfreq, causal=False):
    pipeline = create_pipeline(step, len(samples), sfreq, causal, samples.shape[1])
    return pipeline.apply(samples, at_start=True, at_end=True)


def measure_taps(pipeline):
    context = pipeline.past_samples + pipeline.future_samples
    impulse = signal.unit_impulse((1, 2 * context + 1), (0, context))
    return pipeline.apply(impulse, at_start=False, at_end=False)[0]


def sample_bands(bands, sfreq, count):
    return np.concatenate([np.linspace(low, min(high, sfreq / 2), count) for low, high in bands])


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("sfreq", [128, 173.61, 1000])
@pytest.mark.parametrize(("step", "stopbands", "passbands"), CASES)
def test_frequency_response(step, stopbands, passbands, sfreq, causal):
    pipeline = create_pipeline(step, 1, sfreq, causal)
    taps = measure_taps(pipeline)
    stop_gains, pass_gains = (
        np.abs(signal.freqz(taps, worN=sample_bands(bands, sfreq, 150), fs=sfreq)[1])
        for bands in (stopbands, passbands)
    )
    assert stop_gains.max() < 1e-3
    np.testing.assert_allclose(pass_gains, 1, atol=2e-3)
    if causal:
        assert pipeline.future_samples == 0
        assert np.square(taps[: len(taps) // 4]).sum() > 0.95 * np.square(taps).sum()
    else:
        np.testing.assert_allclose(taps, taps[::-1], atol=1e-12)


@pytest.mark.parametrize(
    ("sfreq", "duration_s", "causal"), [(128, 8, False), (500, 6, False), (128, 2, True)]
)
@pytest.mark.parametrize(("step", "stopbands", "passbands"), CASES)
def test_attenuation_holds_at_every_sample_of_a_segment(
    step, stopbands, passbands, sfreq, duration_s, causal
):
    phases = 2 * np.pi * np.outer(sample_bands(stopbands, sfreq, 12), np.arange(duration_s * sfreq) / sfreq)
    cosines, sines = (filter_segment(step, wave(phases), sfreq, causal) for wave in (np.cos, np.sin))
    assert np.hypot(cosines, sines).max() < 1e-3


def measure_epoch_gains(step, hz, sfreq, duration_s):
    phases = 2 * np.pi * np.outer(hz, np.arange(round(duration_s * sfreq)) / sfreq)
    cosines, sines = (filter_segment(step, wave(phases), sfreq) for wave in (np.cos, np.sin))
    return np.sqrt((cosines**2 + sines**2).mean(1))


@pytest.mark.parametrize("sfreq", [128, 500])
@pytest.mark.parametrize(
    ("step", "stopbands", "passbands", "min_duration_s"),
    [
        ({"use": "bandstop", "low_hz": 8, "high_hz": 13}, [(8, 13)], [(1, 7), (14, 60)], 2),
        (
            {"use": "bandstop", "low_hz": 8, "high_hz": 13, "transition_hz": 2},
            [(8, 13)],
            [(1, 6), (15, 60)],
            1,
        ),
        ({"use": "notch", "hz": 50}, [(49.75, 50.25)], [(1, 48.75), (51.25, 60)], 1),
        ({"use": "bandpass", "low_hz": 8, "high_hz": 30}, [(0, 6), (37.5, INF)], [(8, 30)], 1),
        ({"use": "bandpass", "low_hz": 1, "high_hz": 40}, [(50, INF)], [(2, 40)], 0.5),
        ({"use": "bandpass", "low_hz": 4}, [(0, 2)], [(4, 60)], 1),
        ({"use": "bandpass", "high_hz": 20}, [(25, INF)], [(0, 20)], 0.5),
        ({"use": "keep-bands", "bands": [[8, 13]]}, [(0, 7), (14, INF)], [(8, 13)], 2),
    ],
)
def test_an_epoch_loses_only_the_stopbands_or_is_refused(step, stopbands, passbands, min_duration_s, sfreq):
    stop_hz, pass_hz = (sample_bands(bands, sfreq, 12) for bands in (stopbands, passbands))
    for duration_s in (0.5, 1, 2, 4):
        if duration_s < min_duration_s:
            with pytest.raises(ValueError, match=f"{step['use']}: an epoch of {duration_s} s is too short"):
                measure_epoch_gains(step, pass_hz, sfreq, duration_s)
        else:
            max_gain = 1e-3 if duration_s == 4 else 0.05
            assert measure_epoch_gains(step, stop_hz, sfreq, duration_s).max() < max_gain
            pass_gains = measure_epoch_gains(step, pass_hz, sfreq, duration_s)
            assert 0.75 <= pass_gains.min() <= pass_gains.max() < 1.05


@pytest.mark.parametrize("duration_s", [0.25, 0.5])
@pytest.mark.parametrize(
    "step",
    [
        {"use": "bandstop", "low_hz": 14, "high_hz": 30},
        {"use": "notch", "hz": 50},
        {"use": "bandpass", "low_hz": 8, "high_hz": 30},
        {"use": "keep-bands", "bands": [[8, 13]]},
    ],
)
def test_the_advice_of_a_refusal_works(step, duration_s):
    with pytest.raises(ValueError, match="epoch") as refusal:
        filter_segment(step, np.ones((1, round(duration_s * 128))), 128)
    advice = re.search(r"epochs of (\S+) s .* transition_hz: (\S+)", str(refusal.value))
    for options, length_s in (({}, float(advice[1])), ({"transition_hz": float(advice[2])}, duration_s)):
        epoch = np.ones((1, round(length_s * 128)))
        assert filter_segment(step | options, epoch, 128).shape == epoch.shape


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("step", [case[0] for case in CASES])
def test_an_electrode_offset_leaves_no_transient_and_edges_do_not_amplify(step, causal):
    noise = np.random.default_rng(0).normal(0, 20, (64, 512))
    plain, shifted = (filter_segment(step, noise + offset, 128, causal) for offset in (0, 250_000))
    assert np.ptp(shifted - plain, axis=1).max() < 1e-3
    assert plain.std(axis=0).max() < 1.5 * 20


def test_bandstop_equals_scipy_design():
    noise = np.random.default_rng(0).normal(0, 20, (2, 4000))
    length, beta = signal.kaiserord(80, 1 / 80)
    taps = signal.firwin(length | 1, [7.5, 13.5], window=("kaiser", beta), fs=160, scale=False)
    expected = [np.convolve(row, taps, "valid") for row in noise]
    actual = filter_segment({"use": "bandstop", "low_hz": 8, "high_hz": 13}, noise, 160)
    np.testing.assert_allclose(actual[:, len(taps) // 2 : -(len(taps) // 2)], expected, atol=1e-9)


@pytest.mark.parametrize(("low_hz", "high_hz"), [(8, 30), (1, 40), (None, 30), (0.5, None)])
def test_bandpass_agrees_with_mne(low_hz, high_hz):
    noise = np.random.default_rng(0).normal(0, 20, (2, 160 * 60))
    actual = filter_segment({"use": "bandpass", "low_hz": low_hz, "high_hz": high_hz}, noise, 160)
    expected = mne.filter.filter_data(noise, 160, low_hz, high_hz, verbose="error")
    assert (actual - expected)[:, 960:-960].std() < 0.03 * expected.std()


def test_notch_agrees_with_mne():
    hum = 200 * np.sin(2 * np.pi * 60 * np.arange(160 * 60) / 160)
    samples = np.random.default_rng(0).normal(0, 20, (2, len(hum))) + hum
    actual = filter_segment({"use": "notch", "hz": 60}, samples, 160)
    expected = mne.filter.notch_filter(samples, 160, 60, notch_widths=0.5, trans_bandwidth=2, verbose="error")
    assert (actual - expected)[:, 960:-960].std() < 0.03 * expected.std()


@pytest.mark.parametrize(("sfreq", "high_hz"), [(100, 45), (128, 60), (250, 120)])
def test_lowpass_near_the_nyquist_frequency_agrees_with_mne(sfreq, high_hz):
    noise = np.random.default_rng(0).normal(0, 20, (2, sfreq * 60))
    actual = filter_segment({"use": "bandpass", "high_hz": high_hz}, noise, sfreq)
    expected = mne.filter.filter_data(noise, sfreq, None, high_hz, verbose="error")
    assert (actual - expected)[:, 960:-960].std() < 0.1 * (noise - expected)[:, 960:-960].std()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("step", "gains"),
    [
        ({"use": "bandpass", "high_hz": 45}, {45: 1, 47.5: 0.5, 50: 0}),
        ({"use": "bandpass", "low_hz": 1, "high_hz": 48, "transition_hz": 8}, {0: 0, 1: 1, 48: 1, 50: 0}),
        ({"use": "keep-bands", "bands": [[0.5, 49.5]]}, {0: 0, 0.5: 1, 49.5: 1, 50: 0}),
        ({"use": "bandstop", "low_hz": 1, "high_hz": 49.5}, {0: 1, 1: 0, 49.5: 0, 50: 1}),
        ({"use": "notch", "hz": 49.25}, {48: 1, 49.25: 0, 50: 1}),
    ],
)
def test_a_transition_is_narrowed_at_zero_and_at_the_nyquist_frequency(step, gains, causal):
    taps = measure_taps(create_pipeline(step, 1, 100, causal))
    actual = np.abs(signal.freqz(taps, worN=np.array(list(gains), float), fs=100)[1])
    np.testing.assert_allclose(actual, list(gains.values()), atol=2e-3)


@pytest.mark.parametrize(
    "step",
    [
        {"use": "notch", "hz": 60},
        {"use": "notch", "hz": 32.5},
        {"use": "bandpass", "high_hz": 70},
        {"use": "bandpass", "high_hz": 31.9999},
    ],
)
@pytest.mark.parametrize("causal", [False, True])
def test_a_stopband_above_the_nyquist_frequency_has_no_effect(step, causal):
    noise = np.random.default_rng(0).normal(0, 20, (2, 400))
    np.testing.assert_allclose(filter_segment(step, noise, 64, causal), noise, atol=1e-4)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"use": "bandpass"}, "needs low_hz"),
        ({"use": "bandpass", "low_hz": 30, "high_hz": 8}, "from 30 to 8 Hz"),
        ({"use": "bandpass", "low_hz": 80}, "every frequency up to 64 Hz"),
        ({"use": "bandpass", "low_hz": 1e-4}, "Raise"),
        ({"use": "bandpass", "low_hz": 1e-320}, "Raise"),
        ({"use": "bandstop", "low_hz": 0, "high_hz": 100}, "every frequency"),
        ({"use": "keep-bands", "bands": [[13, 8]]}, "from 13 to 8 Hz"),
        ({"use": "notch"}, "hz: a value is missing"),
    ],
)
def test_invalid_options(step, message):
    with pytest.raises(ValueError, match=message):
        create_pipeline(step, 1, 128)

"""Flat, saturated and dead channels, on the samples alone."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import detrend

from stsenet.data.signals.quality import choose_min_deviation, measure_deviations

SFREQ = 64


def find_longest_run(rows):
    return max(len(list(run)) for _, run in groupby(map(tuple, rows.T)))


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.integers(0, 2**32 - 1), st.integers(0, 40))
def test_the_deviations_equal_their_definition(seed, context):
    rng = np.random.default_rng(seed)
    samples, firsts = rng.normal(size=(3, 900)), np.arange(0, 600, 75)
    for rows in ([0], [1], [0, 1, 2]):
        start = rng.integers(850)
        samples[rows, start : start + rng.integers(1, 120)] = 7
    actual = measure_deviations(samples, SFREQ, firsts, 256, (context, 2 * context))
    for first, deviations in zip(firsts, actual, strict=True):
        reach = samples[:, max(0, first - context) : first + 256 + 2 * context]
        is_bad = [find_longest_run(row[None]) >= SFREQ or find_longest_run(reach) >= 16 for row in reach]
        expected = np.where(is_bad, 0, detrend(samples[:, first : first + 256]).std(1))
        np.testing.assert_allclose(deviations, expected)


@pytest.mark.parametrize("amplitude_uv", [500, 5000, 500_000])
def test_a_seizure_is_no_bad_signal_even_where_it_clips(amplitude_uv):
    seizure = amplitude_uv * np.sin(2 * np.pi * 3 * np.arange(1024) / SFREQ + np.zeros((4, 1)))
    samples = (seizure + np.random.default_rng(0).normal(0, 10, seizure.shape)).clip(-800, 800)
    assert measure_deviations(samples, SFREQ, np.arange(0, 1024, 256), 256).min() > 300


@pytest.mark.parametrize(("offset_uv", "limits_uv"), [(0, (-9000, 800)), (3500, (-800, 800))])
def test_a_seizure_that_clips_asymmetrically_is_no_bad_signal(offset_uv, limits_uv):
    seizure = offset_uv + 5000 * np.sin(2 * np.pi * 3 * np.arange(1024) / SFREQ)
    samples = (seizure + np.random.default_rng(0).normal(0, 10, (4, 1024))).clip(*limits_uv)
    assert measure_deviations(samples, SFREQ, np.arange(0, 1024, 256), 256).min() > 300


@pytest.mark.parametrize(
    ("replace_channel", "is_bad"),
    [
        pytest.param(lambda noise: (11 * noise + 510).clip(max=500), True, id="upper-limit"),
        pytest.param(lambda noise: (11 * noise - 510).clip(min=-500), True, id="lower-limit"),
        pytest.param(lambda noise: 0.3 * noise, True, id="amplifier-noise"),
        pytest.param(lambda noise: np.linspace(0, 60, len(noise)), True, id="drift"),
        pytest.param(lambda noise: noise.round(), False, id="next-to-reference"),
        pytest.param(
            lambda noise: 11 * noise + np.linspace(0, 1e5, len(noise)), False, id="signal-with-drift"
        ),
    ],
)
def test_a_bad_electrode_differs_from_a_small_or_drifting_one(replace_channel, is_bad):
    samples = np.random.default_rng(0).normal(0, 11, (4, 2048))
    samples[2] = replace_channel(samples[2] / 11)
    deviations = measure_deviations(samples, SFREQ, np.arange(0, 2048, 256), 256)
    assert (deviations <= choose_min_deviation(deviations)).tolist() == [[False, False, is_bad, False]] * 8

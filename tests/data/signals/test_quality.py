"""Flat, saturated and dead channels, on the samples alone."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stsenet.data.signals.quality import measure_deviations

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
        np.testing.assert_allclose(deviations, np.where(is_bad, 0, samples[:, first : first + 256].std(1)))


@pytest.mark.parametrize("amplitude_uv", [500, 5000, 500_000])
def test_a_seizure_is_no_bad_signal_even_where_it_clips(amplitude_uv):
    seizure = amplitude_uv * np.sin(2 * np.pi * 3 * np.arange(1024) / SFREQ + np.zeros((4, 1)))
    samples = (seizure + np.random.default_rng(0).normal(0, 10, seizure.shape)).clip(-800, 800)
    assert measure_deviations(samples, SFREQ, np.arange(0, 1024, 256), 256).min() > 300

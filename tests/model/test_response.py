"""The measured response of a decomposer rises towards its band, whatever the sign of its output."""

import numpy as np
import pytest
import torch
from scipy.signal import freqz

import stsenet
from stsenet.model.response import measure_tone_gains
from stsenet.stages import Spec, Spectral, paper_bands
from stsenet.testing import component_checks
from stsenet_plugins.spectral.stft import Stft


class Decibels(Stft):
    def forward(self, x):
        return [20 * magnitudes.log10() for magnitudes in super().forward(x)]


class ReversedDecibels(Decibels):
    def forward(self, x):
        return super().forward(x)[::-1]


def check_tones(component):
    [check] = (check for check in component_checks(component) if check.name == "tones")
    check()


def test_the_check_of_tones_ranks_logarithms():
    check_tones(Decibels)
    with pytest.raises(AssertionError, match="is strongest in"):
        check_tones(ReversedDecibels)


def test_a_logarithm_is_drawn_with_its_peak_in_its_band():
    stsenet.register(Decibels, "decibels")
    frontend = stsenet.FrontEnd({"spectral": "decibels"}, 2, 128)
    for band, line in zip(frontend.bands, stsenet.plot_bands(frontend).axes[0].lines, strict=True):
        hz, gains = line.get_data()
        assert band.low_hz <= hz[gains.argmax()] <= band.high_hz


def test_the_gain_of_a_filter_with_a_bias_equals_that_of_scipy():
    class BiasedDifference(Spectral):
        def forward(self, x):
            return [torch.diff(x) - 5 for _ in self.bands]

    hz = np.array([1.0, 10, 40])
    gains = measure_tone_gains(BiasedDifference(Spec(1, 1, 128, paper_bands(128))), hz)
    np.testing.assert_allclose(gains[0], np.abs(freqz([1, -1], worN=hz, fs=128)[1]), rtol=1e-4)

import numpy as np
import pytest
import torch
from scipy import signal

import stsenet
from helpers import create_tiny_variant
from stsenet.data.simulate import simulate_recordings
from stsenet.model.response import measure_tone_gains
from stsenet.stages import Spec, paper_bands
from stsenet_plugins.spectral.bandpass import Fir, Sinc
from stsenet_plugins.spectral.stft import Multitaper, Stft

SPEC = Spec(1, 2, 256, paper_bands(256))
BANDS = {"gamma": (30, 45), "beta": (14, 30), "alpha": (8, 14), "low": (1, 8)}


def test_fir_equals_scipy():
    stage, x = Fir(SPEC, bands={"alpha": (8, 13)}, boundary="zero"), torch.randn(1, 1, 2, 1000)
    [band], [length] = stage.bands, stage.lengths
    taps = signal.firwin(length, (8, 13), pass_zero=False, fs=256)
    expected = signal.convolve(x, taps[None, None, None], "same")[..., band.stride // 2 :: band.stride]
    np.testing.assert_allclose(stage(x)[0], expected[..., : 1000 // band.stride], atol=1e-5)


def test_sinc_starts_as_the_window_method():
    stage = Sinc(SPEC)
    for band, taps in zip(stage.bands, stage.compute_filters(), strict=True):
        edges = [hz for hz in (band.low_hz, band.high_hz) if hz]
        expected = signal.firwin(len(taps), edges, pass_zero=not band.low_hz, fs=256, scale=False)
        np.testing.assert_allclose(taps.detach(), expected, atol=1e-5)


def test_stft_measures_a_tones_amplitude():
    gains = measure_tone_gains(Stft(SPEC), [24.0])[:, 0]
    np.testing.assert_allclose(gains, [0, 1, 0, 0, 0], atol=0.01)


@pytest.mark.parametrize(
    ("sfreq", "window_s", "time_half_bandwidth", "taper_count"),
    [(256, 1, 2, 3), (100, 1, 1, 1), (200, 2, 3.75, 6)],
)
def test_multitaper_equals_its_definition(sfreq, window_s, time_half_bandwidth, taper_count):
    options = {"window_s": window_s, "time_half_bandwidth": time_half_bandwidth, "boundary": "zero"}
    stage = Multitaper(Spec(1, 2, sfreq, paper_bands(sfreq)), bands=BANDS, **options)
    x, length = torch.randn(1, 1, 2, 1000), window_s * sfreq
    margin = length - stage.hop
    padded = np.pad(x[0, 0].double(), ((0, 0), (margin // 2, margin - margin // 2)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, length, 1)[:, :: stage.hop, None]
    tapers = signal.windows.dpss(length, time_half_bandwidth, taper_count)
    density = 2 / sfreq * (abs(np.fft.rfft(frames * tapers)) ** 2).mean(2)
    for (low, high), actual in zip(BANDS.values(), stage(x), strict=True):
        power = np.trapezoid(density[..., low * window_s : high * window_s + 1], dx=1 / window_s)
        np.testing.assert_allclose(actual[0, 0], np.sqrt(power), rtol=1e-4)


def test_multitaper_refuses_a_band_narrower_than_its_smoothing():
    with pytest.raises(ValueError, match=r"resolve 6 Hz.*Raise window_s to 1\.5 "):
        Multitaper(SPEC, time_half_bandwidth=6)


@pytest.mark.parametrize("sfreq", [100, 200])
@pytest.mark.parametrize("use", ["fir", "sinc", "stft", "multitaper"])
def test_named_bands_are_separated_at_any_rate(use, sfreq):
    variant = {"spectral": {"use": use, "bands": BANDS}}
    network = stsenet.Network(variant, 3, sfreq)
    gains = measure_tone_gains(network.frontend.spectral, [np.mean(edges) for edges in BANDS.values()])
    np.testing.assert_allclose(gains, np.eye(len(BANDS)), atol=0.15)  # 2% of the power
    assert network(torch.randn(2, 3, 2 * sfreq)).isfinite().all()
    with pytest.raises(ValueError, match=f"{sfreq} Hz"):
        stsenet.FrontEnd({"spectral": use}, sfreq=sfreq)


@pytest.mark.parametrize("seed", range(20))
def test_no_band_is_folded_onto_itself(seed):
    low, high = np.sort(np.random.default_rng(seed).uniform(0, 11, 2) ** 2).round(1) + np.array([0, 0.5])
    fixed, moving = Fir(SPEC, bands={"b": (low, high)}), Sinc(SPEC, bands={"b": (low, high)}, octaves_up=0.5)
    moving.positions.data.normal_(0, 10)
    for band, edges in (
        (fixed.bands[0], (low, high)),
        (moving.bands[0], moving.compute_cutoffs()[0].tolist()),
    ):
        rate = 256 / band.stride
        steps = np.diff(np.abs((np.linspace(*edges, 500) + rate / 2) % rate - rate / 2))
        assert (steps > 0).all() or (steps < 0).all()


@pytest.mark.parametrize("n_bands", [1, 2, 9])
def test_any_number_of_bands_reaches_the_graph_head(n_bands):
    bands = {f"b{i}": [4 * i + 1, 4 * i + 5] for i in range(n_bands)}
    network = stsenet.Network({"spectral": {"use": "fir", "bands": bands}}, 3, 128)
    assert [band.name for band in network.frontend.bands] == list(bands)[::-1]
    assert network(torch.randn(2, 3, 256)).isfinite().all()


def test_a_band_above_nyquist_is_refused():
    with pytest.raises(ValueError, match="nothing above 32 Hz"):
        stsenet.FrontEnd({"spectral": {"use": "fir", "bands": {"gamma": [30, 45]}}}, sfreq=64)


def test_sinc_moves_toward_the_band_that_matters(tmp_path):
    table = simulate_recordings(tmp_path, n_chans=2, sfreq=64, band=(22, 24), strength=0.25)
    variant = create_tiny_variant(spectral={"use": "sinc", "bands": {"wide": [10, 28]}})
    study = {"data": {"path": table, "window_s": 2}, "variants": [variant], "train": {"epochs": 8}}
    low, high = stsenet.train(study).frontend.spectral.compute_cutoffs()[0].tolist()
    assert 12 < low < 23 < high

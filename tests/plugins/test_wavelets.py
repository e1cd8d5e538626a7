import numpy as np
import pytest
import pywt
import torch

import stsenet
from stsenet.stages import Spec, paper_bands
from stsenet_plugins.spectral.learnable import LearnableWavelet
from stsenet_plugins.spectral.wavelet import PyWavelets

NAMES = pywt.wavelist(kind="discrete")
ORTHOGONAL = [name for name in NAMES if name.startswith(("haar", "db", "sym", "coif"))]


def spec(sfreq=128):
    return Spec(2, 3, sfreq, paper_bands(sfreq))


def assert_bands(actual, expected):
    for actual_band, expected_band in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_band.detach(), expected_band, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize(("sfreq", "n_times"), [(128, 16), (128, 208), (512, 128), (16, 6)])
def test_all_106_wavelets_equal_pywavelets(sfreq, n_times):
    x, levels = torch.randn(2, 2, 3, n_times), int(np.log2(sfreq)) - 3
    assert len(NAMES) == 106
    for name in NAMES:
        expected = pywt.wavedec(x.double().numpy(), name, "periodization", levels)[:5][::-1]
        assert_bands(PyWavelets(spec(sfreq), wavelet=name)(x), expected)


@pytest.mark.parametrize("n_times", [5, 64, 65])
@pytest.mark.parametrize("boundary", ["wrap", "zero", "reflect", "symmetric"])
def test_boundaries_equal_numpy_padding(boundary, n_times):
    x, wavelet = torch.randn(1, 2, 3, n_times), pywt.Wavelet("db7")
    padded = np.pad(x, [(0, 0)] * 3 + [(6, 6)], "constant" if boundary == "zero" else boundary)
    expected = [
        np.apply_along_axis(np.convolve, 3, padded, taps, "valid")[..., ::2]
        for taps in (wavelet.dec_hi, wavelet.dec_lo)
    ]
    assert expected[0].shape[3] == n_times // 2
    assert_bands(PyWavelets(spec(16), wavelet="db7", boundary=boundary)(x), expected)


def test_taps_of_ones_own():
    taps = [list(row) for row in pywt.Wavelet("sym5").filter_bank[:2]]
    x = torch.randn(1, 9, 3, 256)
    custom, named = (
        stsenet.FrontEnd({"spectral": {"use": "pywavelets", "wavelet": w}}, 3).spectral
        for w in (taps, "sym5")
    )
    assert_bands(custom(x), named(x))


@pytest.mark.parametrize(
    ("name", "message"), [("morl", "continuous"), ("cmor1.5-1.0", "continuous"), ("sim5", "sym5")]
)
def test_a_wrong_name_says_why(name, message):
    with pytest.raises(ValueError, match=message):
        stsenet.FrontEnd({"spectral": {"use": "pywavelets", "wavelet": name}})


def test_the_learnable_wavelet_starts_at_any_named_one():
    x = torch.randn(1, 2, 3, 128)
    for name in NAMES:
        learnable = LearnableWavelet(spec(), wavelet=name, orthogonal=name in ORTHOGONAL)
        assert_bands(learnable(x), PyWavelets(spec(), wavelet=name)(x))
    with pytest.raises(ValueError, match="orthogonal: false"):
        LearnableWavelet(spec(), wavelet="bior2.2")


@pytest.mark.parametrize("options", [{}, {"per_level": True}, {"wavelet": "haar"}, {"wavelet": "sym8"}])
def test_hard_training_keeps_an_orthogonal_low_pass(options):
    stage = LearnableWavelet(spec(), **options)
    start = stage.compute_filters()[0].detach()
    optimizer = torch.optim.Adam(stage.parameters(), 0.3)
    x = torch.sin(torch.arange(128) * 2.0).expand(1, 2, 3, -1)  # a gamma tone, rewarded for leaving gamma
    noise, probe = torch.randn(4, 2, 3, 256), torch.randn(4, 2, 3, 128)
    for _ in range(200):
        optimizer.zero_grad()
        (-sum(band.square().mean() for band in stage(x)[1:])).backward()
        (stage(noise)[0] * probe).sum().backward()
        optimizer.step()
    assert (stage.compute_filters()[0] - start).abs().max() > 0.02
    energy = sum(band.double().square().sum() for band in stage(noise))
    assert energy.item() == pytest.approx(noise.double().square().sum().item(), rel=1e-5)
    for low, _ in stage.compute_filters():
        power = np.abs(np.fft.rfft(low.detach(), 256)) ** 2
        assert (power[0], power[-1]) == pytest.approx((2, 0), abs=1e-5)
        assert power[:64].sum() > power[65:].sum()

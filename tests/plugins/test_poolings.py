"""The poolings of `recommended` and `log-covariance`, against SciPy, pyRiemann and float64 definitions."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, signal, stats

import stsenet
from stsenet.model.fitting import fit_statistics
from stsenet.stages import Band, Spec, TrainingBatches
from stsenet_plugins.pooling.covariance import LogCovariance, LogEuclidean
from stsenet_plugins.pooling.matrices import MIN_LOADING, MIN_VARIANCE, compute_logarithm
from stsenet_plugins.pooling.scattering import Scattering, Shape
from stsenet_plugins.pooling.segments import Segments
from stsenet_plugins.pooling.spectrum import Spectrum

NAMES = ["log-covariance", "spectrum", "segments"]
BANDS_HZ = [(1, 45), (1, 3), (4, 7), (8, 12), (13, 29), (30, 45)]


def create_windows(window_count=6, channel_count=4, sample_count=256):
    """Correlated channels of coloured noise."""
    rng = np.random.default_rng(0)
    noise = signal.lfilter([1], [1, -0.7], rng.standard_normal((window_count, channel_count, sample_count)))
    return rng.standard_normal((channel_count, channel_count)) @ noise / 2


def pool_windows(factory, windows, sfreq=128, band=None, fit=False, **options):
    """Return the (windows, channels, features) of one band."""
    spec = Spec(1, windows.shape[1], sfreq, (band or Band("all", 0, sfreq / 2, 1),))
    pooling, bands = factory(spec, **options).double(), [torch.tensor(windows)[:, None]]
    if fit:
        pooling.fit_statistics(TrainingBatches(lambda: iter([(bands, torch.zeros(len(windows)))])))
    return pooling(bands)[0][..., 0].mT.numpy()


def estimate_cross_spectra(windows, sfreq, segment_length):
    """Return SciPy's (windows, channels, channels, frequencies), with unit power for white noise."""
    padded = np.pad(windows, [(0, 0), (0, 0), (segment_length // 4,) * 2], "reflect")
    _, density = signal.csd(padded[:, :, None], padded[:, None], sfreq, signal.windows.cosine(segment_length))
    return density.real * sfreq / 2


def load_diagonal(matrices, loading, offset=0.0):
    size = matrices.shape[-1]
    return matrices + (loading * np.einsum("...ii", matrices) / size + offset)[..., None, None] * np.eye(size)


@pytest.mark.filterwarnings("ignore:logm result may be inaccurate")
@pytest.mark.parametrize(("size", "rank"), [(1, 1), (2, 1), (19, 40), (19, 3), (128, 200), (128, 1)])
def test_logarithm_equals_scipy(size, rank):
    factor = np.random.default_rng(size).standard_normal((size, rank))
    covariance = 1e3 * factor @ factor.T
    expected = linalg.logm(load_diagonal(covariance, MIN_LOADING))
    np.testing.assert_allclose(compute_logarithm(torch.tensor(covariance)), expected, atol=5e-5)
    np.testing.assert_allclose(compute_logarithm(torch.tensor(covariance).float()), expected, atol=2e-3)


def test_logarithm_has_correct_gradients_at_repeated_eigenvalues():
    factor = torch.eye(3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: compute_logarithm(x @ x.mT), factor)


def test_log_covariance_equals_pyriemann_tangent_space():
    riemann = pytest.importorskip("pyriemann.tangentspace")
    windows = create_windows()
    actual = pool_windows(LogCovariance, windows, fit=True).reshape(6, 4, 6, 4)
    cross_spectra, upper = estimate_cross_spectra(windows, 128, 128), np.triu_indices(4)
    floor = 0.01 * np.einsum("niif->n", cross_spectra[..., 1:46])[:, None, None] / (4 * 45) * np.eye(4)
    for index, (first, last) in enumerate(BANDS_HZ):
        covariances = cross_spectra[..., first : last + 1].mean(-1) + (index > 0) * floor
        covariances = load_diagonal(covariances, 0.02, MIN_VARIANCE)
        space = riemann.TangentSpace(metric={"mean": "logeuclid", "map": "riemann"})
        vectors = actual[:, :, index][:, *upper] * np.where(upper[0] == upper[1], 1, np.sqrt(2))
        # The tolerance covers MIN_LOADING, which pyRiemann does not add.
        np.testing.assert_allclose(vectors, space.fit_transform(covariances), atol=0.03)
        assert vectors.std() > 0.06


@pytest.mark.parametrize(("sfreq", "resolution_hz"), [(128, 1), (256, 0.5), (64, 2)])
def test_spectrum_equals_welch(sfreq, resolution_hz):
    windows = create_windows(sample_count=4 * sfreq)
    actual = pool_windows(Spectrum, windows, sfreq, resolution_hz=resolution_hz, high_hz=30)
    power = np.einsum("niif->nif", estimate_cross_spectra(windows, sfreq, round(sfreq / resolution_hz)))
    expected = np.log(power[..., 1 : round(30 / resolution_hz) + 1] + MIN_VARIANCE)
    np.testing.assert_allclose(actual[..., 0], expected.mean(-1), atol=1e-4)
    np.testing.assert_allclose(actual[..., 1:] + actual[..., :1], expected, atol=1e-4)


def test_spectrum_finds_true_frequency_in_decimated_band():
    tone = np.sin(2 * np.pi * 20 * np.arange(0, 512, 4) / 128)[None, None]
    actual = pool_windows(Spectrum, tone, band=Band("beta", 16, 32, 4))
    assert 16 + actual[0, 0, 1:].argmax() == 20


@pytest.mark.parametrize("band", [Band("high", 50, 60, 1), Band("narrow", 10.2, 10.8, 1)])
@pytest.mark.parametrize("factory", [LogCovariance, Spectrum])
def test_band_outside_default_frequencies_contributes(factory, band):
    windows = create_windows()
    tone = 5 * np.sin(np.pi * (band.low_hz + band.high_hz) * np.arange(256) / 128)
    increase = pool_windows(factory, windows + tone, band=band) - pool_windows(factory, windows, band=band)
    assert increase[..., 0].mean() > 0.5


@pytest.mark.parametrize("sample_count", [256, 100, 7])
def test_segments_are_means_of_equal_parts(sample_count):
    windows = create_windows(sample_count=sample_count)
    means = windows.repeat(32, -1).reshape(6, 4, 32, sample_count).mean(-1)
    expected = np.arcsinh(means / np.sqrt((windows**2).mean(-1, keepdims=True) + MIN_VARIANCE))
    np.testing.assert_allclose(pool_windows(Segments, windows), expected, atol=1e-9)


@pytest.mark.parametrize("factory", [Spectrum, Segments])
def test_channel_whitening_is_inverse_root_of_loaded_mean_covariance(factory):
    windows = create_windows()
    mean = np.mean([c / c.diagonal().mean() for c in map(np.cov, windows)], 0)
    whitening = linalg.inv(linalg.sqrtm(load_diagonal(load_diagonal(mean, 0.3), MIN_LOADING)))
    expected = pool_windows(factory, whitening @ windows)
    np.testing.assert_allclose(pool_windows(factory, windows, fit=True), expected, atol=1e-3)
    assert np.array_equal(
        pool_windows(factory, windows, fit=True, whiten=False), pool_windows(factory, windows)
    )


@pytest.mark.parametrize("channel_count", [1, 4, 5])
def test_log_euclidean_holds_each_pair_of_the_unwhitened_logarithm(channel_count):
    windows = create_windows(channel_count=channel_count)
    full = pool_windows(LogCovariance, windows, whiten=False).reshape(6, channel_count, 6, channel_count)
    actual = pool_windows(LogEuclidean, windows).reshape(6, channel_count, 6, -1)
    for row, offset in np.ndindex(channel_count, channel_count // 2 + 1):
        np.testing.assert_allclose(actual[:, row, :, offset], full[:, row, :, (row + offset) % channel_count])


def test_log_euclidean_keeps_the_principal_components():
    sources = create_windows(20, 2)
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(7, 2)))[0]
    reduced = pool_windows(LogEuclidean, axes @ sources, fit=True, components=2)
    expected = pool_windows(LogEuclidean, sources)
    np.testing.assert_allclose(reduced[:, :2].sum(1), expected[..., ::2].sum(1), atol=1e-6)  # the traces


def convolve_with_wavelet(x, hz, bandwidth, sfreq):
    """The modulus of a circular convolution with a Gabor wavelet, at the full rate and in the time domain."""
    lags = np.arange(-8 * len(x), 8 * len(x))
    sigma_s = 1 / (2 * np.pi * bandwidth * hz)
    envelope = stats.norm.pdf(lags / sfreq, scale=sigma_s) / sfreq
    wavelet = (envelope * np.exp(2j * np.pi * hz * lags / sfreq)).reshape(-1, len(x)).sum(0)
    return abs(linalg.circulant(wavelet) @ (x - x.mean()))


@pytest.mark.parametrize("sfreq", [128, 200])
def test_scattering_equals_its_definition(sfreq):
    x = 10 * create_windows(1, 1, 8 * sfreq)
    joined, expected = x[0, 0] - (x[0, 0, -1] - x[0, 0, 0]) * np.linspace(0, 1, 8 * sfreq), []
    for octave_hz in (32, 16, 8, 4, 2, 1):
        for hz in (octave_hz, octave_hz / np.sqrt(2)):
            envelope = convolve_with_wavelet(joined, hz, 0.17, sfreq)
            rates = [rate for rate in (8, 4, 2, 1, 0.5, 0.25) if rate <= octave_hz / 4]
            second = [convolve_with_wavelet(envelope, rate, 0.35, sfreq).mean() for rate in rates]
            expected += [
                envelope.mean(),
                *np.array([np.sqrt(np.mean(envelope**2)), *second]) / envelope.mean(),
            ]
    errors = abs(pool_windows(Scattering, x, sfreq)[0, 0] - np.log(expected))
    assert errors.max() < 0.08  # the pooling decimates each envelope
    assert np.median(errors) < 0.005


def test_shape_equals_the_moments_of_scipy():
    windows = 100 * np.cumsum(stats.gamma.rvs(2, size=(2, 3, 512), random_state=0) - 2, axis=2)
    actual = pool_windows(Shape, windows).reshape(2, 3, 5, 2, 3)
    for scale, order in np.ndindex(5, 2):
        differences = np.diff(windows.reshape(2, 3, -1, 2**scale).mean(3), order + 1)
        variance, third, fourth = (stats.moment(differences, n, axis=2, center=0) for n in (2, 3, 4))
        expected = (
            np.arcsinh(third / variance**1.5),
            np.log1p(fourth / variance**2),
            abs(differences).mean(2) / variance**0.5,
        )
        np.testing.assert_allclose(actual[:, :, scale, order], np.stack(expected, 2), atol=1e-6)


def test_decreasing_edges_are_refused():
    with pytest.raises(ValueError, match=r"edges_hz must increase, and is \[8.0, 4.0\]"):
        stsenet.FrontEnd({"pooling": {"use": "log-covariance", "edges_hz": [8, 4]}})


def test_oversized_spectrum_is_refused():
    pooling = {"use": "spectrum", "resolution_hz": 0.1, "high_hz": 2000}
    with pytest.raises(ValueError, match="Ask for fewer frequencies"):
        stsenet.FrontEnd({"extends": "recommended", "pooling": pooling}, 2, 4096)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([1, 2, 5, 128]),
    st.sampled_from([(8, 1), (64, 30), (125, 1.3), (256, 0.5), (2048, 1)]),
    st.sampled_from(["flat", "constant", "copies", "average reference", "one flat channel"]),
    st.sampled_from([1e-2, 1, 1e4]),
)
def test_degenerate_input_gives_finite_outputs_and_gradients(channel_count, timing, kind, scale):
    sfreq, window_s = timing
    x = scale * torch.randn(2, channel_count, round(sfreq * window_s), generator=torch.manual_seed(0))
    degenerate = {
        "flat": 0 * x,
        "constant": 0 * x + scale,
        "copies": x[:, :1].repeat(1, channel_count, 1),
        "average reference": x - x.mean(1, keepdim=True),
        "one flat channel": x * (torch.arange(channel_count) > 0)[:, None],
    }[kind]
    network = stsenet.Network("recommended", channel_count, sfreq)
    fit_statistics(network, lambda: [(degenerate, torch.arange(2))])
    inputs = torch.stack((degenerate[0], x[0])).requires_grad_()
    logits = network(inputs)
    logits.square().sum().backward()
    assert logits.isfinite().all()
    assert inputs.grad.isfinite().all()


@pytest.mark.parametrize("pooling", [*NAMES, NAMES], ids=str)
def test_pooling_trains_in_paper(pooling):
    network, x = stsenet.Network({"pooling": pooling}, 3, 64), torch.randn(4, 3, 64)
    fit_statistics(network, lambda: [(x, torch.arange(4) % 2)])
    network(x).square().sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in network.frontend.pooling.parameters())
    assert all(p.grad.any() for p in network.frontend.embedding.parameters())

"""The `riemann` model against the same pipeline written in MNE and pyRiemann."""

import sys

import numpy as np
import pytest
from scipy import signal
from sklearn.linear_model import LogisticRegression

from stsenet.interfaces.model import ModelSpec
from stsenet.model.assembly import build_model, instantiate_part
from stsenet.registry.variants import resolve_variant
from stsenet.testing import check_component

pyriemann = pytest.importorskip("pyriemann")


def build_riemann(windows, sfreq=128, n_outputs=2, **options):
    spec = ModelSpec(tuple(f"E{i}" for i in range(windows.shape[1])), windows.shape[2], sfreq, n_outputs)
    return build_model(resolve_variant({"extends": "riemann", "model": options}), spec)


def simulate_windows(amplitudes, n_chans=4, n_times=256, seed=0):
    """Noise with electrode offsets, and a 10 Hz tone of the given amplitudes on the first channel."""
    rng = np.random.default_rng(seed)
    windows = 10 * rng.standard_normal((len(amplitudes), n_chans, n_times)) + rng.normal(0, 500, (n_chans, 1))
    phases = rng.uniform(0, 7, (len(amplitudes), 1))
    windows[:, 0] += amplitudes[:, None] * np.sin(2 * np.pi * 10 * np.arange(n_times) / 128 + phases)
    return windows.astype(np.float32)


def test_probabilities_equal_those_of_mne_and_pyriemann():
    mne = pytest.importorskip("mne")
    labels = (np.arange(60) % 3 == 0).astype(int)
    windows, features = simulate_windows(3.0 * labels), []
    for low, high in [(0.5, 4), (4, 8), (8, 13), (13, 30), (30, 45)]:
        filtered = mne.filter.filter_data(windows.astype(float), 128, low, high, method="iir", verbose=False)
        covariances = pyriemann.estimation.Covariances("oas").transform(filtered)
        features.append(pyriemann.tangentspace.TangentSpace().fit(covariances[:40]).transform(covariances))
    features = np.hstack(features)
    reference = LogisticRegression(class_weight="balanced").fit(features[:40], labels[:40])
    actual = build_riemann(windows).fit(windows[:40], labels[:40]).predict_proba(windows[40:])
    np.testing.assert_allclose(actual, reference.predict_proba(features[40:]), atol=2e-3)


def test_an_amplitude_is_regressed():
    amplitudes = np.random.default_rng(1).uniform(5, 20, 80)
    windows = simulate_windows(amplitudes)
    model = build_riemann(windows, n_outputs=1).fit(windows[:60], amplitudes[:60])
    assert model.score(windows[60:], amplitudes[60:]) > 0.7


@pytest.mark.parametrize(
    "degrade",
    [
        lambda x: x - x.mean(1, keepdims=True),
        lambda x: x[:, [0, 0, 1, 1]],
        lambda x: x * np.float32([1, 1, 0, 1])[:, None],
        lambda x: x * (np.arange(len(x)) % 7 > 0)[:, None, None],
        lambda x: x[:, :1],
        lambda x: x * 1e-6,
    ],
    ids=["average reference", "duplicate channels", "flat channel", "flat windows", "one channel", "volts"],
)
@pytest.mark.filterwarnings("ignore:Convergence not reached")
def test_rank_deficient_input_is_still_classified(degrade):
    labels = np.arange(48) % 2
    windows = degrade(simulate_windows(20.0 * labels))
    probabilities = build_riemann(windows).fit(windows[:32], labels[:32]).predict_proba(windows[32:])
    assert np.isfinite(probabilities).all()
    assert (probabilities.argmax(1) == labels[32:]).mean() >= 0.8


@pytest.mark.parametrize(("sfreq", "band_count"), [(8, 1), (32, 4), (64, 5)])
def test_default_bands_above_the_nyquist_frequency_are_dropped(sfreq, band_count):
    windows = simulate_windows(np.zeros(8), n_chans=2)
    assert build_riemann(windows, sfreq)[0].fit_transform(windows).shape == (8, 3 * band_count)


def test_a_band_that_preprocessing_has_removed_is_left_out():
    taps = signal.firwin(257, [8, 30], pass_zero=False, window=("kaiser", 6), fs=128)
    windows = signal.fftconvolve(simulate_windows(np.zeros(8), n_times=512), taps[None, None], "valid")
    bands = build_riemann(windows)[0].fit(windows).bands_hz_
    assert (0.5, 4) not in bands
    assert {(8, 13), (13, 30)} <= set(bands)


def test_named_bands_are_also_isolated_on_the_continuous_signal():
    variant = resolve_variant({"model": {"use": "riemann", "bands": {"beta": [13, 30], "low": [0, 4]}}})
    factory = instantiate_part(variant, "model", variant.model, ModelSpec(("C3",), 256, 128, 2))
    assert factory.preprocess == ({"use": "stsenet:keep-bands", "bands": [[13, 30], [0, 4]]},)
    with pytest.raises(ValueError, match="'beta' reaches 30 Hz"):
        build_model(variant, ModelSpec(("C3",), 256, 32, 2))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyriemann", None)
    with pytest.raises(ValueError, match=r'riemann, model riemann: .*pip install "stsenet\[riemann\]"'):
        build_model(resolve_variant("riemann"), ModelSpec(("C3",), 256, 128, 2))


def test_conformance():
    check_component("riemann")

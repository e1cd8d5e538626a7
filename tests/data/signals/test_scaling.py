import numpy as np
import pytest

from stsenet.data.signals.scaling import fit_spatial, measure_amplitude, round_scales

RNG = np.random.default_rng(0)
SOURCES = RNG.laplace(size=(40, 4, 256))
EEG = RNG.normal(0, 15, (4, 4)) @ SOURCES
ALL = np.arange(40)


def test_scales_ignore_artefacts_and_flat_windows():
    windows = np.random.default_rng(1).normal(size=(40, 4, 256)) * np.array([[10], [20], [40], [1e-3]])
    windows[:2] *= 1000
    windows[15:] = 0
    np.testing.assert_allclose(
        fit_spatial(windows, ALL, ica=False, seed=0), np.diag([1 / 10, 1 / 20, 1 / 40, 1 / 15]), rtol=0.05
    )


@pytest.mark.parametrize("gain", [0.7, 1, 1.4])
def test_rounded_scales_are_equal_except_for_outlying_channels(gain):
    spatial = np.diag(gain / np.array([9, 14, 16, 20, 40, 4000, 0.9], np.float32))
    np.testing.assert_array_equal(round_scales(spatial), np.diag(1 / np.array([16] * 5 + [4096, 1])))


def test_all_flat():
    np.testing.assert_array_equal(fit_spatial(EEG * 0, ALL, ica=False, seed=0), np.eye(4))
    with pytest.raises(ValueError, match="flat"):
        fit_spatial(EEG * 0, ALL, ica=True, seed=0)


@pytest.mark.parametrize("ica", [False, True])
def test_only_the_given_windows_count(ica):
    changed = EEG.copy()
    changed[20:] = np.nan
    matrix = fit_spatial(EEG, ALL[:20], ica=ica, seed=3)
    assert matrix.dtype == np.float32
    np.testing.assert_array_equal(fit_spatial(changed, ALL[:20], ica=ica, seed=3), matrix)


def test_ica_recovers_the_sources_and_drops_loops_copies_and_flat_channels():
    loop = EEG[:, :1] - EEG[:, 1:2]
    windows = np.round(np.concatenate([EEG, loop, EEG[:, 2:3], 0 * loop], axis=1) / 0.39) * 0.39
    matrix = fit_spatial(windows, ALL, ica=True, seed=0)
    assert matrix.shape == (4, 7)
    components = np.hstack(matrix @ windows)
    np.testing.assert_allclose(components.std(axis=1), 1, rtol=1e-3)
    assert np.abs(np.corrcoef(components, np.hstack(SOURCES))[:4, 4:]).max(axis=0).min() > 0.99


def test_ica_keeps_real_components_under_a_strong_common_signal():
    hum = 2000 * np.sin(np.arange(256))
    assert fit_spatial(5 * SOURCES + hum, ALL, ica=True, seed=0).shape == (4, 4)


@pytest.mark.parametrize("unit", [1, 1e-15])
def test_amplitude_ignores_artefacts_flat_channels_and_other_windows(unit):
    windows = np.random.default_rng(1).normal(0, 20 * unit, (40, 4, 256))
    windows[:3] *= 1000
    windows[:, :3] = 7 * unit
    windows[20:] = np.nan
    assert measure_amplitude(windows, ALL[:20]) == pytest.approx(20 * unit, rel=0.05, abs=0)

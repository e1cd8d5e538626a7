"""Filtering along time, against NumPy."""

import numpy as np
import pytest
import torch

from stsenet.layers import extend, filter_bands, filter_bank, filter_features, polyphase

PAD_MODES = {"wrap": "wrap", "zero": "constant", "reflect": "reflect", "symmetric": "symmetric"}


def create_signal(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def correlate(x, taps):
    return np.apply_along_axis(np.correlate, -1, np.asarray(x.detach()), taps.detach().numpy())


@pytest.mark.parametrize("requires_grad", [True, False])
@pytest.mark.parametrize("boundary", PAD_MODES)
def test_extend_equals_numpy_pad(boundary, requires_grad):
    rng = np.random.default_rng(0)
    for length in (1, 2, 3, 8, 60):
        for left, right in [(0, 0), (0, 3), (length, length), *rng.integers(0, 25, (12, 2)).tolist()]:
            x = torch.randn(length, 2, requires_grad=requires_grad)
            # NumPy repeats a reflection correctly only when both margins are equal.
            margin = max(left, right)
            padded = np.pad(x.detach(), ((margin, margin), (0, 0)), PAD_MODES[boundary])
            expected = padded[margin - left : margin + length + right]
            np.testing.assert_array_equal(extend(x, left, right, boundary, dim=0).detach(), expected)


@pytest.mark.parametrize(("n_filters", "length", "stride"), [(1, 9, 1), (1, 33, 16), (3, 4, 5), (32, 7, 2)])
def test_filter_bank_equals_numpy_correlate(n_filters, length, stride):
    x, taps, bias = create_signal(2, 3, 77), create_signal(n_filters, length), create_signal(n_filters)
    expected = np.stack([correlate(x, row)[..., ::stride] for row in taps], -1)
    np.testing.assert_allclose(filter_bank(x, taps, stride).detach(), expected, atol=1e-12)
    np.testing.assert_allclose((filter_bank(x, taps, stride, bias) - bias).detach(), expected, atol=1e-12)


@pytest.mark.parametrize("n_times", [20, 21])
def test_fixed_filter_gradients_equal_finite_differences(n_times):
    x, taps = create_signal(2, 3, 2, n_times), create_signal(4).detach()
    np.testing.assert_allclose(filter_features(x, taps, 2).detach(), correlate(x, taps)[..., ::2], atol=1e-12)
    for function in (lambda x: filter_features(x, taps, 2), lambda x: filter_bank(x, taps[None], 3)):
        assert torch.autograd.gradcheck(function, x, fast_mode=True)
        assert torch.autograd.gradgradcheck(function, x, fast_mode=True)


@pytest.mark.parametrize("n_times", [100, 256, 500])
@pytest.mark.parametrize("boundary", PAD_MODES)
@pytest.mark.parametrize("max_contributions", [0, 100], ids=["each-band", "blocks"])
def test_filter_bands_equals_numpy_correlate(max_contributions, boundary, n_times, monkeypatch):
    monkeypatch.setattr(polyphase, "MAX_CONTRIBUTIONS", max_contributions)
    x, strides = create_signal(2, 3, 2, n_times), [16, 64, 1, 64, 32]
    filters = [create_signal(length) for length in (43, 171, 85, 383, 1)]
    for actual, taps, stride in zip(
        filter_bands(x, filters, strides, boundary), filters, strides, strict=True
    ):
        padded = np.pad(x.detach(), [(0, 0)] * 3 + [(len(taps) // 2,) * 2], PAD_MODES[boundary])
        expected = correlate(torch.from_numpy(padded), taps)[..., stride // 2 :: stride][
            ..., : n_times // stride
        ]
        np.testing.assert_allclose(actual.detach(), expected, atol=1e-11)


@pytest.mark.parametrize("n_times", [150, 160])
@pytest.mark.parametrize("boundary", PAD_MODES)
@pytest.mark.parametrize("are_filters_trained", [False, True])
def test_filter_bands_gradients_equal_finite_differences(are_filters_trained, boundary, n_times):
    def filter_signal(x, *filters):
        return tuple(filter_bands(x, filters, [8, 32], boundary))

    filters = [create_signal(length).requires_grad_(are_filters_trained) for length in (21, 101)]
    inputs = (create_signal(2, 2, 2, n_times), *filters)
    assert torch.autograd.gradcheck(filter_signal, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(filter_signal, inputs, fast_mode=True)

"""None of the faults of the authors' code is here."""

import pytest
import torch
from torch import nn

import stsenet
from reference import plain


def test_db4_survives_initialisers_and_unfreezing():
    network, x = stsenet.Network("paper", 4, 128), torch.randn(2, 9, 4, 128)
    before = network.frontend.spectral(x)
    for parameter in network.requires_grad_().parameters():
        nn.init.normal_(parameter)
    network.apply(
        lambda module: isinstance(module, nn.Conv2d) and nn.init.xavier_uniform_(module.weight) is None
    )
    network(x[:, 0]).sum().backward()
    torch.optim.AdamW(network.parameters(), 1.0).step()
    assert all(a.equal(b) for a, b in zip(before, network.frontend.spectral(x), strict=True))


def test_a_released_checkpoint_has_its_own_variant():
    weights, x = plain.random_weights(128, 12), torch.randn(2, 1, 12, 256)
    weights[f"ST_SENet.{plain.WAVELET_KEY}"] = torch.randn(18, 1, 1, 8) / 3
    with pytest.raises(ValueError, match="paper-as-released"):
        stsenet.load_original(stsenet.Network("paper", 12, 128), weights)
    network = stsenet.Network("paper-as-released", 12, 128).eval()
    stsenet.load_original(network, weights)
    torch.testing.assert_close(network(x), plain.Plain(weights).eval()(x), rtol=1e-4, atol=1e-4)


def test_a_checkpoint_that_does_not_fit_changes_nothing():
    front = stsenet.FrontEnd(sfreq=128)
    before = {key: value.clone() for key, value in front.state_dict().items()}
    with pytest.raises(ValueError, match="do not fit"):
        stsenet.load_original(front, plain.random_weights(256))
    assert all(before[key].equal(value) for key, value in front.state_dict().items())


def test_a_rate_near_a_power_of_two_reports_its_true_edges():
    assert stsenet.FrontEnd(sfreq=250).bands[0] == stsenet.Band("gamma", 31.25, 62.5, 4)


@pytest.mark.parametrize(("sfreq", "nearest"), [(200, 256), (173.61, 128), (100, 128), (4, 8)])
def test_another_rate_names_the_one_to_resample_to(sfreq, nearest):
    with pytest.raises(ValueError, match=f"Resample to {nearest} Hz"):
        stsenet.FrontEnd(sfreq=sfreq)


@pytest.mark.parametrize(("sfreq", "n_bands"), [(8, 1), (16, 2), (32, 3), (64, 4), (128, 5)])
def test_bands_above_nyquist_are_left_out(sfreq, n_bands):
    front, x = stsenet.FrontEnd(n_chans=3, sfreq=sfreq), torch.randn(2, 3, 2 * sfreq)
    assert front(x).shape == (2, 64 * n_bands, 1, 3)
    assert list(front.band_features(x)) == list(plain.BANDS)[-n_bands:]


@pytest.mark.parametrize("n_chans", [1, 2, 11])
def test_few_channels_and_nodes_without_edges_stay_finite(n_chans):
    network, x = stsenet.Network("paper", n_chans, 64), torch.randn(2, n_chans, 64)
    assert network(x).isfinite().all()
    nn.init.zeros_(network.head.gatenet.expand)
    network(x).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("training", [True, False])
def test_a_batch_of_one_keeps_its_axis(training):
    network = stsenet.Network("paper", 1, 64).train(training)
    assert network(torch.randn(1, 1, 8)).shape == (1, 2)
    assert network.frontend(torch.randn(1, 1, 1, 64)).shape == (1, 256, 1, 1)


@pytest.mark.parametrize(
    ("shape", "message"), [((2, 4, 64), "3 channels"), ((3, 64), "batch"), ((2, 3, 7), "too short")]
)
def test_a_wrong_input_says_what_is_expected(shape, message):
    with pytest.raises(ValueError, match=message):
        stsenet.FrontEnd(n_chans=3, sfreq=64)(torch.randn(shape))

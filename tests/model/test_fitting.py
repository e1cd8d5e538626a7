"""Stages fit their statistics on exactly what they will receive."""

import numpy as np
import pytest
import torch
from torch import nn

import stsenet
from stsenet.layers import tiles
from stsenet.model.fitting import fit_statistics, has_fixed_features
from stsenet.stages import Embedding, Head

X = 3 + torch.randn(10, 2, 64, generator=torch.Generator().manual_seed(0))
TARGETS = torch.arange(10) % 2


class Centre(Embedding):
    def __init__(self, spec):
        super().__init__(spec)
        self.register_buffer("mean", torch.zeros(()))

    def fit_statistics(self, batches):
        self.received = list(batches)
        self.mean.copy_(torch.cat([x for x, _ in self.received]).mean())

    def forward(self, x):
        return x - self.mean


class RecordingHead(Head):
    def fit_statistics(self, batches):
        assert not self.training
        assert not torch.is_grad_enabled()
        self.features, self.targets = map(torch.cat, zip(*batches, strict=True))
        self.groups = batches.groups

    def forward(self, x):
        return x.flatten(1)[:, : self.spec.n_outputs]


def create_network(**stages):
    stsenet.register(Centre, "centre")
    stsenet.register(RecordingHead, "recording-head")
    variant = {"extends": "recommended", "embedding": "centre", "head": "recording-head"}
    return stsenet.Network(variant | stages, 2, 64)


def iterate_batches():
    return zip(X.split(6), TARGETS.split(6), strict=True)


def test_stage_receives_outputs_of_fitted_earlier_stages(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_VALUES", 300)
    network = create_network()
    fit_statistics(network, iterate_batches, groups=np.repeat(["b", "a"], 5))
    embedding = network.frontend.embedding
    inputs, targets = map(torch.cat, zip(*embedding.received, strict=True))
    assert inputs.equal(X[:, None])
    assert targets.equal(TARGETS)
    torch.testing.assert_close(network.head.features, network.frontend(X), atol=1e-4, rtol=0)
    assert network.head.groups.tolist() == [1] * 5 + [0] * 5
    assert all(module.training for module in network.modules())


def test_skipped_stages_keep_their_statistics():
    network = create_network()
    before = {key: tensor.clone() for key, tensor in network.frontend.pooling.state_dict().items()}
    fit_statistics(network, iterate_batches, skipped_stages=["pooling"])
    torch.testing.assert_close(network.frontend.pooling.state_dict(), before, atol=0, rtol=0)
    assert network.frontend.embedding.mean == pytest.approx(X.mean())


def test_batch_norms_are_calibrated_before_later_stages_fit():
    network = create_network(embedding="none", pooling="log-variance")
    windows = torch.randn(64, 2, 64) * 50
    fit_statistics(network, lambda: [(windows, torch.arange(64) % 2)])
    torch.testing.assert_close(network.head.features, network.frontend(windows), atol=0.05, rtol=0)


def test_network_without_statistics_reads_no_batch():
    fit_statistics(stsenet.Network("paper", 2, 64), lambda: pytest.fail("a batch was read"))


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (stsenet.FrontEnd("recommended", 2, 64), True),
        (stsenet.FrontEnd("log-power", 2, 64), False),
        (nn.Dropout(1e-9), False),
        (nn.BatchNorm1d(2, affine=False), False),
    ],
    ids=["recommended", "parameters", "random", "batch statistics"],
)
def test_fixed_features_are_detected_without_side_effects(module, expected):
    state, random_state = [buffer.clone() for buffer in module.buffers()], torch.get_rng_state()
    assert has_fixed_features(module, X) == expected
    assert torch.get_rng_state().equal(random_state)
    torch.testing.assert_close(list(module.buffers()), state)

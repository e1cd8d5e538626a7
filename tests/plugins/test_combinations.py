"""Properties of all components together."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import stsenet
from helpers import COMPONENTS, VARIANTS
from stsenet.model.fitting import fit_statistics
from stsenet.plugin import STAGES
from stsenet.registry.variants import resolve_variant

CHOICES = {stage: st.sampled_from([name for kind, name in COMPONENTS if kind == stage]) for stage in STAGES}
OTHER_VALUES = {
    "wavelet": "db2",
    "boundary": "zero",
    "bands": {"low": [1, 8]},
    "width": 6,
    "groups": 1,
    "components": 2,
    "kernel": 5,
    "span": 5,
    "reduction": 2,
    "dropout": 0.5,
    "transition": 0.8,
    "octaves_down": 0.0,
    "edges_hz": [1, 10, 20],
    "high_hz": 20,
}


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    st.fixed_dictionaries(CHOICES),
    st.sampled_from([8, 16, 32, 64, 125, 256, 500, 1024, 2048]),
    st.integers(1, 4),
    st.floats(0.5, 1.5),
    st.integers(1, 3),
)
def test_any_combination_trains_or_is_refused_at_assembly(variant, sfreq, n_chans, seconds, batch):
    if variant["spectral"] == variant["temporal"] == "none":
        with pytest.raises(ValueError, match="neither a spectral nor a temporal"):
            stsenet.Network(variant, n_chans, sfreq)
        return
    network = stsenet.Network(variant, n_chans, sfreq, n_outputs=3)
    logits = network(torch.randn(batch, n_chans, round(seconds * sfreq), requires_grad=True))
    logits.square().sum().backward()
    assert logits.shape == (batch, 3)
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_named_variant_runs_at_every_rate(name):
    for sfreq in (8, 16, 32, 64, 128, 250, 4096):
        network = stsenet.Network(name, 2, sfreq).eval()
        features = network.context(network.frontend(torch.randn(2, 2, sfreq)), np.arange(2.0), np.arange(2))
        assert network.head(features).isfinite().all()


def outcome(variant):
    """The logits after one training step, which also shows options that act only on training."""
    torch.manual_seed(0)
    network, x = stsenet.Network(variant, 4, 64), torch.randn(6, 4, 128)
    fit_statistics(network, lambda: [(x, torch.arange(6) % 2)])
    network(x).square().sum().backward()
    torch.optim.Adam(network.parameters(), 0.01).step()
    return network(x)


@pytest.mark.parametrize(("stage", "name"), COMPONENTS)
def test_every_option_changes_the_model(stage, name):
    base = {"gcse": {"groups": 1}} if stage == "temporal" else {}
    part = {"use": name} | ({"whiten": True} if name in ("scattering", "shape") else {})  # for `loading`
    usual = outcome(base | {stage: part})
    assert usual.equal(outcome(base | {stage: part}))
    for option, value in resolve_variant({stage: part}).parts[stage].settings.items():
        other = (
            OTHER_VALUES[option]
            if option in OTHER_VALUES
            else not value
            if isinstance(value, bool)
            else value + 1
        )
        assert not usual.allclose(outcome(base | {stage: part | {option: other}}), atol=1e-6), option

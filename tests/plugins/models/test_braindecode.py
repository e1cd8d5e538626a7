"""braindecode's architectures as `model` components."""

import sys

import pytest
import torch

from stsenet.interfaces.model import ModelSpec
from stsenet.model.assembly import build_model
from stsenet.registry.variants import resolve_variant
from stsenet.testing import check_component
from stsenet_plugins.models.extras import import_extra

SPEC = ModelSpec(("C3", "CZ", "C4", "FP1", "FP2", "O1"), 256, 128, 3)


@pytest.fixture
def models():
    return import_extra("braindecode.models", "braindecode")


@pytest.mark.parametrize(
    ("variant", "architecture", "options"),
    [
        ("eegnet", "EEGNet", {}),
        ("shallow-fbcsp-net", "ShallowFBCSPNet", {}),
        ({"model": {"use": "braindecode", "architecture": "EEGNeX"}}, "EEGNeX", {}),
        (
            {"extends": "eegnet", "model": {"F1": 4, "activation": "ReLU"}},
            "EEGNet",
            {"F1": 4, "activation": torch.nn.ReLU},
        ),
    ],
)
def test_the_module_equals_that_of_braindecode(models, variant, architecture, options):
    module = build_model(resolve_variant(variant), SPEC)
    expected = getattr(models, architecture)(n_chans=6, n_times=256, sfreq=128, n_outputs=3, **options)
    expected.load_state_dict(module.state_dict())
    windows = torch.randn(2, 6, 256)
    assert module.training
    torch.testing.assert_close(module.eval()(windows), expected.eval()(windows))


def test_a_warning_of_the_architecture_is_logged_once(models, caplog):
    variant = resolve_variant({"model": {"use": "braindecode", "architecture": "ATCNet"}})
    for _ in range(2):
        build_model(variant, ModelSpec(SPEC.channels, 300, 128, 2))
    assert caplog.text.count("ATCNet: n_times (300) is smaller") == 1


def test_an_architecture_that_needs_positions_gets_the_standard_ones(models):
    variant = resolve_variant({"model": {"use": "braindecode", "architecture": "DGCNN"}})
    left, _, right, *_ = (channel["loc"][0] for channel in build_model(variant, SPEC).chs_info)
    assert left < 0 < right
    with pytest.raises(ValueError, match="'FP1-F7' is not a 10-05 name"):
        build_model(variant, ModelSpec(("FP1-F7", "C3"), 256, 128, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "atcnet"}, "Did you mean 'ATCNet'"),
        ({"architecture": "os.system"}, "no architecture"),
        ({"architecture": "REVE"}, "downloads a file"),
        ({"architecture": "EEGNet", "kernel_lenght": 3}, "Did you mean 'kernel_length'"),
        ({"architecture": "EEGNet", "n_times": 3}, "follows from the data"),
        ({"architecture": "EEGNet", "activation": "os.system"}, "name of an activation"),
        ({"architecture": "EEGNet", "batch_norm_affine": "off"}, "true or false"),
        ({"architecture": "EEGNet", "F1": "many"}, "takes a number"),
        ({"architecture": "EEGNet", "F1": 10**9}, "limit of 600,000,000"),
        ({"architecture": "ShallowFBCSPNet", "pool_time_length": 999}, "6 channels × 256 samples"),
        ({"architecture": "SleepStagerChambon2018", "return_feats": True}, "not logits"),
    ],
)
def test_invalid_settings_are_refused(models, monkeypatch, options, message):
    monkeypatch.setitem(models.util.models_dict, "REVE", None)  # so that a regression cannot download
    with pytest.raises(ValueError, match=message):
        build_model(resolve_variant({"model": {"use": "braindecode", **options}}), SPEC)


@pytest.mark.parametrize("name", ["eegnet", "shallow-fbcsp-net"])
def test_conformance(models, name):
    check_component(name)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "braindecode", None)
    with pytest.raises(ValueError, match=r'pip install "stsenet\[braindecode\]"'):
        build_model(resolve_variant("eegnet"), SPEC)

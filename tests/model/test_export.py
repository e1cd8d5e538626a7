import json

import numpy as np
import onnxruntime
import pytest
import torch

import stsenet
from helpers import DISTINCT_VARIANTS, create_tiny_variant
from stsenet.data.windows.windowing import Windowing
from stsenet.model.preprocess import add_variant_steps
from stsenet.model.trained import create_trained_model
from stsenet.objectives import Numbers
from stsenet.registry.variants import resolve_variant


@pytest.mark.parametrize("variant", DISTINCT_VARIANTS)
def test_each_variant_exports_at_full_size(variant, tmp_path):
    network, x = stsenet.Network(variant, 19, 256), torch.randn(3, 19, 1280)
    network(x)  # moves the running statistics from their initial values
    stsenet.export(network, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for batch in (x[:1], x):
        [logits] = session.run(["logits"], {"windows": batch.numpy()})
        np.testing.assert_allclose(logits, network.eval()(batch).detach(), atol=1e-4)


@pytest.mark.parametrize(
    "settings", [create_tiny_variant(), {"extends": "eegnet"}, {"extends": "shallow-fbcsp-net"}]
)
def test_a_regression_model_exports_and_lists_its_preprocessing(settings, tmp_path, caplog):
    variant = resolve_variant(settings | {"preprocess": [{"use": "notch", "hz": 50}, "bipolar"]})
    windowing = add_variant_steps(Windowing(("CZ", "FZ", "PZ"), 128, 2, 2), variant, causal=False)
    options = {"n_times": 256, "amplitude_uv": 20, "target_mean": 40, "target_scale": 10}
    stsenet.save(
        create_trained_model(variant, np.eye(2) / 20, 128, Numbers(), windowing, **options),
        tmp_path / "model",
    )
    stsenet.export(tmp_path / "model", tmp_path / "model.onnx")
    assert "notch, bipolar" in caplog.text

    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert [step["use"] for step in metadata["preprocess"]] == ["stsenet:notch", "stsenet:bipolar"]
    assert (metadata["channels"], metadata["output_channels"]) == (["CZ", "FZ", "PZ"], ["FZ-CZ", "CZ-PZ"])
    windows = 20 * torch.randn(4, 2, 256).numpy()
    [actual] = session.run(["prediction"], {"windows": windows})
    np.testing.assert_allclose(actual, stsenet.load(tmp_path / "model").predict_outputs(windows), rtol=1e-4)


def test_a_window_that_is_too_short_is_refused(tmp_path):
    with pytest.raises(ValueError, match="too short"):
        stsenet.export(stsenet.FrontEnd(), tmp_path / "model.onnx", n_times=8)

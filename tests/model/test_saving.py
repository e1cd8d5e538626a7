import json
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
import torch

import stsenet

FORMAT_1 = Path(__file__).with_name("format-1")
"""Release 0.1.0 trained these models on simulated EEG, and wrote each `expected.csv`. Do not regenerate."""


@pytest.fixture
def saved(tmp_path):
    stsenet.save(stsenet.Network("linear-head", 3, 64), tmp_path / "model")
    return tmp_path / "model"


def edit_description(directory, **changes):
    path = directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def create_signal(channel_count, sample_count):
    """A broadband signal in µV that does not depend on a random number generator's version."""
    indices = np.arange(channel_count * sample_count, dtype=float).reshape(channel_count, -1)
    return 25 * np.sin(indices**2 % 1009) + 12 * np.sin(indices / 3) * np.sin(indices / 997)


@pytest.fixture(params=["as written", "saved again"])
def load_format_1(request, tmp_path):
    def load_model(name):
        if request.param == "as written":
            return stsenet.load(FORMAT_1 / name)
        stsenet.save(stsenet.load(FORMAT_1 / name), tmp_path)
        assert json.loads((tmp_path / "model.json").read_text())["format"] == 3
        return stsenet.load(tmp_path)

    return load_model


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("model_class", [stsenet.FrontEnd, stsenet.Network])
@pytest.mark.parametrize("name", ["paper-as-released", "sinc"])
def test_a_loaded_model_is_the_same(name, model_class, dtype, tmp_path):
    model, x = model_class(name, 3, 125).to(dtype), torch.randn(2, 3, 250, dtype=dtype)
    model(x)
    stsenet.save(model, tmp_path)
    loaded = stsenet.load(tmp_path)
    assert type(loaded) is model_class
    assert loaded(x).equal(model.eval()(x))


def test_overwriting_needs_the_option(saved):
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="already exists"):
        stsenet.save(stsenet.FrontEnd(), saved)
    assert stsenet.load(saved).n_outputs == 2
    stsenet.save(stsenet.FrontEnd(), saved, overwrite=True)
    assert stsenet.load(saved).n_chans == 19
    assert sorted(path.name for path in saved.iterdir()) == ["model.json", "notes.txt", "weights.safetensors"]


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
@pytest.mark.parametrize(
    "corrupt", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9] + b"\xff" + b[-8:]]
)
def test_a_corrupt_file_is_refused(saved, name, corrupt):
    (saved / name).write_bytes(corrupt((saved / name).read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        stsenet.load(saved)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4}, "newer .* Upgrade"),
        ({"variant": {"spectral": {"use": "lab-plugin:gabor"}}}, "Install the plugin 'lab-plugin'"),
        ({"variant": {"spectral": {"use": "os:system"}}}, "no spectral component"),
        ({"n_chans": 4}, "do not fit"),
        ({"variant": None}, "damaged"),
    ],
)
def test_a_model_that_cannot_be_built_names_the_cause(saved, changes, message):
    edit_description(saved, **changes)
    with pytest.raises(ValueError, match=message):
        stsenet.load(saved)


def test_the_figure_shows_before_and_after_only_once_trained(tmp_path):
    frontend = stsenet.FrontEnd("sinc", 2, 64)
    assert len(stsenet.plot_bands(frontend).axes[0].lines) == 4
    frontend.spectral.positions.data -= 0.2
    assert len(stsenet.plot_bands(frontend, tmp_path / "bands.png").axes[0].lines) == 9
    assert (tmp_path / "bands.png").read_bytes().startswith(b"\x89PNG")


def test_format_1_paper(load_format_1):
    probabilities = load_format_1("paper").predict_proba(20 * np.sin(np.arange(128.0) ** 2).reshape(2, 2, 32))
    np.testing.assert_allclose(probabilities[:, 0], [0.880465, 0.828851], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "duration_s"), [("recommended", 12), ("named-bands", 12), ("ica-alarm", 420)]
)
def test_format_1_on_recordings(load_format_1, name, duration_s):
    model = load_format_1(name)
    info = mne.create_info(list(model.windowing.channels), 100, "eeg")
    volts = 1e-6 * create_signal(2, 100 * duration_s)
    rows = stsenet.predict(model, mne.io.RawArray(volts, info, verbose="error")).drop(columns="path")
    expected = pd.read_csv(FORMAT_1 / name / "expected.csv")
    pd.testing.assert_frame_equal(rows[expected.columns], expected, check_dtype=False, atol=1e-5)
    with pytest.raises(ValueError, match="unit"):
        stsenet.predict(model, mne.io.RawArray(volts / 1e3, info, verbose="error"))


def test_format_1_on_arrays(load_format_1):
    model, volts = load_format_1("arrays"), 1e-6 * create_signal(48, 128).reshape(24, 2, 128)[:6]
    expected = np.loadtxt(FORMAT_1 / "arrays" / "expected.csv", delimiter=",")
    np.testing.assert_allclose(model.predict_proba(volts), expected, atol=1e-5)
    assert model.labels == [0, 1, 2]
    with pytest.raises(ValueError, match="unit"):
        model.predict(1e6 * volts)


@pytest.mark.parametrize(
    "changes",
    [
        {"sfreq": 16.2},
        {"labels": ["rest", "rest"]},
        {"amplitude": -1},
        {"target_scale": "x"},
        {"postprocessor": [1]},
    ],
)
def test_an_inconsistent_description_is_refused(changes, tmp_path):
    stsenet.save(stsenet.load(FORMAT_1 / "paper"), tmp_path / "new")
    edit_description(tmp_path / "new", **changes)
    with pytest.raises(ValueError, match="damaged"):
        stsenet.StreamingPredictor(tmp_path / "new")

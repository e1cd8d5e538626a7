"""Trained models on recordings and streams."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import mne
import numpy as np
import pandas as pd
import pytest
import torch
from torch.overrides import TorchFunctionMode

import stsenet
from helpers import create_tiny_variant
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.io.readers import open_recording
from stsenet.data.windows.windowing import Windowing
from stsenet.model.preprocess import add_variant_steps
from stsenet.model.trained import create_trained_model
from stsenet.objectives import restore_objective
from stsenet.registry.variants import resolve_variant

CHANNELS = ["C3", "C4", "O1"]
SFREQ = 80
EEG = np.random.default_rng(0).normal(0, 20, (3, 40 * SFREQ))
STEPS = [{"use": "bandpass", "low_hz": 4, "high_hz": 20}, "average-reference"]
ALARM = {"threshold": 0.0, "preictal_min": 0.15, "horizon_min": 0.05, "smoothing_min": 0.1, "min_windows": 2}


def create_model(
    labels=("rest", "task"), steps=STEPS, alarm=None, settings=None, channels=CHANNELS, **options
):
    variant = resolve_variant((settings or create_tiny_variant()) | {"preprocess": steps})
    windowing = add_variant_steps(Windowing(tuple(channels), 64, 2, 2), variant, causal=bool(alarm))
    model = create_trained_model(
        variant,
        np.eye(3) / 12,
        64,
        restore_objective(labels),
        windowing,
        n_times=128,
        amplitude_uv=12,
        **options,
    )
    model.postprocessor = {"alarm": alarm} if alarm else {}
    return model.eval()


def create_raw(microvolts=EEG, channels=CHANNELS, start_s=0):
    raw = mne.io.RawArray(microvolts * 1e-6, mne.create_info(channels, SFREQ, "eeg"), verbose="error")
    return raw.set_meas_date(datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=start_s))


def predict_rows(model, recordings):
    return stsenet.predict(model, recordings).drop(columns="path")


def stream_rows(stream, samples, gap_s=0):
    cuts = np.sort(np.random.default_rng(0).integers(0, samples.shape[1], 40))
    tables = [*map(stream.push, np.split(samples, cuts, axis=1)), stream.flush(gap_s)]
    return pd.concat(tables, ignore_index=True)


def assert_rows_equal(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, atol=1e-5)


@pytest.mark.parametrize("settings", [None, {"extends": "eegnet"}])
@pytest.mark.parametrize("labels", [("a", "b", "c"), ()])
def test_training_windows_a_loaded_model_and_a_stream_agree(labels, settings, tmp_path):
    model = create_model(labels, settings=settings, target_mean=50, target_scale=3)
    stsenet.save(model, tmp_path)
    rows = predict_rows(tmp_path, create_raw())
    assert list(rows) == ["onset", *(f"p_{label}" for label in labels), "prediction"]
    assert rows.onset.tolist() == list(range(0, 40, 2))
    [(_, windows)] = model.windowing.read(open_recording(create_raw()), [None])
    np.testing.assert_allclose(rows[model.objective.output_names], model.predict_outputs(windows), atol=1e-5)
    assert labels or rows.prediction.between(35, 65).all()
    assert_rows_equal(stream_rows(stsenet.StreamingPredictor(tmp_path, sfreq=SFREQ), EEG), rows)


def test_channel_order_spelling_and_offset_change_nothing():
    model, names = create_model(), ["o1.", "EEG C4-REF", "C3"]
    expected = predict_rows(model, create_raw())
    assert_rows_equal(
        predict_rows(model, create_raw(EEG[::-1] + np.array([[5000], [0], [-70]]), names)), expected
    )
    stream = stsenet.StreamingPredictor(model, sfreq=SFREQ, channels=names)
    assert_rows_equal(stream_rows(stream, EEG[::-1]), expected)
    with pytest.raises(ValueError, match="no EEG channel O1"):
        stsenet.predict(model, create_raw(EEG[:2], CHANNELS[:2]))
    with pytest.raises(ValueError, match="needs the channels O1"):
        stsenet.StreamingPredictor(model, channels=CHANNELS[:2])


def test_embed_gives_the_input_of_the_head():
    model = create_model()
    arrays = stsenet.embed(model, [create_raw(), create_raw(EEG[:, :400])])
    assert (arrays["features"].shape, list(arrays["channels"])) == ((22, 4 * 64, 3), CHANNELS)
    assert arrays["onset"][18:].tolist() == [36, 38, 0, 2]
    probabilities = model.head(torch.from_numpy(arrays["features"][:20, :, None])).softmax(1).detach()
    np.testing.assert_allclose(probabilities[:, 1], predict_rows(model, create_raw()).p_task, atol=1e-5)
    with pytest.raises(ValueError, match="no front-end"):
        stsenet.embed(create_model(settings={"extends": "eegnet"}), create_raw())


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 1e3])
def test_every_entry_point_refuses_another_unit(factor, tmp_path):
    stsenet.save(create_model(), tmp_path)
    model, samples = stsenet.load(tmp_path), factor * EEG + 5
    windows = samples.reshape(3, -1, 128).swapaxes(0, 1)
    for call in (
        lambda: stsenet.predict(model, [create_raw(), create_raw(samples)]),
        lambda: stsenet.embed(model, create_raw(samples)),
        lambda: stsenet.StreamingPredictor(model).push(samples),
        lambda: model.predict(windows),
        lambda: model.predict_proba(mne.make_fixed_length_epochs(create_raw(samples), 2, verbose="error")),
        lambda: model(torch.from_numpy(windows)),
    ):
        with pytest.raises(ValueError, match="unit is probably different"):
            call()


@pytest.mark.parametrize("factor", [0.1, 10])
def test_a_plausible_amplitude_is_scored(factor):
    assert predict_rows(create_model(), create_raw(factor * EEG)).p_task.notna().all()


def test_unnamed_channels_need_the_same_count_and_may_need_a_unit(tmp_path):
    model = create_model(channels=("CH1", "CH2", "CH3"))
    arrays = {"scaled": 15 * EEG, "ambiguous": 15e-3 * EEG, "more": np.vstack([EEG[:1] + 1, EEG])}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    actual = stsenet.predict(model, tmp_path / "ambiguous.npy", sfreq=SFREQ, unit="mV")
    expected = stsenet.predict(model, tmp_path / "scaled.npy", sfreq=SFREQ)
    np.testing.assert_allclose(actual.p_task, expected.p_task, atol=1e-5)
    with pytest.raises(ValueError, match="4 channels without names"):
        stsenet.predict(model, tmp_path / "more.npy", sfreq=SFREQ)


def test_an_array_at_another_rate_is_refused():
    with pytest.raises(ValueError, match="128 samples at 64 Hz"):
        create_model().predict(EEG.reshape(3, -1, 160).swapaxes(0, 1))


@pytest.mark.parametrize("steps", [[], STEPS])
@pytest.mark.parametrize("level", [0, 300])
def test_a_flat_stretch_is_not_scored(level, steps):
    model, samples = create_model(steps=steps), EEG.copy()
    samples[:, 11 * SFREQ : 16 * SFREQ] = level
    rows = predict_rows(model, create_raw(samples))
    assert rows.onset[rows.p_task.isna()].tolist() == [10, 12, 14, *[16] * bool(steps)]  # a filter reads it
    assert_rows_equal(stream_rows(stsenet.StreamingPredictor(model, sfreq=SFREQ), samples), rows)
    assert np.isnan(stsenet.embed(model, create_raw(samples))["features"][5:8]).all()
    assert predict_rows(model, create_raw(0 * EEG + level)).p_task.isna().all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_missing_sample_in_a_stream_affects_only_the_windows_that_depend_on_it(value):
    model, samples = create_model(), EEG.copy()
    samples[1, 21 * SFREQ] = value
    expected = predict_rows(model, create_raw())
    expected.loc[expected.onset.isin([18, 20, 22]), ["p_rest", "p_task", "prediction"]] = None
    assert_rows_equal(stream_rows(stsenet.StreamingPredictor(model, sfreq=SFREQ), samples), expected)


def test_an_artefact_does_not_end_a_stream():
    samples = EEG.copy()
    samples[:, 20 * SFREQ : 26 * SFREQ] *= 1000
    rows = stream_rows(stsenet.StreamingPredictor(create_model(steps=[]), sfreq=SFREQ), samples)
    assert rows.p_task[10:13].isna().all()
    assert rows.p_task[14:].notna().all()


def test_alarms_continue_through_files_gaps_and_unscored_windows():
    model, second = create_model(("interictal", "preictal"), alarm=ALARM), EEG.copy()
    second[:, 10 * SFREQ : 30 * SFREQ] = 0
    rows = predict_rows(model, [create_raw(), create_raw(second, start_s=42)])
    assert rows.onset[rows.alarm == 1].tolist() == [2, 14, 26, 38, 8, 36]
    unscored = rows[rows.p_preictal.isna()]
    assert unscored.score.isna().all()
    assert unscored.warning.tolist() == [1] * 6 + [0] * 6  # the flat 20 s, and 4 s until the filter settles

    stream = stsenet.StreamingPredictor(model, sfreq=SFREQ)
    streamed = pd.concat([stream_rows(stream, EEG, gap_s=2), stream_rows(stream, second)], ignore_index=True)
    assert streamed.onset[20] == 42
    assert_rows_equal(streamed.drop(columns="onset"), rows.drop(columns="onset"))


def test_no_float64_tensor_reaches_the_device():
    """Apple's MPS has no float64. The meta device stands in for it."""

    class RefuseFloat64(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.Tensor.cpu and args[0].is_meta:
                return torch.zeros(args[0].shape, dtype=args[0].dtype)
            result = func(*args, **(kwargs or {}))
            assert not (isinstance(result, torch.Tensor) and result.is_meta and result.dtype == torch.float64)
            return result

    model, windows = create_model(steps=[]).to("meta"), EEG.reshape(3, -1, 128).swapaxes(0, 1)
    with RefuseFloat64():
        for array in (windows, windows.astype(np.int16)):
            np.testing.assert_array_equal(model.predict_proba(array), np.full((25, 2), 0.5))


def test_a_model_takes_files_like_those_that_it_was_trained_on(tmp_path):
    model = create_model(steps=[], channels=("CH1", "CH2", "CH3"))
    columns = {"time": np.arange(EEG.shape[1]) / SFREQ, **dict(zip(("ch1", "ch2", "ch3"), EEG, strict=True))}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    expected = predict_rows(model, tmp_path / "a.csv")
    np.save(tmp_path / "five.npy", np.vstack([EEG, -EEG[:2]]))
    np.save(tmp_path / "four.npy", np.vstack([EEG, -EEG[:1]]))
    recordings = [open_recording(tmp_path / "five.npy", sfreq=SFREQ)]
    windowing = choose_windowing(recordings, window_s=2, sfreq=64, channels=model.windowing.channels)
    model.input = replace(model.input, windowing=windowing)
    stsenet.save(model, tmp_path / "model")
    actual = stsenet.predict(tmp_path / "model", tmp_path / "five.npy", sfreq=SFREQ, device="cpu")
    np.testing.assert_allclose(actual.p_task, expected.p_task, atol=1e-5)
    with pytest.raises(ValueError, match="4 channels without names, and the model takes 5"):
        stsenet.predict(tmp_path / "model", tmp_path / "four.npy", sfreq=SFREQ)


def test_masked_samples_of_a_stream_count_as_lost():
    model, samples = create_model(), np.ma.masked_array(EEG.copy())
    samples[0, 1000] = np.ma.masked
    actual, expected = (
        stream_rows(stsenet.StreamingPredictor(model, sfreq=SFREQ), signal)
        for signal in (samples, samples.filled(np.nan))
    )
    assert actual.p_task.isna().any()
    pd.testing.assert_frame_equal(actual, expected)


def test_a_table_without_labels_gives_the_rows_of_its_paths(tmp_path):
    create_raw().save(tmp_path / "a_raw.fif", verbose="error")
    table = pd.DataFrame({"path": [tmp_path / "a_raw.fif"] * 2, "subject": 1})
    assert len(stsenet.predict(create_model(), table.path)) == 40
    table[:1].to_csv(tmp_path / "t.csv", index=False)
    rows = stsenet.predict(model := create_model(), tmp_path / "t.csv")
    assert rows.drop(columns="subject").equals(stsenet.predict(model, table.path[0]))


def test_windows_may_have_any_byte_order_but_must_be_cut():
    model, windows = create_model(), EEG[None, :, :128]
    np.testing.assert_allclose(model.predict_proba(windows), model.predict_proba(windows.astype(">f8")))
    assert create_model(steps=[]).predict_proba(windows.astype(">f4")).shape == (1, 2)
    with pytest.raises(ValueError, match="continuous recording"):
        model.predict_proba(create_raw())

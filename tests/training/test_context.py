"""A context gives the same result for any subset of a dataset, in files, in streams and in saved models."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import torch

import stsenet
from stsenet.data.signals.montage import BIPOLAR_CHANNELS
from stsenet.data.simulate import write_edf
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import Classes
from stsenet.registry.variants import resolve_variant
from stsenet.stages import Context, Spec, find_context_rows
from stsenet.study.config import load_study
from stsenet.study.grid import VariantConfig, expand_grid
from stsenet.study.planner import plan_study
from stsenet.testing import component_checks
from stsenet.training.estimator import FitContext, TrainingSet
from stsenet.training.settings import TrainingSettings
from stsenet.training.variant_estimator import create_estimator

SFREQ, START = 64, datetime(2020, 1, 1)
WINDOWING = Windowing(BIPOLAR_CHANNELS[:8], float(SFREQ), 4.0, 2.0)
ELECTRODES = ["FP1", "F7", "T7", "P7", "O1", "F3", "C3", "P3"]


class Following(Context):
    """The mean of the windows in the next 6 s."""

    future_s = 6.0

    def forward(self, x, onsets, rows):
        return torch.stack([x[(onsets >= onset) & (onsets <= onset + 6)].mean(0) for onset in onsets[rows]])


def simulate_signal(seconds, seizure=(0, 0), gain=1.0, seed=0):
    """Eight rows of noise, with a 5 Hz rhythm in the first four during `seizure`."""
    times = np.arange(seconds * SFREQ) / SFREQ
    signal = np.random.default_rng(seed).normal(0, 20, (8, len(times)))
    signal[:4] += 60 * np.sin(10 * np.pi * times) * (times >= seizure[0]) * (times < seizure[1])
    return gain * signal


def create_dataset(seizures, seconds=300, gains=(1.0,), seed=0):
    windows, tables = [], []
    for number, seizure in enumerate(seizures):
        signal = simulate_signal(seconds, seizure, gains[number % len(gains)], seed + number)
        windows.append(np.lib.stride_tricks.sliding_window_view(signal, 4 * SFREQ, 1)[:, :: 2 * SFREQ])
        onsets = 2.0 * np.arange(windows[-1].shape[1])
        targets = ((onsets + 2 >= seizure[0]) & (onsets + 2 < seizure[1])).astype(int)
        tables.append(
            pd.DataFrame({"recording": number, "onset": onsets, "context_time": onsets, "target": targets})
        )
    samples = np.concatenate(windows, 1).swapaxes(0, 1).astype(np.float32)
    return WindowDataset(samples, pd.concat(tables, ignore_index=True), SFREQ, Classes((0, 1)), WINDOWING)


def fit(variant, dataset, indices=None):
    table = dataset.metadata
    indices = np.flatnonzero(table.target | (table.index % 2 == 0)) if indices is None else indices
    rows = table.iloc[indices]
    training_set = TrainingSet(dataset, indices, rows.target.to_numpy(), rows.recording.to_numpy())
    estimator = create_estimator(resolve_variant(variant), TrainingSettings(epochs=1))
    return estimator.fit(training_set, FitContext(0))


@pytest.fixture(scope="module")
def dataset():
    return create_dataset([(100, 140), (200, 250), (70, 100), (150, 210)], gains=(0.7, 1, 1.4))


@pytest.fixture(scope="module")
def predictor(dataset):
    return fit("detector", dataset)


def test_any_subset_in_any_order_gives_the_rows_of_all_windows(dataset, predictor):
    expected = predictor.predict(dataset, np.arange(len(dataset.metadata)))
    indices = np.random.default_rng(0).choice(len(expected), 30)
    for subset in (indices, np.sort(indices), indices[:0]):
        np.testing.assert_allclose(predictor.predict(dataset, subset), expected[subset], atol=1e-4)


def test_a_fit_and_a_prediction_read_no_other_recording(dataset):
    indices = np.flatnonzero(dataset.metadata.recording.isin([1, 2]))
    samples = np.full_like(dataset.windows, np.nan)
    samples[indices] = dataset.windows[indices]
    outputs = [
        fit("detector", data, indices).predict(data, indices)
        for data in (dataset, replace(dataset, source=samples))
    ]
    np.testing.assert_array_equal(*outputs)


def test_the_feature_store_gives_the_same_outputs(dataset, predictor, tmp_path):
    np.save(tmp_path / "windows.npy", dataset.windows)
    stored, indices = replace(dataset, source=tmp_path / "windows.npy", digest="a"), np.arange(0, 500, 3)
    actual = fit("detector", stored).predict(stored, indices)
    assert list(tmp_path.glob("*.features"))
    np.testing.assert_allclose(actual, predictor.predict(dataset, indices), atol=1e-3)


@pytest.mark.parametrize("seizure", [(0, 50), (20, 70), (24, 624), (300, 900)])
def test_an_early_or_long_seizure_does_not_become_the_background(predictor, seizure):
    data = create_dataset([seizure], seconds=1000, seed=9)
    table = data.metadata.assign(p=predictor.predict(data, np.arange(len(data.metadata)))[:, 1])
    assert (table.p[(table.onset >= seizure[0]) & (table.onset + 4 <= seizure[1])] > 0.5).all()
    assert (table.p[(table.onset + 4 <= seizure[0]) | (table.onset >= seizure[1])] < 0.5).all()


def run_stream(model, signal, chunk_count, **options):
    stream = stsenet.StreamingPredictor(model, **options)
    tables = [stream.push(chunk) for chunk in np.array_split(signal, chunk_count, 1)]
    return pd.concat([*tables, stream.flush()], ignore_index=True), stream


@pytest.mark.parametrize(
    "context", [[{"use": "background", "history_s": 60, "lead_in_s": 140}], ["following", "background"]]
)
def test_files_streams_and_datasets_agree_across_a_gap(dataset, tmp_path, context):
    stsenet.register(Following, "following")
    fitted = fit({"extends": "detector", "context": [*context, "channel-quantiles"]}, dataset)
    stsenet.save(fitted.model, tmp_path / "model")
    signal = simulate_signal(300, (150, 200), seed=7)
    signal[0, 120 * SFREQ : 130 * SFREQ] = 0
    write_edf(tmp_path / "a.edf", signal, SFREQ, WINDOWING.channels, start=START)
    rows = stsenet.predict(tmp_path / "model", tmp_path / "a.edf").drop(columns="path")
    is_scored = rows.p_1.notna().to_numpy()
    assert rows.onset[~is_scored].tolist() == list(range(118, 130, 2))

    data = create_dataset([(150, 200)], seed=7)
    data = replace(data, source=data.windows[is_scored], metadata=data.metadata[is_scored])
    expected = fitted.predict(data, np.arange(is_scored.sum()))
    np.testing.assert_allclose(rows.p_1[is_scored], expected[:, 1], atol=2e-3)
    single, _ = run_stream(fitted.model, signal, 1)
    chunked, stream = run_stream(fitted.model, signal, 173)
    pd.testing.assert_frame_equal(chunked, single, atol=1e-4)
    pd.testing.assert_frame_equal(chunked, rows, atol=2e-3)
    assert (
        len(stream._scorer._features) <= (fitted.model.context.past_s + fitted.model.context.future_s) / 2 + 1
    )


def test_a_detector_runs_on_the_derivations_that_a_signal_gives(predictor, tmp_path):
    names = [name for name in ELECTRODES if name != "O1"]
    signal = simulate_signal(200, (100, 150), gain=0.7)[1:] * np.array([1, -1, 1, -1, 1, 1, 1])[:, None]
    write_edf(tmp_path / "a.edf", signal, SFREQ, names, start=START)
    rows = stsenet.predict(predictor.model, tmp_path / "a.edf")
    assert rows.p_1[rows.onset.between(100, 146)].min() > 0.5 > rows.p_1[rows.onset.between(20, 96)].max()

    pairs = [name.split("-") for name in WINDOWING.channels[::-1] if "O1" not in name]
    derived = np.array([signal[names.index(first)] - signal[names.index(second)] for first, second in pairs])
    with_unused = np.vstack([signal, np.full_like(signal[:1], np.nan)])
    for samples, channels in ((with_unused, [*names, "ECG"]), (derived, list(map("-".join, pairs)))):
        np.testing.assert_allclose(
            run_stream(predictor.model, samples, 3, channels=channels)[0].p_1, rows.p_1, atol=2e-3
        )

    write_edf(tmp_path / "few.edf", signal[:4], SFREQ, names[:4], start=START)
    with pytest.raises(ValueError, match=r"few\.edf.* gives 3 of the model's channels, and at least 4"):
        stsenet.predict(predictor.model, tmp_path / "few.edf")


@pytest.mark.parametrize("start_s", [0, 60])
def test_a_detector_continues_without_a_dead_channel(predictor, start_s, tmp_path):
    signal = simulate_signal(200, (100, 150))
    pairs = [name.split("-") for name in WINDOWING.channels]
    derived = np.array([signal[ELECTRODES.index(a)] - signal[ELECTRODES.index(b)] for a, b in pairs])
    derived[0, start_s * SFREQ :] = 0
    write_edf(tmp_path / "dead.edf", derived, SFREQ, WINDOWING.channels, start=START)
    write_edf(tmp_path / "absent.edf", derived[1:], SFREQ, WINDOWING.channels[1:], start=START)
    actual, expected = (
        stsenet.predict(predictor.model, tmp_path / f"{name}.edf") for name in ("dead", "absent")
    )
    assert actual.p_1.notna().all()
    np.testing.assert_allclose(actual.p_1[actual.onset >= start_s], expected.p_1[expected.onset >= start_s])


def test_a_model_without_a_reduction_refuses_a_missing_channel(dataset):
    model = fit({"extends": "detector", "context": "background"}, dataset).model
    with pytest.raises(ValueError, match="needs the channels FP1-F7"):
        stsenet.StreamingPredictor(model, channels=WINDOWING.channels[1:])


def test_separate_windows_and_trained_front_ends_are_refused(dataset, predictor, tmp_path):
    windows, targets = dataset.windows[40:60], dataset.metadata.target[40:60]
    for call in (
        lambda: predictor.model.predict_proba(windows),
        lambda: stsenet.Classifier("detector", sfreq=SFREQ).fit(windows, targets),
        lambda: stsenet.export(predictor.model, tmp_path / "model.onnx"),
    ):
        with pytest.raises(ValueError, match="cannot take separate windows"):
            call()
    with pytest.raises(ValueError, match="without trained parameters"):
        fit({"extends": "log-power", "context": "background"}, dataset)


@pytest.mark.parametrize("base", ["detector", "log-power"])
def test_a_context_without_reach_takes_separate_windows(dataset, base):
    variant = {"extends": base, "context": "channel-quantiles", "head": "ridge"}
    windows, targets = dataset.windows[:140], dataset.metadata.target[:140]
    classifier = stsenet.Classifier(variant, sfreq=SFREQ, epochs=2).fit(windows, targets)
    assert classifier.score(dataset.windows[447:], dataset.metadata.target[447:]) > 0.9


def test_each_context_is_fitted_on_its_input_for_the_training_windows(dataset):
    indices = np.arange(5, 400, 7)
    model = fit(
        {"extends": "detector", "context": ["channel-quantiles", "background"]}, dataset, indices
    ).model
    quantiles = np.quantile(model.predict_features(dataset.windows[indices]), (0.2, 0.5, 0.8), 3)
    np.testing.assert_allclose(model.context.members[1].mean, quantiles.mean((0, 1, 3)), atol=1e-4)


def test_a_study_keeps_test_windows_out_of_the_context_of_training_windows(tmp_path):
    rows = []
    for subject in "ab":
        write_edf(
            tmp_path / f"{subject}.edf",
            simulate_signal(900, seed=ord(subject)),
            SFREQ,
            ELECTRODES,
            start=START,
        )
        rows += [(f"{subject}.edf", subject, "xy"[index % 2], 30 * index, 30) for index in range(30)]
    pd.DataFrame(rows, columns=["path", "subject", "label", "onset", "duration"]).to_csv(
        tmp_path / "t.csv", index=False
    )
    variant = {"extends": "detector", "context": {"history_s": 60, "lead_in_s": 0}}
    study = {"data": {"path": str(tmp_path / "t.csv")}, "split": "within-subject", "variants": [variant]}
    [split] = plan_study(load_study(study)).datasets
    onsets = split.plan.metadata.onset.to_numpy()
    distances_s = [abs(onsets[fold.train, None] - onsets[fold.test]).min() for fold in split.folds]
    assert 70 + split.plan.windowing.window_s <= min(distances_s) < 100
    with pytest.raises(ValueError, match="Remove `importance`"):
        plan_study(load_study(study | {"importance": ["bands"]}))


def test_a_grid_adds_changes_and_removes_a_context():
    def expand(name, grid):
        configs = expand_grid([VariantConfig(resolve_variant(name), TrainingSettings(), ())], grid)
        return [config.variant.to_dict() for config in configs]

    plain, added = expand("recommended", {"context": ["none", "background"]})
    assert "context" not in plain
    assert added.pop("context")["use"] == "stsenet:background"
    assert added == plain
    assert expand("detector", {"context.history_s": [120]})[1]["context"][0]["history_s"] == 120
    assert "context" not in expand("detector", {"context": ["none"]})[1]


def test_the_rows_of_a_context_equal_their_definition():
    onsets, context = (
        np.flatnonzero(np.random.default_rng(0).random(200) < 0.5) * 1.0,
        Following(Spec(1, 1, 64, ())),
    )
    context.past_s, rows = 9.0, np.array([0, 3, 40, 41, 70])
    offsets = onsets[:, None] - onsets[rows]
    expected = np.flatnonzero(((offsets >= -9) & (offsets <= 6)).any(1))
    np.testing.assert_array_equal(find_context_rows(context, onsets, rows), expected)


def test_the_checks_find_an_undeclared_delay_or_history():
    class Undeclared(Following):
        future_s = 0.0

    class Cumulative(Context):
        past_s = 10.0

        def forward(self, x, onsets, rows):
            return x.cumsum(0)[rows]

    def run_check(factory, name):
        next(check for check in component_checks(factory) if check.name == name)()

    for factory, name, message in ((Undeclared, "causality", "delay"), (Cumulative, "chunks", "past_s")):
        run_check(Following, name)
        with pytest.raises(AssertionError, match=message):
            run_check(factory, name)

"""Folds, seeds and variants share fixed features, and nothing that was fitted."""

from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
import torch

import stsenet
from stsenet.stages import Embedding, Pooling
from stsenet.training import references
from stsenet.training.estimator import FitContext, TrainingSet
from stsenet_plugins.pooling.covariance import LogCovariance
from training.fitting import DEVICES, create_training_set, fit_variant

WINDOW_COUNT = 192
WHOLE = create_training_set(window_count=WINDOW_COUNT)
FOLDS = np.split(WHOLE.indices, 3)
PROBE_COUNT = 16
"""A bound on the windows with which one fit and prediction check shapes, keys and statelessness."""
BATCH_SIZES = []


class Counted(Embedding):
    def forward(self, x):
        BATCH_SIZES.append(len(x))
        return x


class FittedGain(Embedding):
    gain = 1.0

    def fit_statistics(self, batches):
        self.gain = float(torch.cat([x for x, _ in batches]).std())

    def forward(self, x):
        return x / self.gain


class RandomGain(Embedding):
    def __init__(self, spec):
        super().__init__(spec)
        self.gain = float(torch.rand(()))

    def forward(self, x):
        return self.gain * x


class Deviation(Pooling):
    def forward(self, bands):
        return [x.std(3, keepdim=True) for x in bands]


class NegatedCovariance(LogCovariance):
    def forward(self, bands):
        return [-y for y in super().forward(bands)]


@pytest.fixture(autouse=True)
def _register_components():
    BATCH_SIZES.clear()
    for factory in (Counted, FittedGain, RandomGain, Deviation, NegatedCovariance):
        stsenet.register(factory, factory.__name__.lower())


def write_windows(directory, windows=WHOLE.dataset.windows):
    directory.mkdir(exist_ok=True)
    np.save(directory / "windows.npy", windows)
    return replace(WHOLE.dataset, source=directory / "windows.npy", digest=sha256(windows).hexdigest())


def exclude_fold(dataset, test_indices):
    indices = np.setdiff1d(WHOLE.indices, test_indices)
    return TrainingSet(dataset, indices, WHOLE.targets[indices], WHOLE.groups[indices])


def fit_fold(dataset, test_indices, stages=None, **options):
    variant = {"name": "fixed", "extends": "recommended", "embedding": "counted"} | (stages or {})
    return fit_variant(variant, exclude_fold(dataset, test_indices), epochs=2, **options)


@pytest.mark.parametrize(
    ("pooling", "pass_count"),
    [("deviation", 1), ({"use": "spectrum", "whiten": False}, 1), ("log-covariance", 2)],
    ids=["no statistics", "no whitening", "covariances and their logarithms"],
)
def test_folds_seeds_and_heads_share_the_fixed_part(tmp_path, pooling, pass_count):
    dataset, run_count = write_windows(tmp_path), 0
    for head, seed in [("ridge", 0), ("ridge", 1), ("linear", 0)]:
        for fold in FOLDS:
            fit_fold(dataset, fold, {"pooling": pooling, "head": head}, seed=seed).predict(dataset, fold)
            run_count += 1
    assert 0 < sum(BATCH_SIZES) - pass_count * WINDOW_COUNT <= run_count * PROBE_COUNT
    assert len(list(tmp_path.glob("*.features"))) == pass_count


def test_what_follows_a_whitening_is_computed_once_a_fit(tmp_path):
    dataset = write_windows(tmp_path)
    fit_fold(dataset, FOLDS[0]).predict(dataset, FOLDS[0])
    BATCH_SIZES.clear()
    fit_fold(dataset, FOLDS[0], seed=1).predict(dataset, FOLDS[0])
    assert 0 < sum(BATCH_SIZES) - WINDOW_COUNT <= PROBE_COUNT


@pytest.mark.parametrize(
    ("stages", "options"),
    [({}, {"ica": True}), ({"embedding": "fittedgain"}, {}), ({"pooling": "log-variance"}, {})],
    ids=["ica", "fitted embedding", "parameters"],
)
def test_nothing_is_shared_after_a_fitted_step(tmp_path, stages, options):
    dataset = write_windows(tmp_path)
    fit_fold(dataset, FOLDS[0], stages, **options).predict(dataset, FOLDS[0])
    assert [path.name for path in tmp_path.iterdir()] == ["windows.npy"]


def test_seeds_do_not_share_features_that_depend_on_the_seed(tmp_path):
    dataset = write_windows(tmp_path)
    for seed in (0, 1, 0):
        fit_fold(dataset, FOLDS[0], {"embedding": "randomgain", "pooling": "deviation"}, seed=seed)
    assert len(list(tmp_path.glob("*.features"))) == 2


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "stages",
    [{}, {"pooling": ["deviation", "segments"], "spectral": "fir"}, {"pooling": "negatedcovariance"}],
    ids=["recommended", "several bands", "replaced forward"],
)
def test_stored_features_give_the_outputs_of_the_model_and_of_a_fit_in_memory(tmp_path, stages, device):
    dataset, fold = write_windows(tmp_path), FOLDS[1]
    predictor = fit_fold(dataset, fold, stages, device=device, patience=1)
    outputs = predictor.predict(dataset, fold)
    np.testing.assert_allclose(outputs, predictor.model.predict_outputs(dataset.windows, fold), atol=1e-4)
    in_memory = fit_fold(WHOLE.dataset, fold, stages, device=device, patience=1)
    np.testing.assert_allclose(outputs, in_memory.predict(WHOLE.dataset, fold), atol=1e-3)


def test_a_fit_depends_neither_on_held_out_windows_nor_on_earlier_fits(tmp_path):
    dataset, fold = write_windows(tmp_path / "shared"), np.arange(5, 70)
    fit_fold(dataset, FOLDS[2], seed=3).predict(dataset, FOLDS[2])
    windows = WHOLE.dataset.windows.copy()
    windows[fold] = np.nan
    expected = fit_fold(write_windows(tmp_path / "changed", windows), fold).model.state_dict()
    torch.testing.assert_close(fit_fold(dataset, fold).model.state_dict(), expected, atol=0, rtol=0)


def test_a_changed_copy_with_the_same_digest_does_not_read_the_store(tmp_path):
    dataset, fold = write_windows(tmp_path), FOLDS[0]
    predictor, windows = fit_fold(dataset, fold), WHOLE.dataset.windows[::-1].copy()
    stored_outputs = predictor.predict(dataset, fold)
    outputs = predictor.predict(replace(dataset, source=windows), fold)
    assert np.array_equal(outputs, predictor.model.predict_outputs(windows, fold))
    assert not np.allclose(outputs, stored_outputs, atol=0.1)


def test_band_power_is_computed_once_with_identical_predictions(tmp_path, monkeypatch):
    def predict_folds(dataset):
        estimator = references.BandPower()
        return [
            estimator.fit(exclude_fold(dataset, fold), FitContext(0)).predict(dataset, fold) for fold in FOLDS
        ]

    def count_windows(windows, sfreq):
        batch_sizes.append(len(windows))
        return compute(windows, sfreq)

    expected, batch_sizes, compute = predict_folds(WHOLE.dataset), [], references.compute_log_band_power
    monkeypatch.setattr(references, "compute_log_band_power", count_windows)
    assert np.array_equal(predict_folds(write_windows(tmp_path)), expected)
    assert sum(batch_sizes) == WINDOW_COUNT + 2 * len(FOLDS)  # each request has one probe

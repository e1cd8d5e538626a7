"""The estimators of staged variants and of outside models, and fine-tuning."""

import json
import pickle
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn

from helpers import create_tiny_variant
from stsenet.interfaces.model import Model
from stsenet.objectives import Classes
from stsenet.stages import Embedding, Head
from training.fitting import (
    DEVICES,
    SMALL,
    WINDOWING,
    create_small_estimator,
    create_training_set,
    fit_variant,
    predict_all,
    register_variant,
)


class Power(nn.Module):
    def forward(self, x):
        return x.var(2).log()


class TorchPower(Model):
    def build(self):
        return nn.Sequential(Power(), nn.LazyBatchNorm1d(), nn.Linear(self.spec.n_chans, self.spec.n_outputs))


def compute_log_power(windows):
    return np.log(windows.var(2))


class SklearnPower(Model):
    def build(self):
        linear = LogisticRegression() if self.spec.n_outputs > 1 else LinearRegression()
        return make_pipeline(FunctionTransformer(compute_log_power), linear)


class Recorder(Head):
    """Stores what `fit_statistics` receives."""

    def __init__(self, spec):
        super().__init__(spec)
        self.linear = nn.Linear(len(spec.bands) * spec.n_features * spec.n_chans, spec.n_outputs)
        self.register_buffer("summary", torch.zeros(3))

    def fit_statistics(self, batches):
        targets = torch.cat([targets for _, targets in batches]).float()
        self.summary.copy_(
            torch.stack([torch.tensor(len(targets)), targets.mean(), targets.std(correction=0)])
        )

    def forward(self, x):
        return self.linear(x.flatten(1))


@pytest.fixture(params=[None, TorchPower, SklearnPower], ids=["stages", "torch", "sklearn"])
def variant(request):
    return register_variant(request.param, "model") if request.param else create_tiny_variant()


@pytest.mark.parametrize("device", DEVICES)
def test_every_kind_of_variant_classifies_and_regresses(variant, device):
    options = {"epochs": 25, "lr": 0.05, "device": device}
    test_set = create_training_set(("a", "b", "c"), seed=1)
    predictor = fit_variant(variant, create_training_set(("a", "b", "c")), **options)
    probabilities = predict_all(predictor, test_set)
    assert np.allclose(probabilities.sum(1), 1)
    assert (probabilities.argmax(1) == test_set.targets).mean() > 0.8
    assert json.loads(json.dumps(predictor.get_details()))["parameters"] > 0
    assert predictor.model.labels == ["a", "b", "c"]

    test_set = create_training_set((), seed=1)
    values = predict_all(fit_variant(variant, create_training_set(()), **options), test_set)
    assert values.shape == (46, 1)
    assert r2_score(test_set.targets, values[:, 0]) > 0.7


@pytest.mark.parametrize("options", [{"patience": 1}, {"ica": True}])
def test_a_fit_reads_only_its_own_windows_from_a_file(variant, options, tmp_path):
    whole = create_training_set(window_count=60)
    subset = replace(whole, indices=whole.indices[12:], targets=whole.targets[12:], groups=whole.groups[12:])
    windows = whole.dataset.windows.copy()
    windows[:12] = np.nan
    np.save(tmp_path / "windows.npy", windows)
    poisoned = replace(subset, dataset=replace(whole.dataset, source=tmp_path / "windows.npy"))
    expected = predict_all(fit_variant(variant, subset, **options))
    assert np.array_equal(predict_all(fit_variant(variant, poisoned, **options)), expected)


def test_the_pace_is_measured_and_a_fitting_variant_is_accepted(variant):
    estimator = create_small_estimator(variant)
    estimator.check_fit(WINDOWING, Classes(("a", "b")))
    pace = estimator.measure_pace(WINDOWING, Classes(("a", "b")), 8, "cpu")
    assert pace.parameter_count == fit_variant(variant).get_details()["parameters"]
    assert pace.train_seconds > 0
    assert pace.score_seconds > 0


def test_a_window_that_is_too_short_is_refused():
    with pytest.raises(ValueError, match="too short"):
        create_small_estimator().check_fit(replace(WINDOWING, window_s=1 / 16), Classes(("a", "b")))


def test_the_fingerprint_holds_what_decides_the_result(variant):
    def get_fingerprint(variant, **options):
        return json.dumps(create_small_estimator(variant, **options).fingerprint)

    assert get_fingerprint(variant) == get_fingerprint(variant | {"name": "renamed"})
    assert get_fingerprint(variant) != get_fingerprint(variant, ica=True)
    ignores_epochs = get_fingerprint(variant) == get_fingerprint(variant, epochs=7)
    assert (
        ignores_epochs == (variant["name"] == "sklearnpower") != create_small_estimator(variant).uses_device
    )


def test_a_scikit_learn_model_weighs_classes_equally_and_may_miss_one():
    training_set = create_training_set(("a", "b", "c"))
    targets = np.where(np.arange(46) < 6, 0, 2)
    predictor = fit_variant(register_variant(SklearnPower, "model"), replace(training_set, targets=targets))
    features = compute_log_power(training_set.dataset.windows)
    expected = LogisticRegression(class_weight="balanced").fit(features, targets).predict_proba(features)
    assert np.allclose(predict_all(predictor, training_set), np.insert(expected, 1, 0, axis=1), atol=1e-4)


def test_a_scikit_learn_model_refuses_windows_that_exceed_the_memory(monkeypatch):
    monkeypatch.setattr("stsenet.training.sklearn_estimator.get_available_memory", lambda: 1000)
    with pytest.raises(ValueError, match="reads all 46 training windows at once"):
        fit_variant(register_variant(SklearnPower, "model"))


def test_a_torch_model_trains_when_the_last_class_has_no_window():
    training_set = create_training_set(("a", "b", "c"))
    predictor = fit_variant(create_tiny_variant(), replace(training_set, targets=training_set.targets % 2))
    assert predict_all(predictor).shape == (46, 3)


def test_a_torch_model_with_the_wrong_output_is_refused():
    class Wide(Model):
        def build(self):
            return nn.Sequential(Power(), nn.Linear(3, 5))

    with pytest.raises(ValueError, match=r"wide returns .*2, 5.*not \(2, 2\)"):
        fit_variant(register_variant(Wide, "model"))


def test_statistics_are_fitted_on_standardised_targets_without_the_validation_windows():
    variant = register_variant(Recorder, "head")
    summary = fit_variant(variant, create_training_set(())).model.head.summary
    assert summary.tolist() == pytest.approx([46, 0, 1], abs=1e-4)
    assert fit_variant(variant, create_training_set(window_count=48), patience=1).model.head.summary[0] == 36


def test_the_details_hold_curves_matrices_and_filters():
    details = fit_variant(
        create_tiny_variant(spectral="sinc", head={"use": "hgcn", "depth": 1}), epochs=2
    ).get_details()
    assert len(details["train_loss"]) == 2
    assert details["matrices"]["Learned graph"]["names"] == ["C3", "CZ", "C4"]
    assert details["response"]["before"] != details["response"]["after"] is not None
    assert fit_variant(epochs=1).get_details()["response"]["after"] is None


@pytest.fixture
def initial_model():
    return fit_variant().model


def list_changed_tensors(model, initial_model):
    initial_state = initial_model.state_dict()
    return [key for key, tensor in model.state_dict().items() if not tensor.cpu().equal(initial_state[key])]


@pytest.mark.parametrize("device", DEVICES)
def test_fine_tuning_keeps_frozen_stages_the_spatial_matrix_and_the_initial_model(initial_model, device):
    backup, options = deepcopy(initial_model), {"initial_model": initial_model, "device": device}
    model = fit_variant(SMALL, create_training_set(seed=2), frozen_stages=["embedding"], **options).model
    assert not list_changed_tensors(backup, initial_model)
    changed = list_changed_tensors(model, initial_model)
    assert any(key.startswith("head") for key in changed)
    assert not any(key.startswith(("frontend.embedding", "spatial")) for key in changed)
    assert all(parameter.requires_grad for parameter in model.parameters())
    unfrozen = list_changed_tensors(fit_variant(SMALL, create_training_set(seed=2), **options).model, backup)
    assert any(key.startswith("frontend.embedding") and key.endswith("running_mean") for key in unfrozen)


@pytest.mark.parametrize("labels", [("a", "b"), ("x", "y"), ("a", "b", "c"), ()])
def test_the_last_layer_is_new_when_the_classes_differ(initial_model, labels):
    training_set = create_training_set(labels)
    model = fit_variant(SMALL, training_set, initial_model=initial_model, seed=1, lr=1e-12, epochs=1).model
    assert model.labels == list(labels)
    initial_parameters = dict(initial_model.named_parameters())
    new = [
        name
        for name, value in model.named_parameters()
        if value.shape != initial_parameters[name].shape or not value.allclose(initial_parameters[name])
    ]
    assert new == ([] if labels == ("a", "b") else ["head.linear.weight", "head.linear.bias"])


@pytest.mark.parametrize(("frozen_stages", "head_window_count"), [((), 30), (["head"], 46)])
def test_fine_tuning_fits_again_only_the_statistics_of_an_unfrozen_head(frozen_stages, head_window_count):
    class Counter(Embedding):
        def __init__(self, spec):
            super().__init__(spec)
            self.register_buffer("window_count", torch.zeros(()))

        def fit_statistics(self, batches):
            self.window_count.fill_(sum(len(targets) for _, targets in batches))

        def forward(self, x):
            return x

    variant = register_variant(Counter, "embedding") | {"head": register_variant(Recorder, "head")["head"]}
    options = {"initial_model": fit_variant(variant).model, "frozen_stages": frozen_stages}
    model = fit_variant(variant, create_training_set(window_count=30), **options).model
    assert (model.frontend.embedding.window_count, model.head.summary[0]) == (46, head_window_count)


def test_fine_tuning_refuses_what_cannot_work(initial_model):
    with pytest.raises(ValueError, match="Did you mean 'embedding'"):
        create_small_estimator(initial_model=initial_model, frozen_stages=["embeding"])
    with pytest.raises(ValueError, match="needs a trained model"):
        create_small_estimator(frozen_stages=["head"])
    estimator = create_small_estimator(initial_model=initial_model, frozen_stages=["head"])
    with pytest.raises(ValueError, match="head cannot be frozen"):
        estimator.check_fit(WINDOWING, Classes(("x", "y")))
    with pytest.raises(ValueError, match=r"Set data\.channels"):
        estimator.check_fit(
            replace(WINDOWING, channels=("C4", "CZ", "C3"), output_channels=()), Classes(("a", "b"))
        )
    with pytest.raises(ValueError, match="does not fit tiny"):
        create_small_estimator(create_tiny_variant(), initial_model=initial_model).check_fit(
            WINDOWING, Classes(("a", "b"))
        )


def test_the_fingerprint_follows_the_initial_weights_and_survives_pickling(initial_model):
    estimator = create_small_estimator(initial_model=initial_model)
    assert pickle.loads(pickle.dumps(estimator)).fingerprint == estimator.fingerprint
    assert (
        create_small_estimator(initial_model=fit_variant(seed=1).model).fingerprint != estimator.fingerprint
    )

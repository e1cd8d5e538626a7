"""Features are cached only if each epoch would compute the same ones."""

import random

import numpy as np
import pytest
import torch

import stsenet
from stsenet.model.trained import create_trained_model
from stsenet.objectives import Classes
from stsenet.registry.variants import resolve_variant
from stsenet.stages import Embedding
from stsenet.training import feature_cache, torch_estimator
from stsenet.training.feature_cache import can_cache_features
from training.fitting import create_training_set, fit_variant, predict_all, register_variant


class Augmentation(Embedding):
    """Negates the signal so rarely that no single batch shows it."""

    def __init__(self, spec):
        super().__init__(spec)
        self.rng, self.step_count = np.random.default_rng(0), 0
        self.register_buffer("batch_count", torch.zeros(()))

    def forward(self, x):
        return -x if self.training and self.is_active() else x

    def is_active(self):
        return False


class PythonRandom(Augmentation):
    def is_active(self):
        return random.random() < 1e-9


class NumpyRandom(Augmentation):
    def is_active(self):
        return np.random.rand() < 1e-9


class OwnGenerator(Augmentation):
    def is_active(self):
        return self.rng.random() < 1e-9


class AttributeSchedule(Augmentation):
    def is_active(self):
        self.step_count += 1
        return self.step_count > 100


class BufferSchedule(Augmentation):
    def is_active(self):
        return self.batch_count.add_(1) > 100


@pytest.mark.parametrize(
    "factory",
    [None, Augmentation, PythonRandom, NumpyRandom, OwnGenerator, AttributeSchedule, BufferSchedule],
)
def test_a_front_end_that_advances_any_state_is_not_cached(factory):
    variant = resolve_variant("recommended").to_dict()
    if factory:
        stsenet.register(factory, name := factory.__name__.lower())
        variant |= {"name": name, "embedding": name}
    options = {"n_times": 64, "amplitude_uv": None}
    model = create_trained_model(
        resolve_variant(variant), np.eye(2), 64, Classes(("a", "b")), None, **options
    )
    assert can_cache_features(model, torch.randn(2, 2, 64)) == (factory in (None, Augmentation))


@pytest.mark.parametrize("labels", [("a", "b"), ()])
def test_frozen_features_are_computed_once_in_memory_and_on_disk(monkeypatch, labels):
    class Counted(Embedding):
        window_count = 0

        def forward(self, x):
            Counted.window_count += len(x)
            return x

    variant, training_set = register_variant(Counted, "embedding"), create_training_set(labels)
    initial_model = fit_variant(variant, training_set, epochs=1).model
    frozen_stages = ["embedding", "spectral", "temporal", "gcse", "pooling"]

    def fit_and_count():
        Counted.window_count = 0
        options = {"epochs": 5, "initial_model": initial_model, "frozen_stages": frozen_stages}
        predictor = fit_variant(variant, training_set, **options)
        return Counted.window_count, predict_all(predictor)

    memory_count, memory_outputs = fit_and_count()
    monkeypatch.setattr(feature_cache, "MAX_CACHE_BYTES", 0)
    disk_count, disk_outputs = fit_and_count()
    monkeypatch.setattr(torch_estimator, "can_cache_features", lambda *_: False)
    uncached_count, uncached_outputs = fit_and_count()
    assert memory_count == disk_count == 46 + 1  # one window checks the shapes
    assert uncached_count > 5 * 46
    assert np.array_equal(memory_outputs, disk_outputs)
    assert np.allclose(memory_outputs, uncached_outputs, rtol=1e-5, atol=1e-5)

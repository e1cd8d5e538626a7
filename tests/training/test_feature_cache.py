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
from stsenet.training.batches import ResidentSource
from stsenet.training.feature_cache import cache_features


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
    source = ResidentSource(torch.randn(4, 2, 64), torch.arange(4) % 2)
    module, _ = cache_features(model, source, 4)
    assert (module is not model) == (factory in (None, Augmentation))

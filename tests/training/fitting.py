"""Small training sets, and a call that fits a variant on one."""

import numpy as np
import pandas as pd
import pytest

import stsenet
from helpers import create_tiny_variant
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import restore_objective
from stsenet.registry.variants import resolve_variant
from stsenet.training.estimator import FitContext, TrainingSet, ignore_progress
from stsenet.training.settings import TrainingSettings
from stsenet.training.variant_estimator import create_estimator

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
WINDOWING = Windowing(("C3", "CZ", "C4"), 64.0, 1.0, 1.0)
SMALL = create_tiny_variant("small", embedding="residual", head={"use": "linear", "dropout": 0.3})
"""Has batch norms, dropout, and parameters on both sides of the pooling."""


def create_training_set(labels=("a", "b"), window_count=46, seed=0):
    """Noise with a 10 Hz tone on C3, whose amplitude grows with the target. No labels is regression."""
    rng = np.random.default_rng(seed)
    levels = np.arange(window_count) % len(labels) if labels else rng.uniform(0, 2, window_count)
    windows = 10 * rng.standard_normal((window_count, 3, 64))
    phases = 2 * np.pi * (10 * np.arange(64) / 64 + rng.uniform(size=(window_count, 1)))
    windows[:, 0] += 20 * 2.0 ** levels[:, None] * np.sin(phases)
    targets, indices = levels if labels else 500 + 30 * levels, np.arange(window_count)
    dataset = WindowDataset(
        windows.astype(np.float32),
        pd.DataFrame({"target": targets}),
        64.0,
        restore_objective(labels),
        WINDOWING,
    )
    return TrainingSet(dataset, indices, targets, indices // 6)


def create_small_estimator(variant=SMALL, *, initial_model=None, frozen_stages=(), ica=False, **settings):
    settings = TrainingSettings(**{"epochs": 3, "batch_size": 16} | settings)
    options = {"ica": ica, "initial_model": initial_model, "frozen_stages": frozen_stages}
    return create_estimator(resolve_variant(variant), settings, **options)


def fit_variant(
    variant=SMALL, training_set=None, *, seed=0, device="cpu", report_progress=ignore_progress, **options
):
    context = FitContext(seed, device, report_progress)
    return create_small_estimator(variant, **options).fit(training_set or create_training_set(), context)


def predict_all(predictor, training_set=None):
    training_set = training_set or create_training_set(seed=1)
    return predictor.predict(training_set.dataset, training_set.indices)


def register_variant(factory, stage):
    """Return `SMALL` with this class as one stage, or a variant with it as the model."""
    stsenet.register(factory, name := factory.__name__.lower())
    return {"name": name, "model": name} if stage == "model" else SMALL | {stage: name}

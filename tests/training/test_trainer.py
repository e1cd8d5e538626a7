"""The training loop, against the same recipe written with torch's optimiser and scheduler."""

import random
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import stsenet
from helpers import create_tiny_variant
from stsenet.objectives import Classes
from stsenet.stages import Embedding
from stsenet.training.batches import ResidentSource, split_batches
from stsenet.training.scope import FitScope
from stsenet.training.settings import TrainingSettings
from stsenet.training.trainer import Trainer
from stsenet.training.validation import split_validation_groups
from training.fitting import DEVICES, create_training_set, fit_variant, predict_all, register_variant


class ComplexFilter(Embedding):
    lr_scale, weight_decay = 0.3, False

    def __init__(self, spec):
        super().__init__(spec)
        self.gains = nn.Parameter(1 + 0.1 * torch.randn(33, dtype=torch.complex64))
        self.unused = nn.Parameter(torch.ones(2))
        self.norm = nn.BatchNorm2d(1)

    def forward(self, x):
        return self.norm(torch.fft.irfft(torch.fft.rfft(x) * self.gains)).tanh()


class HostNoise(Embedding):
    def forward(self, x):
        return x * (1 + self.training * (np.random.rand() + random.random() + torch.rand(()).item()))


def train_with_torch(model, inputs, targets, recipe, rng):
    embedding = list(model.frontend.embedding.parameters())
    others = [p for p in model.parameters() if not any(p is q for q in embedding)]
    groups = [{"params": embedding, "lr": 0.3 * recipe.lr, "weight_decay": 0}, {"params": others}]
    optimizer = torch.optim.AdamW(groups, recipe.lr, weight_decay=recipe.weight_decay, foreach=False)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3 * recipe.epochs)
    weights, curve = len(targets) / (2 * targets.bincount()), []
    for _ in range(recipe.epochs):
        curve.append(0)
        for rows in np.array_split(rng.permutation(len(inputs)), 3):
            optimizer.zero_grad()
            loss = (
                weights[targets[rows]] * F.cross_entropy(model(inputs[rows]), targets[rows], reduction="none")
            ).mean()
            loss.backward()
            optimizer.step()
            scheduler.step()
            curve[-1] += loss.item() * len(rows) / len(inputs)
    batches = np.array_split(rng.permutation(len(inputs)), 3)
    torch.optim.swa_utils.update_bn((inputs[rows] for rows in batches), model)
    return curve


@pytest.mark.parametrize("device", DEVICES)
def test_the_recipe_is_torchs_adamw_with_cosine_decay_also_for_complex_parameters(device):
    variant = register_variant(ComplexFilter, "embedding") | {"head": {"use": "linear", "dropout": 0}}
    model = stsenet.Network(variant, n_chans=3, sfreq=64).to(device)
    inputs, targets = torch.randn(46, 3, 64).to(device), (torch.arange(46) % 4 == 0).long().to(device)
    expected_model, recipe = deepcopy(model), TrainingSettings(epochs=6, batch_size=16, weight_decay=2)
    expected_curve = train_with_torch(expected_model, inputs, targets, recipe, np.random.default_rng(0))

    loss, source = (
        Classes(("a", "b")).create_loss(targets.cpu().numpy()).to(device),
        ResidentSource(inputs, targets),
    )
    trainer = Trainer(model, loss, source, recipe, FitScope(0, device), np.random.default_rng(0))
    assert trainer.fit(np.arange(46)) == {"train_loss": pytest.approx(expected_curve, rel=1e-4)}
    torch.testing.assert_close(model.state_dict(), expected_model.state_dict(), atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_seed_decides_the_fit_and_the_callers_generators_are_untouched(device):
    def get_states():
        device_state = torch.cuda.get_rng_state() if device == "cuda" else torch.zeros(1)
        return torch.get_rng_state().tolist(), device_state.tolist(), np.random.rand(), random.random()

    def reseed(seed):
        for set_seed in (torch.manual_seed, np.random.seed, random.seed):
            set_seed(seed)

    variant = register_variant(HostNoise, "embedding")
    reseed(1)
    expected_states = get_states()
    reseed(1)
    predictor = fit_variant(variant, device=device)
    outputs, _ = predict_all(predictor), predictor.get_details()
    assert get_states() == expected_states
    reseed(2)
    assert np.array_equal(predict_all(fit_variant(variant, device=device)), outputs)
    assert not np.allclose(predict_all(fit_variant(variant, device=device, seed=1)), outputs)


@pytest.mark.parametrize("device", DEVICES)
def test_a_scope_continues_its_sequences_when_it_is_reused_or_nested(device):
    def draw_numbers():
        return random.random(), np.random.rand(), torch.rand(()).item(), torch.rand((), device=device).item()

    for set_seed in (torch.manual_seed, np.random.seed, random.seed):
        set_seed(7)
    expected, scope = [draw_numbers() for _ in range(3)], FitScope(7, device)
    with scope:
        with scope:
            actual = [draw_numbers()]
        actual.append(draw_numbers())
    draw_numbers()
    with scope:
        assert [*actual, draw_numbers()] == expected


@pytest.mark.parametrize("device", DEVICES)
def test_early_stopping_restores_the_best_epoch(device):
    training_set = create_training_set(window_count=48)
    training_set = replace(training_set, targets=np.random.default_rng(0).permutation(training_set.targets))
    predictor = fit_variant(
        create_tiny_variant(), training_set, epochs=200, patience=3, lr=0.05, batch_size=48, device=device
    )
    losses = predictor.history["valid_loss"]
    assert len(losses) == len(predictor.history["train_loss"]) == np.argmin(losses) + 1 + 3 < 200


def test_the_restored_weights_have_the_lowest_validation_loss():
    inputs, targets = torch.randn(40, 30), torch.arange(40) % 2
    model, loss = nn.Linear(30, 2), nn.CrossEntropyLoss()
    recipe, rng = TrainingSettings(epochs=100, patience=4, lr=0.05), np.random.default_rng(0)
    trainer = Trainer(model, loss, ResidentSource(inputs, targets), recipe, FitScope(0, "cpu"), rng)
    losses = trainer.fit(np.arange(30), np.arange(30, 40))["valid_loss"]
    assert loss(model(inputs[30:]), targets[30:]).item() == pytest.approx(min(losses), rel=2e-4)
    assert min(losses) < losses[-1]


@pytest.mark.parametrize("device", DEVICES)
def test_divergence_names_the_epoch_and_the_setting(device):
    with pytest.raises(ValueError, match=r"diverged in epoch \d\. Lower train\.lr"):
        fit_variant(lr=1e30, device=device)


def test_progress_rises_to_one():
    fractions = []
    fit_variant(epochs=2, report_progress=fractions.append)
    assert fractions == pytest.approx([1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 1, 1])


def test_a_model_without_trainable_parameters_runs_no_epoch():
    model, calls = nn.Linear(3, 2).requires_grad_(False), []
    model.register_forward_hook(lambda *_: calls.append(1))
    source, rng = ResidentSource(torch.randn(8, 3), torch.arange(8) % 2), np.random.default_rng(0)
    trainer = Trainer(model, nn.CrossEntropyLoss(), source, TrainingSettings(), FitScope(0, "cpu"), rng)
    assert trainer.fit(np.arange(8)) == {}
    assert not calls


def test_the_trainer_creates_no_float64_which_mps_lacks():
    class RefuseFloat64(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            assert torch.float64 not in [getattr(leaf, "dtype", None) for leaf in tree_leaves(result)], func
            return result

    model = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2))
    inputs, targets = torch.randn(20, 3), np.arange(20) % 2
    recipe, rng = TrainingSettings(epochs=1, patience=1), np.random.default_rng(0)
    with RefuseFloat64():
        source, loss = (
            ResidentSource(inputs, torch.from_numpy(targets)),
            Classes(("a", "b")).create_loss(targets),
        )
        history = Trainer(model, loss, source, recipe, FitScope(0, "cpu"), rng).fit(
            *np.split(np.arange(20), 2)
        )
    assert len(history["valid_loss"]) == 1


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="needs torch 2.9")
@pytest.mark.parametrize("device", DEVICES)
def test_training_works_with_ieee_precision_and_leaves_cudnn_as_it_was(device):
    cudnn = torch.backends.cudnn
    outer_precision, cudnn.conv.fp32_precision = cudnn.conv.fp32_precision, "ieee"
    try:
        assert np.isfinite(predict_all(fit_variant(device=device))).all()
        assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("ieee", False)
    finally:
        cudnn.conv.fp32_precision = outer_precision


def test_training_works_while_gradients_are_disabled():
    with torch.no_grad():
        outputs = predict_all(fit_variant())
    assert np.array_equal(outputs, predict_all(fit_variant()))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 300), st.integers(1, 40))
def test_batches_are_equal_and_hold_every_row_once(row_count, batch_size):
    batches = split_batches(np.arange(row_count), batch_size)
    sizes = [len(batch) for batch in batches]
    assert np.concatenate(batches).tolist() == list(range(row_count))
    assert max(sizes) <= min(batch_size, min(sizes) + 1)
    assert (len(batches) - 1) * batch_size < row_count


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(2, 15), st.integers(2, 15), st.integers(0, 100))
def test_validation_keeps_groups_whole_with_every_class_on_both_sides(patient_count, control_count, seed):
    groups = np.repeat(np.arange(patient_count + control_count), 3)
    targets = (groups < patient_count).astype(int)
    is_validation = split_validation_groups(groups, targets, np.random.default_rng(seed))
    assert set(groups[is_validation]).isdisjoint(groups[~is_validation])
    assert set(targets[is_validation]) == set(targets[~is_validation]) == {0, 1}
    assert len(set(groups[is_validation])) <= np.ceil((patient_count + control_count) / 5) + 1


def test_too_few_groups_for_validation_are_refused():
    with pytest.raises(ValueError, match=r"Leave out train\.patience"):
        split_validation_groups(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 1]), np.random.default_rng(0))

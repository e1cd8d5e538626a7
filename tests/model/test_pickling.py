"""Trained models whose modules have torch parametrizations can be pickled and copied."""

import copy
import io
import pickle

import joblib
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

import stsenet
from stsenet.interfaces.model import Model

X, Y = np.random.default_rng(0).normal(0, 20, (8, 3, 128)), np.arange(8) % 2


class Constrained(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.convolution = parametrizations.weight_norm(nn.Conv1d(spec.n_chans, 4, 16, 16))
        self.recurrence = parametrizations.orthogonal(nn.GRU(4, 4, batch_first=True), "weight_hh_l0")
        self.linear = parametrizations.spectral_norm(nn.Linear(4, spec.n_outputs))

    def forward(self, x):
        return self.linear(self.recurrence(self.convolution(x).transpose(1, 2))[0][:, -1])


class ConstrainedModel(Model):
    def build(self):
        return Constrained(self.spec)


def copy_with_joblib(value):
    joblib.dump(value, buffer := io.BytesIO())
    return joblib.load(io.BytesIO(buffer.getvalue()))


def copy_with_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("copy_value", [copy_with_pickle, copy_with_joblib, copy.deepcopy])
@pytest.mark.parametrize("name", ["eegnet", "constrained"])
def test_a_copy_predicts_the_same_and_has_independent_weights(name, copy_value):
    stsenet.register(ConstrainedModel, "constrained")
    classifier = stsenet.Classifier({"model": name}, sfreq=128, epochs=1, device="cpu").fit(X, Y)
    expected, keys = classifier.predict_proba(X), list(classifier.network_.state_dict())
    assert any(".parametrizations." in key for key in keys)

    restored = copy_value(copy_value(classifier))
    assert list(restored.network_.state_dict()) == keys
    np.testing.assert_array_equal(restored.predict_proba(X), expected)

    with torch.no_grad():
        for key, weight in restored.network_.named_parameters():
            if ".parametrizations." in key:
                weight.add_(0.1)
    assert not np.array_equal(restored.predict_proba(X), expected)
    np.testing.assert_array_equal(classifier.predict_proba(X), expected)

"""`Network` inside other libraries' training loops."""

import mne
import numpy as np
import pytest
import torch
from skorch import NeuralNetClassifier

import stsenet
from helpers import create_tiny_variant

TARGETS = np.arange(48) % 2
MICROVOLTS = np.random.default_rng(0).normal(0, 10, (48, 3, 128))
MICROVOLTS[TARGETS == 1] += 20 * np.sin(np.arange(128))
TRAINING = {"criterion": torch.nn.CrossEntropyLoss, "lr": 0.1, "batch_size": 16, "train_split": None}


def test_skorch_refuses_volts_and_learns_from_microvolts():
    arguments = {"module__variant": create_tiny_variant(), "module__n_chans": 3, "module__sfreq": 64}
    classifier = NeuralNetClassifier(stsenet.Network, verbose=0, **TRAINING, **arguments)
    with pytest.raises(ValueError, match=r"volts.*1e6"):
        classifier.fit(1e-6 * MICROVOLTS + 0.03, TARGETS)
    assert classifier.fit(MICROVOLTS, TARGETS).score(MICROVOLTS, TARGETS) == 1
    with pytest.raises(ValueError, match="volts"):
        classifier.predict(1e-6 * MICROVOLTS)


def test_braindecode_learns_from_epochs_and_refuses_an_array_in_volts():
    from braindecode import EEGClassifier

    epochs = mne.EpochsArray(
        1e-6 * MICROVOLTS, mne.create_info(["C3", "Cz", "C4"], 64, "eeg"), verbose="error"
    )
    classifier = EEGClassifier(stsenet.Network, module__variant=create_tiny_variant(), verbose=0, **TRAINING)
    assert (classifier.fit(epochs, TARGETS).predict(epochs) == TARGETS).all()  # it converts Epochs to µV
    with pytest.raises(ValueError, match="volts"):
        classifier.set_params(module__sfreq=64).fit(epochs.get_data(), TARGETS)


def test_flat_input_is_accepted():
    network, x = stsenet.Network("paper", 3, 64), torch.randn(4, 3, 128)
    x[:, :2] = 0.1
    x[:3] = 0
    for windows in (x, torch.zeros_like(x), torch.full_like(x, 0.1)):
        assert network(windows).isfinite().all()

import numpy as np
import pytest
import torch

from stsenet.objectives import Classes


@pytest.mark.parametrize("period", [2, 100, 500])
def test_each_class_has_half_of_the_gradient_over_an_epoch_of_small_batches(period):
    targets = (np.arange(4000) % period == 0).astype(int)
    logits = torch.zeros(4000, 2, requires_grad=True)
    loss = Classes(("common", "rare")).create_loss(targets)
    for rows in np.array_split(np.random.default_rng(0).permutation(4000), 125):
        loss(logits[rows], torch.from_numpy(targets[rows])).backward()
    gradients = logits.grad.abs().sum(1).numpy()
    assert gradients[targets == 1].sum() / gradients.sum() == pytest.approx(0.5)

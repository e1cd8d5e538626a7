import numpy as np
import pytest
import torch

from stsenet.objectives import Classes, Numbers


@pytest.mark.parametrize("period", [2, 100, 500])
def test_each_class_has_half_of_the_gradient_over_an_epoch_of_small_batches(period):
    targets = (np.arange(4000) % period == 0).astype(int)
    logits = torch.zeros(4000, 2, requires_grad=True)
    loss = Classes(("common", "rare")).create_loss(targets)
    for rows in np.array_split(np.random.default_rng(0).permutation(4000), 125):
        loss(logits[rows], torch.from_numpy(targets[rows])).backward()
    gradients = logits.grad.abs().sum(1).numpy()
    assert gradients[targets == 1].sum() / gradients.sum() == pytest.approx(0.5)


def test_labels_become_targets():
    objective, targets = Classes.encode_labels(["rest", "NA", "rest"])
    assert (objective.labels, targets.tolist()) == (("NA", "rest"), [1, 0, 1])
    objective, targets = Numbers.encode_labels(["1e3", "-2.5"])
    assert (objective.labels, targets.tolist()) == ((), [1000, -2.5])


@pytest.mark.parametrize(
    ("objective", "labels", "message"),
    [
        (Classes, ["1", "1"], "one class only"),
        (Numbers, ["1", "1"], "Every label"),
        (Numbers, ["1e-12", "3e-12"], "smaller unit"),
    ],
)
def test_labels_that_do_not_differ_are_refused(objective, labels, message):
    with pytest.raises(ValueError, match=message):
        objective.encode_labels(labels)

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix, roc_auc_score

from stsenet.metrics.classification import compute_kappa, compute_votes, decompose_auc


@pytest.mark.parametrize("seed", range(10))
def test_auc_and_kappa_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    targets, probabilities = (
        rng.choice([0, 1, 3], 40),
        rng.random((40, 4)).round(1),
    )  # ties; class 2 is absent
    expected = np.mean([roc_auc_score(targets == label, probabilities[:, label]) for label in (0, 1, 3)])
    assert decompose_auc(targets, probabilities).mean() == pytest.approx(expected)
    predictions = probabilities.argmax(axis=1)
    assert compute_kappa(confusion_matrix(targets, predictions)) == pytest.approx(
        cohen_kappa_score(targets, predictions)
    )


def test_the_auc_values_give_its_standard_error():
    rng, targets = np.random.default_rng(0), (np.arange(100) < 30).astype(int)
    samples = rng.normal(size=(1000, 100)) + targets
    values = np.array([decompose_auc(targets, np.column_stack([-sample, sample])) for sample in samples])
    assert values.std(axis=1).mean() / 10 == pytest.approx(values.mean(axis=1).std(), rel=0.08)


def test_one_class_has_no_auc():
    assert decompose_auc(np.ones(3, int), np.full((3, 2), 0.5)) is None


def test_a_tie_shares_its_vote():
    assert compute_votes(np.array([[0.4, 0.4, 0.2], [0.1, 0.2, 0.7]])).tolist() == [[0.5, 0.5, 0], [0, 0, 1]]

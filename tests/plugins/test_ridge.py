"""The heads `ridge` and `kernel-stack`, and the variant `recommended`."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn import linear_model
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.metrics.pairwise import rbf_kernel
from skorch import NeuralNetClassifier

import stsenet
from stsenet.stages import Band, Spec, TrainingBatches
from stsenet_plugins.head import ridge, stacking
from stsenet_plugins.head.kernel import whiten_kernel
from stsenet_plugins.head.kernel_stack import KernelStack
from stsenet_plugins.head.stacking import assign_folds, solve_ridge

HEADS = (ridge.Ridge, KernelStack)


def create_head(branches, n_outputs=2, factory=ridge.Ridge):
    return factory(Spec(sum(branches), 1, 128, (Band("all", 0, 64, 1),), branches, n_outputs))


@pytest.fixture(params=HEADS)
def factory(request):
    return request.param


def fit_head(head, features, targets, groups=None):
    pairs = list(zip(features[..., None, None].split(32), targets.split(32), strict=True))
    with torch.no_grad():
        head.fit_statistics(TrainingBatches(lambda: iter(pairs), groups))
    return head.eval().requires_grad_(False)


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [(40, 7), (7, 40)])
def test_ridge_solution_equals_scikit_learn(shape, monkeypatch):
    monkeypatch.setattr(stacking, "TOLERANCE", 1e-12)
    x, y = torch.randn(shape).double(), torch.randn(shape[0], 3).double()
    sample_weights, scales = torch.rand(2, shape[0]).double(), 1 + torch.rand(2, shape[1]).double()
    for actual, weights, scale in zip(
        solve_ridge(x, y, sample_weights, 2.5, scales), sample_weights, scales, strict=True
    ):
        expected = linear_model.Ridge(2.5, fit_intercept=False).fit(x * scale, y, weights).coef_
        np.testing.assert_allclose(actual, expected * scale.numpy(), atol=1e-10)


def test_folds_keep_groups_whole_and_spread_classes():
    groups = torch.arange(100) // 10
    folds = assign_folds(groups % 2, groups)
    assert all(len(folds[groups == group].unique()) == 1 for group in range(10))
    assert all((groups % 2)[folds == fold].sum() == 10 for fold in range(5))


@pytest.mark.parametrize(
    "groups", [None, torch.zeros(20), torch.arange(20), torch.tensor([0] * 10 + [1] * 5 + [2] * 5)]
)
def test_folds_are_contiguous_in_each_class_without_usable_groups(groups):
    assert assign_folds(torch.arange(20) // 10, groups).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4] * 2


def test_regression_finds_one_feature_among_thousands(factory):
    features = torch.randn(400, 3000)
    targets = features[:, 7] + 0.3 * torch.randn(400)
    head = fit_head(create_head((2000, 1000), 1, factory), features[:200], targets[:200])
    assert r2_score(targets[200:], head(features[200:])[:, 0]) > 0.8


def test_branch_that_only_identifies_groups_is_discounted():
    groups = torch.arange(1200) // 20
    classes, fingerprints = groups % 2, 3 * torch.randn(60, 200)[groups] + torch.randn(1200, 200)
    informative = torch.randn(1200, 50) + 0.3 * classes[:, None]
    features = torch.cat((fingerprints, informative), 1)
    accuracies = [
        balanced_accuracy_score(
            classes[400:],
            fit_head(create_head((200, 50)), features[:400], classes[:400], known)(features[400:]).argmax(1),
        )
        for known in (groups[:400], torch.arange(400) % 20)
    ]
    assert accuracies[0] > 0.75
    assert accuracies[1] < accuracies[0] - 0.05


@pytest.mark.parametrize("effect", [0, 0.2])
def test_probabilities_are_calibrated_for_equal_class_weights(effect, factory):
    classes = torch.cat((torch.arange(600) % 5 == 0, torch.arange(4000) % 2 == 0)).long()
    features = torch.randn(4600, 100) + effect * classes[:, None]
    probabilities = fit_head(create_head((100,), 2, factory), features[:600], classes[:600])(
        features[600:]
    ).softmax(1)
    confidences, predictions = probabilities.max(1)
    assert confidences.mean() == pytest.approx(balanced_accuracy_score(classes[600:], predictions), abs=0.05)
    assert predictions.float().mean() == pytest.approx(0.5, abs=0.1)


def test_fit_works_with_float64_as_default_dtype(factory):
    features, classes = torch.randn(40, 5) + 3 * (torch.arange(40) % 2)[:, None], torch.arange(40) % 2
    torch.set_default_dtype(torch.float64)
    try:
        head = fit_head(create_head((3, 2), 2, factory), features.double(), classes)
    finally:
        torch.set_default_dtype(torch.float32)
    assert head(features.double()).argmax(1).equal(classes)


@pytest.mark.parametrize("classes", [[0], [0, 1], [0, 0, 0, 2], [1, 1, 1]], ids=str)
def test_tiny_training_set_gives_finite_logits(classes, factory):
    head = fit_head(create_head((3, 2), 3, factory), torch.randn(len(classes), 5), torch.tensor(classes))
    assert head(torch.randn(4, 5)).isfinite().all()


def test_second_fit_keeps_what_transfers_and_drops_what_does_not(factory):
    classes = torch.arange(1530) % 2
    features = torch.randn(1530, 200) + 0.25 * classes[:, None]
    scores = []
    for first_classes in (classes, torch.randint(2, (1530,))):
        head = fit_head(create_head((200,), 2, factory), features[:500], first_classes[:500])
        fit_head(head, features[500:530], classes[500:530])
        scores.append(balanced_accuracy_score(classes[530:], head(features[530:]).argmax(1)))
    assert scores[0] > 0.88 > scores[1] > 0.65


def test_kernels_find_what_no_linear_view_can():
    features = torch.randn(1200, 8)
    classes = (features[:, 0] * features[:, 1] > 0).long()
    heads = (fit_head(create_head((2, 6), factory=cls), features[:600], classes[:600]) for cls in HEADS)
    linear, kernel = (
        balanced_accuracy_score(classes[600:], head(features[600:]).argmax(1)) for head in heads
    )
    assert linear < 0.6
    assert kernel > 0.9


def test_kernel_on_all_windows_as_landmarks_equals_kernel_ridge_regression():
    x, y = torch.randn(60, 3), torch.randn(60, 1)
    gram = torch.as_tensor(rbf_kernel(x, gamma=0.5))
    design = gram @ whiten_kernel(gram)
    weight = solve_ridge(design, y, torch.ones(1, 60), 0.5, torch.ones(1))[0].T
    expected = KernelRidge(0.5, kernel="rbf", gamma=0.5).fit(x, y).predict(x)
    np.testing.assert_allclose(design @ weight, expected, atol=0.02)


@pytest.mark.parametrize("window_count", [4, 40, 2000])
def test_the_state_has_a_fixed_size_and_holds_no_window(window_count):
    features, head = torch.randn(window_count, 30), create_head((10, 20), factory=KernelStack)
    shapes = [tensor.shape for tensor in head.state_dict().values()]
    fit_head(head, features, torch.arange(window_count) % 2)
    assert [tensor.shape for tensor in head.state_dict().values()] == shapes
    assert torch.cdist(head.landmarks, ridge._standardize(features, head.mean, head.variance)).min() > 1


def test_every_window_is_fitted():
    pairs = [(chunk[:, None].expand(-1, 5000).float(), chunk % 2) for chunk in torch.arange(5000).split(500)]
    features, _ = ridge.collect_windows(TrainingBatches(lambda: iter(pairs)))
    assert features[:, 0].tolist() == list(range(5000))


def test_recommended_runs_no_epoch_unless_its_front_end_has_parameters():
    x, classes = (tensor.numpy() for tensor in create_tone_windows(20))
    assert stsenet.Classifier("recommended", sfreq=64, patience=2).fit(x, classes).history_ == {}
    trained = stsenet.Classifier({"extends": "recommended", "embedding": "residual"}, sfreq=64, epochs=2)
    assert len(trained.fit(x, classes).history_["train_loss"]) == 2


def create_tone_windows(window_count):
    classes, x = torch.arange(window_count) % 2, torch.randn(window_count, 4, 128)
    phases = 2 * torch.pi * (10 * torch.arange(128) / 64 + torch.rand(window_count, 1))
    x[:, 1] += classes[:, None] * phases.sin()
    return x, classes


@pytest.mark.parametrize(
    "stages",
    [
        {},
        {"spectral": {"use": "fir", "bands": {"mu": [8, 13], "beta": [13, 30]}}},
        {"pooling": ["log-covariance"]},
        {"pooling": ["spectrum", "log-variance"]},
        {"embedding": "residual", "gcse": "spatial"},
    ],
    ids=str,
)
def test_recommended_learns_from_36_windows(stages):
    x, classes = (tensor.numpy() for tensor in create_tone_windows(136))
    classifier = stsenet.Classifier({"extends": "recommended", **stages}, sfreq=64, epochs=2)
    assert classifier.fit(x[:36], classes[:36]).score(x[36:], classes[36:]) > 0.9


def test_recommended_trains_in_skorch_without_fitted_statistics():
    x, classes = create_tone_windows(300)
    x *= 30  # µV
    network = stsenet.Network("recommended", 4, 64)
    options = {"max_epochs": 8, "batch_size": 32, "train_split": None, "verbose": 0}
    net = NeuralNetClassifier(network, criterion=torch.nn.CrossEntropyLoss, **options).fit(
        x[:200], classes[:200]
    )
    assert F.cross_entropy(net.forward(x[200:]), classes[200:]) < 0.5
    assert net.score(x[200:], classes[200:]) > 0.9

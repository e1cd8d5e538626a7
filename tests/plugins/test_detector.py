"""The components of `detector` against definitions in float64."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy import signal, special, stats
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge

from stsenet.stages import Band, Spec, TrainingBatches
from stsenet_plugins.context.background import Background
from stsenet_plugins.context.quantiles import ChannelQuantiles
from stsenet_plugins.head.kernel import Kernel
from stsenet_plugins.pooling.descriptors import EDGES_HZ, Descriptors

BANDS = (Band("broadband", 0, 64, 1),)


def test_descriptors_equal_their_definitions():
    x = np.random.default_rng(0).normal(size=(2, 3, 512)).cumsum(2)
    [actual] = Descriptors(Spec(1, 3, 128, BANDS))([torch.tensor(x)[:, None]])
    hz, density = signal.periodogram(x, 128, signal.windows.cosine(512))
    powers = [density[..., (hz >= low) & (hz < high)].sum(2) / 4 for low, high in pairwise(EDGES_HZ)]
    weighted, slope = (density * hz)[..., (hz >= 2) & (hz < 25)], np.diff(x)
    segments = np.log((signal.detrend(x, type="constant") ** 2).reshape(2, 3, 8, 64).mean(3))
    expected = [
        *np.log(powers),
        np.log(abs(slope).mean(2)),
        np.log(np.sqrt((slope**2).mean(2)) / abs(slope).mean(2)),
        -stats.entropy(weighted, axis=2),
        np.log(weighted.max(2) / weighted.sum(2)),
        segments.std(2),
        segments.min(2),
    ]
    np.testing.assert_allclose(actual[..., 0], np.stack(expected, 1), atol=1e-3)


@pytest.mark.parametrize("channel_count", [1, 4, 18])
def test_channel_quantiles_equal_numpys(channel_count):
    x, rows = torch.randn(5, 2, 1, channel_count), np.array([1, 4])
    actual = ChannelQuantiles(Spec(2, channel_count, 128, BANDS), quantiles=(0, 0.2, 1))(
        x, np.arange(5.0), rows
    )
    np.testing.assert_allclose(actual, np.moveaxis(np.quantile(x[rows], (0, 0.2, 1), 3), 0, 3), atol=1e-6)


def compute_background_scores(x, onsets, row):
    """Of (windows, features, channels), for a history of 120 s, a lead-in of 90 s and a margin of 2.5."""
    blocks = onsets // 10
    usable = [b for b in np.unique(blocks) if 0 < blocks[row] - b <= 12 or (blocks[row] < 6 and b < 9)]
    if not usable:
        return np.zeros_like(x[row])
    means, variances = (np.array([f(x[blocks == b], 0) for b in usable]) for f in (np.mean, np.var))
    backgrounds, spreads = [], []
    for channel in range(x.shape[2]):
        values = means[:, :, channel]
        reference = values[values.mean(1).argsort()[:2][-1]]
        excess = np.log(np.sqrt((np.exp(values - reference) ** 2).mean(1)))
        weights = np.interp(excess, [1.25, 2.5], [1, 0]) * np.exp(-np.maximum(blocks[row] - usable, 0) / 4)
        backgrounds.append(np.average(values, 0, weights))
        spreads.append(np.average(variances[:, :, channel], 0, weights))
    return np.arcsinh((x[row] - np.transpose(backgrounds)) / np.sqrt(np.mean(spreads, 0) + 0.01)[:, None])


def test_the_background_equals_its_definition_across_a_gap():
    rng, onsets = np.random.default_rng(0), np.r_[0:200:2, 401:500:2].astype(float)
    x = rng.normal(size=(150, 3, 2)) + rng.normal(0, 1.5, (15, 3, 2)).repeat(10, 0)
    context = Background(Spec(3, 2, 128, BANDS), history_s=120, lead_in_s=90)
    actual = context(torch.tensor(x).float()[:, :, None], onsets, np.arange(150))[:, :, 0]
    np.testing.assert_allclose(
        actual, [compute_background_scores(x, onsets, row) for row in range(150)], atol=1e-4
    )


def fit_kernel(x, y, output_count, **options):
    torch.manual_seed(0)
    head = Kernel(Spec(x.shape[1], 1, 128, BANDS, n_outputs=output_count), **options)
    head.fit_statistics(TrainingBatches(lambda: iter([(torch.tensor(x).float(), torch.tensor(y))])))
    return head


@pytest.mark.parametrize("output_count", [1, 2, 3])
def test_the_kernel_head_equals_scikit_learns_regression_on_its_landmarks(output_count):
    x = np.random.default_rng(0).normal(3, 2, (400, 6))
    y = np.sin(x[:, 0]) if output_count == 1 else np.digitize(abs(x[:, 0] - 3), [1, 3][: output_count - 1])
    head = fit_kernel(x, y, output_count, landmarks=12)
    actual = head(torch.tensor(x).float()).double().numpy()
    landmarks, scores = head.landmarks.double().numpy(), (x - head.mean.numpy()) / head.scale.numpy()
    design = Nystroem(gamma=0.5 / 6, n_components=12).fit(landmarks).transform(scores)
    assert abs(scores[:, None] - landmarks).max(2).min() > 0.01
    if output_count == 1:
        np.testing.assert_allclose(actual[:, 0], Ridge(0.1).fit(design, y).predict(design), atol=0.01)
        return
    model = LogisticRegression(C=10, class_weight="balanced", tol=1e-8, max_iter=2000).fit(design, y)
    expected = model.predict_log_proba(design)
    expected, actual = expected[:, 1:] - expected[:, :1], actual[:, 1:] - actual[:, :1]
    np.testing.assert_allclose(actual * expected.std() / actual.std(), expected, atol=0.05)


def test_the_kernel_heads_probabilities_are_those_of_equally_likely_classes():
    y = (np.arange(3000) % 6 == 0).astype(int)
    x = np.random.default_rng(0).normal(size=(3000, 2)) * (1 + y[:, None])
    actual = fit_kernel(x, y, 2, landmarks=32)(torch.tensor(x).float()).softmax(1)[:, 1]
    expected = special.expit((stats.norm.logpdf(x, scale=2) - stats.norm.logpdf(x)).sum(1))
    assert abs(actual.numpy() - expected).mean() < 0.04


def test_the_kernel_head_is_not_confident_without_a_signal():
    x = np.random.default_rng(0).normal(size=(400, 20))
    probabilities = fit_kernel(x[:200], np.arange(200) % 2, 2)(torch.tensor(x[200:]).float()).softmax(1)
    assert (probabilities - 0.5).abs().mean() < 0.08


def test_the_kernel_head_never_predicts_a_class_without_windows():
    x = np.random.default_rng(0).normal(size=(60, 2))
    probabilities = fit_kernel(x, 2 * (x[:, 0] > 0), 3, landmarks=16)(torch.tensor(x).float()).softmax(1)
    assert probabilities[:, 1].max() < 0.01
    assert probabilities[range(60), 2 * (x[:, 0] > 0)].mean() > 0.8

import numpy as np
import pytest
from scipy import stats

from stsenet.metrics.regression import R2
from stsenet.statistics.comparison import Design, compare_scores
from stsenet.statistics.means import adjust_holm, estimate_mean
from stsenet.statistics.scores import AUC


def test_with_a_model_for_each_unit_it_is_the_t_test():
    differences = np.random.default_rng(0).normal(0.02, 0.05, 15)
    expected, estimate = stats.ttest_1samp(differences, 0), estimate_mean(differences, np.arange(15))
    assert estimate.compute_p_value() == pytest.approx(expected.pvalue)
    assert estimate.mean + estimate.compute_margin() == pytest.approx(expected.confidence_interval().high)


@pytest.mark.parametrize("seed", range(6))
def test_p_is_the_larger_of_the_t_tests_over_units_and_over_folds(seed):
    differences = np.random.default_rng(seed).normal(0.02, 0.05, (3, 8))
    expected = max(
        stats.ttest_1samp(sample, 0).pvalue for sample in (differences.ravel(), differences.mean(0))
    )
    assert estimate_mean(differences.ravel(), np.arange(24) % 8).compute_p_value() == pytest.approx(expected)


def test_one_lucky_run_is_no_effect():
    folds = np.arange(40) % 4
    differences = 0.3 * (folds == 0)
    assert stats.ttest_1samp(differences, 0).pvalue < 0.001
    assert estimate_mean(differences, folds).compute_p_value() > 0.3


@pytest.mark.parametrize(
    "sizes", [(20, 4), (10, 6, 3, 2, 2, 1), (5, 5, 5, *[1] * 9), (10, *[1] * 30), (2, 2, *[1] * 8)]
)
def test_unequal_folds_with_only_run_noise_keep_the_level(sizes):
    folds = np.repeat(np.arange(len(sizes)), sizes)
    differences = np.random.default_rng(0).normal(size=(20_000, len(sizes)))[:, folds]
    assert (estimate_mean(differences, folds).compute_p_value() < 0.05).mean() <= 0.053


def test_the_detectable_difference_is_detected_in_four_of_five_studies():
    design = Design(np.arange(24) % 8, np.ones(24))
    scores = np.random.default_rng(0).normal(0.6, 0.05, (2000, 4, 24))
    scores[:, 1] += np.median(compare_scores(scores, design, AUC)["detectable_difference"])
    assert (compare_scores(scores, design, AUC)["verdict"][:, 0] == "better").mean() == pytest.approx(
        0.8, abs=0.05
    )


def test_scores_without_spread_have_the_p_of_the_sign_test():
    scores = np.array([[0.5], [0.5], [0.75]]) * np.ones(8)
    columns = compare_scores(scores, Design(np.arange(8) % 4, np.ones(8)), AUC)
    assert list(columns["p_value"]) == [1, stats.binomtest(8, 8).pvalue]


def test_intervals_stay_in_the_possible_range():
    scores = np.array([[0, 1, 0, 1, 0, 1], [1, 0, 1, 0, 1, 0], [0.5] * 6])
    columns = compare_scores(scores, Design(np.arange(6) % 2, np.ones(6)), AUC, ["chance"])
    assert [list(columns[name]) for name in ("ci_low", "ci_high")] == [[-1, -0.5], [1, 0.5]]
    assert np.isinf(columns["detectable_difference"]).all()
    assert AUC.summarize(scores[0], np.arange(6) % 2) == {"auc": 0.5, "auc_ci_low": 0, "auc_ci_high": 1}


def test_the_interval_of_an_error_follows_its_skew():
    errors = np.random.default_rng(0).chisquare(1, (1000, 12))
    summaries = [R2.summarize(1 - sample, range(12)) for sample in errors]
    coverage = np.mean([summary["r2_ci_low"] <= 0 <= summary["r2_ci_high"] for summary in summaries])
    assert coverage > (stats.ttest_1samp(errors, 1, axis=1).pvalue > 0.05).mean() + 0.01


def test_holm():
    p_values = np.array([0.01, 0.04, 0.03, 0.005, 0.9])
    expected = np.array([0.04, 0.09, 0.09, 0.025, 0.9])
    assert adjust_holm([p_values, p_values[::-1]]) == pytest.approx(np.array([expected, expected[::-1]]))

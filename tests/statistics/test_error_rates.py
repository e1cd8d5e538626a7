"""Quick, seeded versions of tests/benchmarks/error_rates.py."""

import pytest

from benchmarks import error_rates

STUDY_COUNT = 2000
MAX_FALSE_RATE = 0.06  # 5%, and twice the standard error of 2,000 studies
NULLS = error_rates.EQUAL_VARIANTS | error_rates.NO_SIGNAL


@pytest.mark.parametrize("name", NULLS)
def test_false_claims_are_rare(name):
    rates = error_rates.measure_claims(NULLS[name], STUDY_COUNT)
    assert rates["any variant differs"] <= MAX_FALSE_RATE
    assert name not in error_rates.NO_SIGNAL or rates["differs from chance"] <= MAX_FALSE_RATE


def test_the_simulation_exposes_a_test_that_ignores_overlapping_folds():
    rates = error_rates.measure_claims(
        error_rates.TrainedClassifiers(), 1000, error_rates.decide_without_overlap
    )
    assert rates["differs from chance"] > 0.08


@pytest.mark.parametrize("name", error_rates.PLANTED_DIFFERENCES)
def test_the_defaults_have_more_power_than_the_first_release(name):
    setting = error_rates.PLANTED_DIFFERENCES[name]
    old_power = error_rates.measure_old_claims(setting, STUDY_COUNT)["second is better"]
    assert error_rates.measure_claims(setting, STUDY_COUNT)["second is better"] >= 1.5 * old_power > 0.1

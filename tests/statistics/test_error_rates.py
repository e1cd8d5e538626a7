"""Quick, seeded versions of tests/benchmarks/error_rates.py."""

import math
import re

import pytest

from benchmarks import error_rates
from helpers import ROOT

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
def test_the_power_is_that_in_the_manual(name):
    manual = (ROOT / "docs/statistics.md").read_text(encoding="utf-8")
    [percentage] = re.findall(rf"\| {re.escape(name)} \| second is better \| ([\d.]+)% \|", manual)
    expected = float(percentage) / 100
    standard_error = math.sqrt(expected * (1 - expected) / STUDY_COUNT)
    rates = error_rates.measure_claims(error_rates.PLANTED_DIFFERENCES[name], STUDY_COUNT)
    assert rates["second is better"] == pytest.approx(expected, abs=3 * standard_error)

"""Quick, seeded versions of tests/benchmarks/seizure_error_rates.py."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks import seizure_error_rates as benchmark
from benchmarks.seizure_error_rates import Setting

PATIENT_COUNT = 30


def simulate_counts(setting):
    rng = np.random.default_rng(0)
    timelines = [benchmark.simulate_timeline(rng, setting.seizures) for _ in range(PATIENT_COUNT)]
    return benchmark.simulate_counts(setting, timelines, rng)


@pytest.mark.parametrize(
    "setting",
    [
        Setting("random walks", "uniform"),
        Setting("day-night", "nocturnal"),
        Setting("clock", "nocturnal"),
        Setting("drift", "clustered"),
        Setting("day-night", "nocturnal", folds="chronological"),
    ],
    ids=str,
)
def test_slow_features_do_not_beat_matched_chance(setting):
    counts = simulate_counts(setting)
    assert counts.predicted.any()
    assert benchmark.compute_chance_p_value(counts) > 0.05
    assert benchmark.measure_claim_rate(counts) <= binom.ppf(0.9, PATIENT_COUNT, 0.05) / PATIENT_COUNT


def test_unlike_patients_do_not_beat_chance_when_pooled():
    counts = simulate_counts(Setting("unlike", "uniform"))
    assert benchmark.measure_claim_rate(counts, benchmark.POOL_SIZE) == 0
    assert benchmark.compute_chance_p_value(counts) > 0.05


def test_a_planted_change_is_found():
    assert benchmark.measure_claim_rate(simulate_counts(Setting("planted 35", "uniform"))) >= 0.9


def test_a_timeline_file_is_read(tmp_path):
    path = tmp_path / "timeline.csv"
    path.write_text(
        "case,start,duration_s,seizures_s\na,2020-01-02T01:00:00,90,10-20 40-45\na,2020-01-01T23:00:00,61,\n"
    )
    [timeline] = benchmark.read_timelines(path)
    assert timeline.seizures == [(90010, 90020), (90040, 90045)]
    assert timeline.times.tolist() == [82800, 82830, 90000, 90030]

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from stsenet.metrics.prediction.pooling import (
    SUMMED_NAMES,
    compute_chance,
    compute_chance_p_value,
    pool_event_scores,
)


def create_counts(predicted, **columns):
    defaults = dict.fromkeys(SUMMED_NAMES, 0) | {
        "patient": "a",
        "seed": 0,
        "preictal_min": 30,
        "control_share": 0,
    }
    return pd.DataFrame(defaults | {"fold": range(len(predicted)), "predicted": predicted} | columns)


def compute_p_value(*tables):
    counts = pd.concat(tables, ignore_index=True)
    return compute_chance_p_value(counts.assign(chance=compute_chance(counts)))


def test_three_of_five_at_a_constant_rate():
    counts = create_counts([1, 1, 1, 0, 0], false_alarms=[3, 0, 0, 0, 0], interictal_hours=1.6)
    assert round(compute_p_value(counts), 4) == 0.0380


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"interictal_hours": 1}, 1 - np.exp(-0.5)),  # no false alarm counts as one
        ({"interictal_hours": 1000}, 1 / 9),
        ({"interictal_hours": 1000, "control_share": 0.7}, 0.7),
        ({"interictal_hours": 0}, 1),
    ],
)
def test_one_predicted_seizure_has_its_chance_as_p(columns, expected):
    assert compute_p_value(create_counts([1], **columns)) == pytest.approx(expected)
    assert compute_p_value(create_counts([0], **columns)) == 1


def test_each_patient_is_pooled_at_their_own_rate():
    frequent = create_counts([1] * 10, false_alarms=8, interictal_hours=1)
    rare = create_counts([0, 0], patient="b", interictal_hours=500)
    assert compute_p_value(frequent, rare) > 0.8
    assert compute_p_value(frequent, rare.assign(patient="a", fold=[10, 11])) < 1e-6


def test_seeds_add_no_evidence():
    three, two = (create_counts(predicted, interictal_hours=50) for predicted in ([1, 1, 1], [1, 1, 0]))
    assert compute_p_value(*(three.assign(seed=seed) for seed in range(3))) == pytest.approx(9.0**-3)
    expected = (compute_p_value(three) + compute_p_value(two)) / 2
    assert compute_p_value(three, two.assign(seed=1)) == pytest.approx(expected)


def test_a_small_p_is_accurate():
    counts = create_counts([1] * 90 + [0] * 10, interictal_hours=50)
    assert compute_p_value(counts) == pytest.approx(binom.sf(89, 100, 1 / 9), rel=1e-9, abs=0)


def test_rates_are_pooled_from_counts():
    counts = create_counts([1, 0, 0], false_alarms=[0, 1, 0], interictal_hours=[20, 1, 0], chance=0.2)
    scores = pool_event_scores(counts.assign(refractory_hours=[0, 0.5, 0]), ["patient"]).loc["a"]
    assert (scores.sensitivity, scores.false_alarms_per_hour) == pytest.approx((1 / 3, 1 / 20.5))

"""SzCORE's scores against timescoring, and the test against random alarms."""

import numpy as np
import pandas as pd
import pytest
from timescoring.annotations import Annotation
from timescoring.scoring import EventScoring

from stsenet.metrics.detection.scoring import Stretch, compute_shift_p_value, list_stretches, score_subjects


def create_stretch(seizures, duration=3600):
    return Stretch("patient", "night.edf", np.arange(0), 0, duration, seizures)


def draw_events(rng, duration, max_count):
    """Times on a coarse grid often meet the limits of 30, 60, 90 and 300 s exactly."""
    resolution, count = rng.choice([0.01, 1, 30]), rng.integers(max_count + 1)
    onsets = rng.uniform(0, duration - 31, count) // resolution * resolution
    lengths = rng.choice([10, 100, 700], count) * rng.random(count) // resolution * resolution
    return np.column_stack([onsets, np.minimum(onsets + lengths + max(resolution, 1.5), duration)])


def score_with_timescoring(seizures, events, duration):
    masks = (Annotation(list(map(tuple, item)), 1, duration).mask for item in (seizures, events))
    return EventScoring(*(Annotation(mask, 1) for mask in masks))


def test_the_scores_equal_timescoring():
    rng = np.random.default_rng(0)
    for _ in range(300):
        duration = int(rng.integers(60, 4000))
        seizures, events = draw_events(rng, duration, 4), draw_events(rng, duration, 8)
        expected = score_with_timescoring(seizures, events, duration)
        [actual] = score_subjects([create_stretch(seizures, duration)], [events]).itertuples()
        assert actual[1:4] == (expected.refTrue, expected.tp, expected.fp)
        np.testing.assert_allclose(
            actual[5:], [expected.f1, expected.sensitivity, expected.precision, expected.fpRate]
        )


def test_shifted_counts_and_their_p_value_equal_an_enumeration():
    seizures, events, duration = np.array([[20, 45], [400, 410]]), np.array([[30, 40], [385, 390]]), 500
    mask, stretch = Annotation(list(map(tuple, events)), 1, duration).mask, create_stretch(seizures, duration)
    reference = Annotation(list(map(tuple, seizures)), 1, duration)
    counts = np.array([EventScoring(reference, Annotation(np.roll(mask, k), 1)).tp for k in range(duration)])
    assert stretch.count_events(events, is_shifted=True)[1] == pytest.approx(counts.mean())
    expected = np.mean(counts[:, None] + counts >= 2 * counts[0])
    assert compute_shift_p_value([stretch] * 2, [[events]] * 2) == pytest.approx(expected)
    assert compute_shift_p_value([stretch] * 2, [[events] * 3] * 2) == pytest.approx(expected)  # three seeds


@pytest.mark.parametrize("event_count", [1, 8])
def test_at_most_5_percent_of_studies_beat_random_alarms_with_shifted_seizures(event_count):
    rng, p_values = np.random.default_rng(event_count), []
    for _ in range(200):
        stretches, events = [], []
        for onset in rng.integers(0, 1760, 8):
            stretches.append(create_stretch([[onset, onset + 40]], 1800))
            onsets = np.sort(rng.normal(rng.uniform(0, 1800), 300, event_count) % 1790)  # in clusters
            events.append([np.column_stack([onsets, onsets + 10])])
        p_values.append(compute_shift_p_value(stretches, events))
    assert 0 < np.mean(np.array(p_values) < 0.05) <= 0.05


def test_a_stretch_covers_its_gaps_and_only_its_own_seizures():
    table = pd.DataFrame({"path": ["a"] * 4 + ["b"], "onset": [100, 102, 500, 502, 0]})
    attributes = {
        "subjects": {"a": "p", "b": "p"},
        "durations": {"a": 900, "b": 50},
        "seizures": {"a": [[10, 20], [300, 320], [800, 820]], "b": []},
    }
    first, second, third = list_stretches(table, attributes, np.array([0, 1, 3, 4]))
    assert [(item.start, item.end) for item in (first, second, third)] == [(0, 500), (502, 900), (0, 50)]
    assert [len(item.seizures) for item in (first, second, third)] == [2, 1, 0]
    assert first.measure_latencies(np.array([[305, 315, 0.9, 312]])) == [12]

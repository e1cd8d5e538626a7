"""The rule from probabilities to detections, and the excerpts around them."""

import numpy as np
import pandas as pd
import pytest

from stsenet.seizures.detections import DetectionRule
from stsenet.seizures.excerpts import join_windows

TIMES = 4 + 2.0 * np.arange(400)


def find_events(rule, probabilities, times=TIMES):
    return rule.find_events(times, rule.smooth_probabilities(times, probabilities))


def test_the_score_is_a_moving_median_that_starts_from_zeros():
    probabilities = np.random.default_rng(0).random(len(TIMES))
    expected = pd.Series([0] * 6 + list(probabilities)).rolling(7).median()[6:]
    np.testing.assert_allclose(
        DetectionRule(14, 0.5, 0, 4, 2).smooth_probabilities(TIMES, probabilities), expected
    )


@pytest.mark.parametrize(("smoothing_s", "min_duration_s"), [(0, 0), (14, 0), (22, 10)])
def test_an_event_has_the_bounds_of_its_seizure_whatever_the_delay(smoothing_s, min_duration_s):
    probabilities = 0.9 * ((TIMES - 2 > 101) & (TIMES - 2 < 141))
    [event] = find_events(DetectionRule(smoothing_s, 0.5, min_duration_s, 4, 2), probabilities)
    assert event[:3].tolist() == [101, 141, 0.9]
    assert event[3] == 104 + smoothing_s // 4 * 2 + max(0, min_duration_s - 2)


def test_a_short_burst_is_no_event_and_a_gap_restarts_the_duration():
    rule, probabilities = DetectionRule(0, 0.5, 10, 4, 2), 1.0 * (np.arange(len(TIMES)) < 8)
    assert len(find_events(rule, probabilities)) == 1
    assert len(find_events(rule, probabilities, TIMES + 60 * (TIMES > 10))) == 0
    assert len(find_events(DetectionRule(22, 0.5, 0, 4, 2), 1.0 * (TIMES < 14))) == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_stream_equals_the_whole_recording_in_any_chunks(seed):
    rng, rule = np.random.default_rng(seed), DetectionRule(14, 0.45, 10, 4, 2)
    outputs = rng.dirichlet([1, 1], len(TIMES))
    outputs[np.convolve(rng.random(len(TIMES)) < 0.03, np.ones(seed + 1), "same") > 0] = np.nan
    stream, is_scored = rule.create_stream(), ~np.isnan(outputs[:, 1])
    chunks = np.split(np.arange(len(TIMES)), np.sort(rng.integers(0, len(TIMES), 200)))
    rows = pd.concat(pd.DataFrame(stream.tabulate(TIMES[chunk], outputs[chunk])) for chunk in chunks)
    scores = rule.smooth_probabilities(TIMES[is_scored], outputs[is_scored, 1])
    np.testing.assert_array_equal(rows.score[is_scored], scores)
    np.testing.assert_array_equal(rows.detection[is_scored], rule.mark_detections(TIMES[is_scored], scores))
    assert rows.detection.any() and not rows.detection[~is_scored].any()


def test_a_damaged_rule_is_refused():
    with pytest.raises(ValueError, match="threshold from 0 to 1"):
        DetectionRule(14, np.nan, 0, 4, 2)


def test_an_excerpt_restores_the_signal_of_overlapping_windows():
    signal, onsets = np.random.default_rng(0).normal(size=(3, 300)).cumsum(axis=1), np.arange(0, 20, 2)
    windows = np.stack([signal[:, 10 * onset : 10 * onset + 40] for onset in onsets])
    excerpt = join_windows(onsets, windows - windows.mean(axis=2, keepdims=True), 10, 5)
    np.testing.assert_allclose(np.diff(excerpt[:, :170]), np.diff(signal[:, 50:220]), atol=1e-4)
    assert np.isnan(excerpt[:, 170:]).all()

import math

import numpy as np
import pandas as pd
import pytest

from stsenet.seizures.alarms import AlarmRule, AlarmStream

RULE = AlarmRule(threshold=0.5, preictal_min=30, horizon_min=5, smoothing_min=5, min_windows=30)


def simulate_probabilities(seed=0):
    rng = np.random.default_rng(seed)
    times = np.delete(5.0 * np.arange(1, 8000), np.s_[3000:3500])
    return times, np.clip(0.4 + 0.1 * np.sin(times / 900) + rng.normal(0, 0.2, times.size), 0, 1)


def test_the_score_is_the_trailing_mean_of_pandas():
    times, probabilities = simulate_probabilities()
    series = pd.Series(probabilities, pd.to_timedelta(times, unit="s"))
    expected = series.rolling("5min", min_periods=30).mean()
    np.testing.assert_allclose(AlarmStream(RULE).push(times, probabilities).score, expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_states_are_those_of_a_loop_over_windows(seed):
    times, probabilities = simulate_probabilities(seed)
    rule = AlarmRule(0.45 + 0.02 * seed, preictal_min=1 + 10 * seed, smoothing_min=seed)
    alarms = AlarmStream(rule).push(times, probabilities)
    last_alarm = last_trigger = -math.inf
    for time, score, *states in zip(times, *alarms, strict=True):
        is_refractory = time <= last_alarm + rule.refractory_s
        if score > rule.threshold:
            last_trigger = time
            last_alarm = time if time >= last_alarm + rule.refractory_s else last_alarm
        assert states == [last_alarm == time, time <= last_trigger + rule.refractory_s, is_refractory]
    assert alarms.alarm.any()


@pytest.mark.parametrize("chunk_count", [2, 77, 9000])
def test_any_chunks_give_the_same_alarms(chunk_count):
    times, probabilities = simulate_probabilities()
    expected, stream = AlarmStream(RULE).push(times, probabilities), AlarmStream(RULE)
    chunks = np.array_split(np.arange(times.size), chunk_count)
    assert expected.alarm.sum() > 3
    np.testing.assert_array_equal(
        np.hstack([stream.push(times[i], probabilities[i]) for i in chunks]), expected
    )


def test_alarms_are_a_refractory_time_apart_while_one_warning_stays_open():
    times = 60.0 * np.arange(200)
    stream = AlarmStream(AlarmRule(0.5, preictal_min=30, smoothing_min=0))
    alarms = stream.push(times, (times >= 60 * 10) & (times <= 60 * 90))
    assert (times[alarms.alarm] / 60).tolist() == [10, 45, 80]
    assert np.flatnonzero(alarms.warning).tolist() == list(range(10, 126))


def test_a_warning_stays_open_without_windows():
    stream = AlarmStream(AlarmRule(0.5, preictal_min=30))
    stream.push([0], [1])
    stream.push([], [])
    assert stream.mark_warnings(60 * np.array([35, 36])).tolist() == [True, False]


def test_a_few_windows_after_a_gap_raise_no_alarm():
    times = np.r_[0:600:5, 4000:4600:5]
    assert not AlarmStream(RULE).push(times, (times >= 4000) & (times < 4030)).alarm.any()


@pytest.mark.parametrize(
    ("times", "probabilities", "message"),
    [([5], [0.1], "time order"), ([15], [np.nan], "not a number"), ([15, 20], [0.1], "one probability")],
)
def test_bad_windows_are_refused(times, probabilities, message):
    stream = AlarmStream(RULE)
    stream.push([10], [0.1])
    with pytest.raises(ValueError, match=message):
        stream.push(times, probabilities)

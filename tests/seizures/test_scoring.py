import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.metrics.prediction.pooling import compute_chance, pool_event_scores
from stsenet.seizures.alarms import AlarmRule, AlarmStream
from stsenet.seizures.controls import Controls, select_controls
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol
from stsenet.seizures.scoring import FoldPredictions, FoldScorer

HOUR = 3600
SEIZURE = Seizure(24 * HOUR, 24 * HOUR + 60)
TIMES = np.arange(0.0, 60 * HOUR, 5)
RULE = AlarmRule(0.5, preictal_min=30, smoothing_min=0)


def create_scorer(probabilities, rule=RULE, times=TIMES, seizures=(SEIZURE,)):
    """The test time is the first day: twenty interictal hours, and four before the seizure."""
    labels = Labels(seizures, times, 5, Protocol())
    test, controls = labels.select_between(0, SEIZURE.onset), select_controls(labels, SEIZURE, rule)
    predictions = FoldPredictions(
        SEIZURE, rule, test, probabilities[test], controls, probabilities[controls.indices]
    )
    return FoldScorer(labels, predictions)


def score_triggers(trigger_times, times=TIMES):
    """Return the counts and scores for a probability of 1 in the windows that end at `trigger_times`."""
    events = create_scorer(np.isin(times + 5, trigger_times) * 1.0, times=times).count_events(0.5)
    counts = pd.DataFrame([events]).assign(patient="a", fold=0, seed=0)
    return events | dict(pool_event_scores(counts.assign(chance=compute_chance(counts)), ["patient"]).iloc[0])


def test_four_false_alarms_in_twenty_hours():
    scores = score_triggers(HOUR * np.array([1, 5, 9, 13]))
    assert (scores["false_alarms"], scores["interictal_hours"]) == (4, pytest.approx(20))
    assert round(scores["false_alarms_per_hour"], 4) == 0.2264
    assert scores["strict_false_alarms_per_hour"] == pytest.approx(0.2)
    assert scores["time_in_warning"] == pytest.approx(4 * 35 / (24 * 60), rel=0.01)


@pytest.mark.parametrize(
    ("minutes_before", "warning_min", "is_strict"),
    [
        ([4], np.nan, False),
        ([5], 5, True),
        ([35], 35, True),
        ([36], np.nan, False),
        ([60, 30], 60, False),  # the second trigger prolongs the warning, but raises no alarm
        ([60, 25], 60, True),
    ],
)
def test_a_seizure_is_predicted_by_a_warning_and_strictly_by_an_alarm(minutes_before, warning_min, is_strict):
    scores = score_triggers(SEIZURE.onset - 60 * np.array(minutes_before))
    np.testing.assert_equal(scores["warning_min"], warning_min)
    assert (scores["sensitivity"], scores["strict_sensitivity"]) == (warning_min > 0, is_strict)
    assert scores["false_alarms"] == 0


def test_a_model_that_always_alarms_has_a_chance_of_one():
    scores = score_triggers(TIMES + 5)
    assert scores["sensitivity"] == scores["time_in_warning"] == scores["expected_sensitivity"] == 1
    assert scores["false_alarms_per_hour"] > 100
    assert scores["strict_false_alarms_per_hour"] == pytest.approx(60 / 35, rel=0.03)


def test_without_interictal_time_the_rates_are_undefined():
    scores = score_triggers([], TIMES[TIMES > 23 * HOUR])
    assert np.isnan([scores["false_alarms_per_hour"], scores["strict_false_alarms_per_hour"]]).all()


@pytest.mark.parametrize(
    ("start_h", "stop_h", "expected"),
    [
        (23.1, 24.4, 0),  # the seizure's own change
        (22, 24, 55 / 120),  # warned from 22:05, in the period from 21:00 to 23:00
        (26, 30, 56 / 120),  # warned from 26:05, in the period from 25:01 to 27:01
        (47, 48, 90 / 165),  # from 47:05 to 48:35, in the periods from 47:00 to 49:00 and 0:15 to 1:00
        (23.5, 25.1, 1),  # still above the threshold after the postictal time
        (5, 15, 0),
    ],
)
def test_the_control_share_is_that_of_the_most_warned_period(start_h, stop_h, expected):
    triggers = np.arange(round(start_h * HOUR), stop_h * HOUR, 5)
    assert score_triggers(triggers)["control_share"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("preictal_min", [15, 30, 90])
def test_control_windows_are_few_and_give_the_warnings_of_the_whole_recording(preictal_min):
    rng, rule = np.random.default_rng(preictal_min), AlarmRule(0.5, preictal_min, min_windows=30)
    times = np.arange(0.0, 500 * HOUR, 5)
    times = times[(times < 21.5 * HOUR) | (times > 22 * HOUR)]
    seizures = [SEIZURE, Seizure(26 * HOUR, 26 * HOUR + 60)]
    labels, probabilities = Labels(seizures, times, 5, Protocol()), rng.random(len(times))
    controls = select_controls(labels, SEIZURE, rule)
    assert labels.sum_hours(controls.indices) < 12.5 + 10 * (preictal_min + 15) / 60  # periods and history
    distances = labels.ends[controls.indices[controls.periods[:3].any(axis=0)], None] - np.ravel(seizures)
    assert np.abs(distances).min() >= max(HOUR, 60 * (preictal_min + 10))

    periods = np.zeros((4, len(times)), bool)
    periods[:, controls.indices] = controls.periods
    test, all_windows = np.arange(100), Controls(np.arange(len(times)), periods)
    whole = FoldScorer(
        labels, FoldPredictions(SEIZURE, rule, test, probabilities[test], all_windows, probabilities)
    )
    scorer, thresholds = create_scorer(probabilities, rule, times, seizures), np.linspace(0.57, 0.64, 8)
    shares = [scorer.count_events(threshold)["control_share"] for threshold in thresholds]
    assert shares == [whole.count_events(threshold)["control_share"] for threshold in thresholds]
    assert any(0 < share < 1 for share in shares)


def test_counts_agree_with_the_stream_and_window_scores_with_scikit_learn():
    probabilities = np.random.default_rng(0).random(len(TIMES)).round(1)
    rule = AlarmRule(0.6, 30, min_windows=30)
    scorer = create_scorer(probabilities, rule)
    tested = probabilities[: len(scorer.times)]
    counts, alarms = scorer.count_events(0.6), AlarmStream(rule).push(scorer.times, tested)
    assert counts["false_alarms"] == alarms.alarm[scorer.is_interictal].sum() > 2
    assert counts["refractory_hours"] == pytest.approx(alarms.refractory[scorer.is_interictal].sum() / 720)
    assert counts["warning_hours"] == pytest.approx(alarms.warning.sum() / 720)

    is_labelled = scorer.is_interictal | scorer.is_preictal
    targets, values = scorer.is_preictal[is_labelled], tested[is_labelled]
    assert scorer.score_windows() == pytest.approx(
        {
            "auc": roc_auc_score(targets, values),
            "balanced_accuracy": balanced_accuracy_score(targets, values > 0.5),
        }
    )

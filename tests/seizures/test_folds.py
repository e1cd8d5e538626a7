import numpy as np
import pytest

from benchmarks.seizure_error_rates import make_folds
from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol

HOUR = 3600
TIMES = np.arange(0.0, 50 * HOUR, 10)
SEIZURES = [Seizure(hour * HOUR, hour * HOUR + 60) for hour in (10, 10.25, 20, 21, 40)]


def test_labels_follow_the_protocol():
    labels = Labels(SEIZURES, TIMES, 10, Protocol())
    assert [lead.onset / HOUR for lead in labels.leads] == [10, 20, 21, 40]
    first, _, shortened, _ = (labels.select_preictal(lead, 30) for lead in labels.leads)
    assert (labels.starts[first[0]], labels.ends[first[-1]]) == (10 * HOUR - 35 * 60, 10 * HOUR - 5 * 60)
    assert labels.starts[shortened[0]] == 20 * HOUR + 60 + 30 * 60
    assert labels.sum_hours(labels.interictal) == pytest.approx(6 + 1.75 + 11 + 6 - 3 / 60)


def test_overlapping_windows_and_gaps_add_no_hours():
    times = np.r_[0:HOUR, 5 * HOUR : 6 * HOUR].astype(float)
    assert Labels([], times, 5, Protocol()).sum_hours(np.arange(times.size)) == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("folds", ["leave-one-seizure-out", "chronological"])
@pytest.mark.parametrize("distance", [0, 240])
def test_training_excludes_the_test_time_its_margin_and_the_held_out_pool(folds, distance):
    protocol = Protocol(folds=folds, preictal_min="learn", interictal_distance_min=distance)
    labels = Labels(SEIZURES, TIMES, 30, protocol)
    for fold in make_folds(SEIZURES, TIMES, 30, protocol):
        trained, tested = TIMES[fold.train], TIMES[fold.test]
        assert not np.isin(trained, [tested + shift for shift in range(-320, 330, 10)]).any()
        [held_out] = labels.find_leads(fold.test)
        assert held_out not in labels.find_leads(fold.train)
        if held_out[0] != 21 * HOUR:  # whose pool is cut short by the seizure before
            assert np.isin(held_out[0] - np.arange(30, 95 * 60, 10), tested).all()
        if folds == "chronological":
            assert trained.max() < tested.min()


def test_every_interictal_window_and_lead_seizure_is_tested_once():
    folds, labels = make_folds(SEIZURES, TIMES, 10, Protocol()), Labels(SEIZURES, TIMES, 10, Protocol())
    tested = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=TIMES.size)
    assert tested.max() == tested[labels.interictal].min() == 1
    assert [labels.find_leads(fold.test) for fold in folds] == [[lead] for lead in labels.leads]


def test_a_seizure_just_after_a_gap_gets_no_fold():
    times = TIMES[(TIMES < 38 * HOUR) | (TIMES > 39.9 * HOUR)]
    assert len(make_folds(SEIZURES, times, 10, Protocol())) == 3
    assert len(Labels(SEIZURES, times, 10, Protocol()).find_leads(np.arange(len(times)))) == 3


@pytest.mark.parametrize(
    ("seizures", "options", "reason"),
    [
        (SEIZURES[:2], {}, "Too few seizures: 1 of 1"),
        (SEIZURES, {"interictal_distance_min": 600}, "Too little interictal time"),
        (SEIZURES[:4], {"interictal_distance_min": 900, "folds": "chronological"}, "earlier seizure"),
    ],
)
def test_a_patient_with_too_little_gets_the_reason(seizures, options, reason):
    with pytest.raises(ValueError, match=reason):
        make_folds(seizures, TIMES, 10, Protocol(**options))


@pytest.mark.parametrize(
    "text",
    ['{"preictal_min": "lern"}', '{"preictal_min": 0}', '{"horizon": 5}', '{"start_preictal_min": 95}'],
)
def test_a_bad_protocol_is_refused(text):
    with pytest.raises(ValueError, match=text.split('"')[1]):
        Protocol.model_validate_json(text, strict=True)

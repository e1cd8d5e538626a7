"""The whole protocol on simulated patients, with quick learners in place of networks."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.seizure_error_rates import LEARNERS, make_folds, score_folds
from stsenet.data.ingestion import tabulate_windows
from stsenet.data.labels.seizures.patients import create_cohort, find_patients
from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.metrics.prediction.pooling import compute_chance, compute_chance_p_value
from stsenet.seizures.fitting import fit_seizure_fold
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol
from stsenet.seizures.simulate import simulate_patient

WINDOW_S = 5
LEARN = Protocol(preictal_min="learn")


def simulate_band_powers(directory, **options):
    """Return the seizures, window times and log band powers of a simulated patient."""
    [patient] = find_patients(simulate_patient(directory, n_chans=1, **options))
    cohort = create_cohort(patient, window_s=WINDOW_S)
    windows = np.concatenate(
        [block for recording in patient.recordings for _, block in cohort.windowing.read(recording)]
    )
    spectra = np.abs(np.fft.rfft(windows[:, 0])) ** 2
    powers = np.log(np.add.reduceat(spectra, WINDOW_S * np.array([1, 4, 8, 12]), axis=1))
    return patient.seizures, tabulate_windows(cohort).time.to_numpy(), powers - powers.mean(axis=0)


def run_folds(patient, learner_name, protocol=LEARN):
    seizures, times, features = patient
    timeline = (seizures, times, WINDOW_S, protocol)
    rows = score_folds(LEARNERS[learner_name](features), Labels(*timeline), make_folds(*timeline))
    counts = pd.DataFrame(rows).assign(patient="a")
    return counts.assign(chance=compute_chance(counts))


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    return simulate_band_powers(tmp_path_factory.mktemp("patient"), preictal_min=40)


@pytest.mark.parametrize("planted_min", [20, 40, 70])
def test_a_planted_interval_is_recovered(tmp_path, planted_min):
    patient = simulate_band_powers(tmp_path, preictal_min=planted_min, seed=planted_min)
    for learner_name in LEARNERS:
        counts = run_folds(patient, learner_name)
        assert (abs(counts.preictal_min - planted_min) <= 5).all()
        assert counts.predicted.tolist() == [1] * 4
        assert counts.false_alarms.sum() <= 0.1 * (counts.interictal_hours - counts.refractory_hours).sum()
        assert counts.warning_min.mean() == pytest.approx(planted_min + 5, abs=5)
        assert compute_chance_p_value(counts) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_drift_alone_stays_at_chance(tmp_path, seed):
    patient = simulate_band_powers(tmp_path, preictal_min=0, drift=0.5, seed=seed)
    for learner_name in LEARNERS:
        counts = run_folds(patient, learner_name)
        assert compute_chance_p_value(counts) > 0.05
        assert (counts.preictal_min == 15).all()


def test_chronological_folds_predict_from_a_single_past_seizure_on(patient):
    counts = run_folds(patient, "linear", Protocol(folds="chronological"))
    assert (counts.predicted.tolist(), counts.false_alarms.sum()) == ([1] * 3, 0)


def test_the_test_signal_changes_nothing_that_is_fitted(patient):
    seizures, times, features = patient
    labels = Labels(seizures, times, WINDOW_S, LEARN)
    for fold in make_folds(seizures, times, WINDOW_S, LEARN):
        corrupted = features.copy()
        corrupted[fold.test] = np.nan
        expected, actual = (
            fit_seizure_fold(LEARNERS["linear"](values), labels, fold.train, seed=0)
            for values in (features, corrupted)
        )
        assert (actual.rule, actual.growth) == (expected.rule, expected.growth)
        np.testing.assert_array_equal(actual.scorer(fold.train), expected.scorer(fold.train))


@pytest.mark.parametrize(("preictal_min", "fit_count"), [(30, 3), ("learn", 5)])
def test_the_work_is_bounded_and_no_model_validates_on_time_near_its_training(preictal_min, fit_count):
    times = np.arange(0, 100 * 3600, 2.5)
    seizures = [Seizure(onset, onset + 60) for onset in 5.0 * 3600 * np.arange(1, 21)]
    labels = Labels(
        seizures, times, WINDOW_S, Protocol(preictal_min=preictal_min, interictal_distance_min=60)
    )
    calls = []

    def fit_model(indices, targets):
        calls.append((indices, targets, scored := []))
        return lambda windows: scored.extend(windows) or (times[windows] % (5 * 3600) > 4 * 3600) * 1.0

    fitted = fit_seizure_fold(fit_model, labels, np.arange(len(times)), seed=0)
    assert fitted.rule.preictal_min == (55 if preictal_min == "learn" else 30)
    assert len(calls) == fit_count
    for indices, targets, scored in calls:
        assert np.bincount(targets).tolist() == [1000, 1000]
        assert len(scored) < 4100
        assert not np.isin(scored, indices[:, None] + np.arange(-120, 121)).any()

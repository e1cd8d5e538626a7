"""Evaluate stored records of seizure prediction, made from known probabilities."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, chi2, ttest_rel

from benchmarks.seizure_error_rates import make_folds
from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.metrics.evaluate import evaluate_prediction, tabulate_alarms
from stsenet.metrics.prediction.runs import CLASS_NAMES
from stsenet.metrics.prediction.tables import tabulate_units
from stsenet.metrics.records import DatasetRecord, RunRecord, StudyRecord
from stsenet.report.tasks import describe_prediction
from stsenet.seizures.alarms import AlarmRule
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol
from stsenet.seizures.scoring import predict_seizure_fold
from stsenet.statistics.comparison import compare_variants
from stsenet.statistics.scores import AUC
from stsenet.statistics.selection import create_corrected_score
from stsenet.tasks.seizure_prediction.parts import encode_result

RULE = AlarmRule(0.6, 30, min_windows=5)


def create_study(effects, patient_count=1, seeds=(0,), hours=45, seizure_count=3, window_s=30):
    """`effects` gives each row's rise in preictal probability. The last row is the reference `clock`."""
    rng, times = np.random.default_rng(0), np.arange(0.0, 3600 * hours, window_s)
    onsets = 3600 * (hours * np.arange(1, seizure_count + 1) / seizure_count - 3)
    seizures = [Seizure(onset, onset + 60) for onset in onsets]
    timeline = (seizures, times, window_s, Protocol())
    labels, folds = Labels(*timeline), make_folds(*timeline)
    is_preictal = np.isin(
        np.arange(len(times)), [labels.select_preictal(seizure, 30) for seizure in seizures]
    )
    attributes = {"seizures": seizures, "window_s": window_s}
    datasets = {
        f"p{index}": DatasetRecord(
            pd.DataFrame({"time": times}), CLASS_NAMES, ["Cz"], 32, window_s, window_s, attributes
        )
        for index in range(patient_count)
    }
    runs = []
    for (name, effect), patient, seed in product(effects.items(), datasets, seeds):
        probabilities = rng.uniform(0, 0.5, len(times)) + effect * is_preictal
        for index, fold in enumerate(folds):
            predictions = predict_seizure_fold(probabilities.take, RULE, labels, fold.test)
            result = encode_result(predictions)
            result.details.update(parameters=1, train_seconds=1)
            runs.append(RunRecord(name, patient, index, seed, result))
    return StudyRecord({"prediction": {}}, list(effects)[:-1], ["clock"], datasets, runs)


def describe_study(study):
    return describe_prediction(study, evaluate_prediction(study))


def test_one_patient_can_beat_chance_but_cannot_rank_variants():
    study = create_study({"good": 0.5, "weak": 0.1, "clock": 0}, hours=120, seizure_count=8)
    evaluation, answer = evaluate_prediction(study), describe_study(study).answer
    good, weak, _ = evaluation.summary.itertuples()
    assert (good.patient, good.sensitivity, good.false_alarms_per_hour, good.seizures) == ("p0", 1, 0, 8)
    assert (good.expected_sensitivity, good.p_chance, weak.p_chance) == pytest.approx((1 / 9, 9.0**-8, 1))
    assert weak.difference < -0.1
    assert weak.verdict == "too few units"
    assert "which beats time-matched chance (11% expected, p = 2.3e-08)." in answer
    assert "One patient cannot show that these differ" in answer


def test_equal_counts_still_have_exact_intervals():
    evaluation = evaluate_prediction(create_study({"good": 0.5, "clock": 0}))
    good, hours = evaluation.summary.iloc[0], evaluation.results.interictal_hours.sum()
    assert [good.sensitivity_ci_low, good.sensitivity_ci_high] == pytest.approx(
        list(binomtest(3, 3).proportion_ci())
    )
    assert good.false_alarms_per_hour_ci_low == 0
    assert good.false_alarms_per_hour_ci_high == pytest.approx(chi2.ppf(0.975, 2) / 2 / hours)


@pytest.mark.parametrize(("patient_count", "unit"), [(3, "seizure"), (6, "patient")])
def test_comparisons_are_clustered_by_patient(patient_count, unit):
    evaluation = evaluate_prediction(
        create_study({"a": 0.1, "b": 0.11, "clock": 0}, patient_count, seeds=(0, 1))
    )
    assert (evaluation.unit, evaluation.units.cluster.nunique()) == (unit, patient_count)
    means = evaluation.results.groupby(["variant", "patient"]).auc.mean()
    a, b, _ = evaluation.overall.itertuples()
    assert (b.difference, a.seizures) == (pytest.approx(b.auc - a.auc), 3 * patient_count)
    assert b.p_value >= ttest_rel(means["a"], means["b"]).pvalue - 1e-9
    assert list(evaluation.summary.patient) == np.repeat(["all", *means["a"].index], 3).tolist()


def test_variants_that_differ_only_by_patient_are_rarely_ranked():
    rng, patients = np.random.default_rng(0), np.repeat([0, 1, 2], [4, 6, 10])
    rows = pd.DataFrame(
        {"variant": np.repeat(["a", "b"], 20), "patient": [*patients] * 2, "fold": [*range(20)] * 2}
    )
    clustered_claims = unclustered_claims = 0
    for _ in range(100):
        aucs = rng.normal(0.7, 0.05, (2, 3))[:, patients] + rng.normal(0, 0.03, (2, 20))
        units = tabulate_units(rows.assign(auc=aucs.ravel()), "seizure")
        clustered_claims += compare_variants(units, AUC, ["a", "b"], []).p_holm["b"] < 0.05
        unclustered_claims += ttest_rel(*aucs).pvalue < 0.05
    assert clustered_claims <= 8  # the 94th percentile of a count at a rate of 5%
    assert unclustered_claims > 30


def test_the_best_point_of_a_grid_gets_a_corrected_score():
    study = create_study({"a": 0.1, "a 1": 0.1, "a 2": 0.1, "clock": 0}, patient_count=6)
    overall = evaluate_prediction(replace(study, grids={"a": ["a", "a 1", "a 2"]})).overall
    [corrected] = overall[create_corrected_score(AUC).name].dropna()
    assert corrected < overall.auc.max()


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ({"a": 0.5, "b": 0, "clock": 0.1}, "b does no better than the clock."),
        (
            {"a": 0.1, "clock": 0.5},
            "a does no better than the clock. Without any EEG, the clock predicts 100%",
        ),
    ],
)
def test_the_answer_names_variants_that_do_no_better_than_the_clock(effects, expected):
    answer = describe_study(create_study(effects)).answer
    assert f". {expected}" in answer


def test_a_failed_run_removes_the_scores_that_it_belongs_to():
    study = create_study({"a": 0.5, "b": 0.5, "clock": 0}, patient_count=2)
    for has_failed in (lambda run: run.variant == "b", lambda run: (run.variant, run.dataset) == ("b", "p1")):
        runs = [replace(run, result=None, error="error") if has_failed(run) else run for run in study.runs]
        failed_study = replace(study, runs=runs)
        evaluation, answer = evaluate_prediction(failed_study), describe_study(failed_study).answer
        assert evaluation.summary.sensitivity.isna().equals(evaluation.summary.failed_runs > 0)
        assert "Runs of b failed" in answer
        assert all(
            section.plots or section.tables for section in describe_study(failed_study).list_sections()
        )
    assert evaluation.summary.failed_runs.tolist() == [0, 3, 0, 0, 0, 0, 0, 3, 0]


def test_a_study_in_which_every_run_failed_has_an_answer():
    study = create_study({"a": 0.5, "clock": 0})
    study = replace(study, runs=[replace(run, result=None, error="error") for run in study.runs])
    answer = describe_study(study).answer
    assert answer.startswith("Runs of a failed")
    assert not any(section.plots for section in describe_study(study).list_sections())


def test_the_threshold_curve_runs_from_always_to_never_alarming():
    study = create_study({"good": 0.5, "clock": 0})
    evaluation = evaluate_prediction(study)
    curves = evaluation.tables["thresholds.csv"]
    good, noise = (curves[curves.variant == name] for name in ("good", "clock"))
    assert good.sensitivity.is_monotonic_decreasing
    assert good.iloc[[0, -1]][["sensitivity", "time_in_warning"]].round(1).to_numpy().tolist() == [
        [1, 1],
        [0, 0],
    ]
    assert good.sensitivity[good.false_alarms_per_hour == 0].max() == 1
    assert noise.sensitivity[noise.false_alarms_per_hour == 0].max() < 1
    assert noise.expected_sensitivity.iloc[[0, -1]].tolist() == pytest.approx([1, 1 / 9])

    timeline = describe_study(study).list_sections()[-1].plots[0].figure.axes[0]
    traces = [line.get_ydata() for line in timeline.lines if line.get_label() == "smoothed probability"]
    windows = [tabulate_alarms(study, run) for run in study.group_runs()["good"]]
    assert np.concatenate(traces).max() == pytest.approx(pd.concat(windows).score.max())

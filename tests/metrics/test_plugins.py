"""The columns of metrics from plugins, against pandas, SciPy and the built-in scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stsenet
from helpers import create_tiny_variant
from metrics.prediction import test_tables as seizures
from metrics.study_records import (
    create_balanced_metadata,
    create_classifier,
    create_metadata,
    create_regressor,
    create_study,
    evaluate_study,
)
from stsenet.interfaces.metric import Metric
from stsenet.metrics.evaluate import evaluate_prediction, tabulate_alarms, tabulate_windows
from stsenet.metrics.plugins import add_metrics
from stsenet.registry.discovery import get_registry


def declare_metric(study, compute_score, **attributes):
    """Register a metric with the option `scale`, and return `study` with it under `metrics`."""

    class Example(Metric):
        def __init__(self, *, scale: float = 1) -> None:
            self.scale = scale
            vars(self).update(attributes)

        def compute_score(self, table, outputs):
            return self.scale * compute_score(table, outputs)

    stsenet.register(Example, "example")
    return replace(study, settings={**study.settings, "metrics": [{"use": "local:example", "scale": 2}]})


def summarize_metric(study, compute_score, **attributes):
    study = declare_metric(study, compute_score, **attributes)
    return add_metrics(study, evaluate_study(study), tabulate_windows).summary.set_index("variant")


def compute_accuracy(table, outputs):
    return np.mean(outputs.argmax(axis=1) == table.target)


def create_classification(split="within-subject", **fields):
    predictors = {"first": create_classifier(np.random.default_rng(0), 0.5), "failing": lambda *_: None}
    return create_study(create_balanced_metadata(8), predictors, split=split, seeds=(0, 1), **fields)


def test_the_interval_is_the_t_interval_over_subjects_and_a_failed_row_has_no_score():
    study = create_classification()
    summary = summarize_metric(study, compute_accuracy)
    values = 2 * evaluate_study(study).units.query("variant == 'first'").balanced_accuracy
    expected = [values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()]
    assert summary.filter(like="example").loc["first"].tolist() == pytest.approx(expected)
    assert summary.filter(like="example").loc["failing"].isna().all()


def test_shared_training_data_doubles_the_variance():
    shared, separate = (
        summarize_metric(
            create_classification("cross-subject", attributes={"has_overlap": flag}), compute_accuracy
        ).loc["first"]
        for flag in (True, False)
    )
    expected = np.sqrt(2) * (separate.example_ci_high - separate.example)
    assert shared.example_ci_high - shared.example == pytest.approx(expected)


@pytest.mark.parametrize("split", ["within-subject", "predefined"])
def test_an_error_gets_the_interval_of_the_built_in_one(split):
    rng = np.random.default_rng(0)
    metadata = create_metadata(rng.normal(size=(12, 16)))
    study = create_study(metadata, {"first": create_regressor(rng, 1)}, (), split, seeds=(0, 1, 2))
    summary = summarize_metric(
        study,
        lambda table, _: (table.prediction - table.label).abs().mean() / 2,
        minimum=0,
        higher_is_better=False,
    )
    assert summary.filter(like="example").to_numpy() == pytest.approx(summary.filter(like="mae").to_numpy())


def test_rows_are_in_the_order_of_the_table_and_a_subject_without_a_score_is_left_out():
    def get_subject_number(table, outputs):
        assert table.onset.diff()[1:].eq(1).all()
        assert np.array_equal(table[["p_a", "p_b"]], outputs)
        return {"s1": 1, "s3": 3}.get(table.subject[0], np.nan)

    assert summarize_metric(create_classification(), get_subject_number).example["first"] == 4
    assert summarize_metric(create_classification(), lambda *_: np.nan).example.isna().all()


def test_a_metric_of_seizure_prediction_sees_the_alarms_of_each_patient():
    study = seizures.create_study({"good": 0.5, "clock": 0}, patient_count=2)
    for name, dataset in study.datasets.items():
        dataset.metadata["subject"] = name
    study = declare_metric(study, lambda table, _: table.alarm.sum() * (1 + (table.subject[0] == "p1")))
    evaluation = add_metrics(study, evaluate_prediction(study), tabulate_alarms)
    alarms = pd.concat(
        tabulate_alarms(study, run).assign(patient=run.dataset) for run in study.group_runs()["good"]
    )
    first, second = alarms.groupby("patient").alarm.sum() * [2, 4]
    assert 0 < first < second
    assert evaluation.summary.example.tolist() == [(first + second) / 2, 0, first, 0, second, 0]
    assert evaluation.summary.example_ci_low.notna().tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize(
    ("compute_score", "attributes", "message"),
    [
        (lambda *_: 1 / 0, {}, "example failed on first, subject s0, seed 0: ZeroDivisionError"),
        (lambda *_: 1, {"maximum": 1}, r"returned 2, .* maximum \(1\)"),
        (lambda *_: np.inf, {}, "returned inf"),
        (lambda _, outputs: outputs, {}, "type ndarray, not one number"),
        (compute_accuracy, {"name": "auc"}, "the column 'auc', which summary.csv already has"),
    ],
)
def test_a_faulty_metric_is_named_with_the_way_out(compute_score, attributes, message):
    with pytest.raises(ValueError, match=f"(?s){message}.*reuses the stored runs"):
        summarize_metric(create_classification(), compute_score, **attributes)


@pytest.mark.parametrize(
    ("use", "message"),
    [("local:example", "the column 'example'"), ("absent:example", "Install the plugin 'absent'")],
)
def test_a_repeated_or_uninstalled_metric_is_refused(use, message):
    study = declare_metric(create_classification(), compute_accuracy)
    study.settings["metrics"].append({"use": use})
    with pytest.raises(ValueError, match=message):
        add_metrics(study, evaluate_study(study), tabulate_windows)


def test_a_study_shows_its_metric_everywhere_and_loses_no_run_to_a_faulty_one(table, tmp_path, run_cli):
    class Accuracy(Metric):
        def __init__(self, *, column: str) -> None:
            self.name = column

        def compute_score(self, table, outputs):
            return compute_accuracy(table, outputs)

    stsenet.register(Accuracy, "accuracy")
    study = {
        "data": {"path": str(table)},
        "variants": [create_tiny_variant()],
        "folds": 2,
        "train": {"epochs": 1},
    }
    with pytest.raises(ValueError, match="the column 'kappa'"):
        stsenet.ablate(study | {"metrics": [{"use": "accuracy", "column": "kappa"}]}, tmp_path, jobs=1)
    study["metrics"] = [{"use": "accuracy", "column": "<hits>"}]
    assert stsenet.ablate(study, tmp_path, jobs=1, dry_run=True).runs_left.tolist() == [0]

    stsenet.ablate(study, tmp_path, jobs=1)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary["<hits>"][0] == pytest.approx(summary.balanced_accuracy[0])
    assert "<th>&lt;hits&gt; (higher is better)" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<hits>" in run_cli("report", tmp_path)

    get_registry()._local.components.clear()
    run_cli("report", tmp_path, expected_error="local:accuracy cannot be loaded")
    assert pd.read_csv(tmp_path / "summary.csv").equals(summary)

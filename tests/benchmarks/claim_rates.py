"""Simulate how often the tests of confounds, and across data sets, make a claim.

    python tests/benchmarks/claim_rates.py [STUDY_COUNT]

Each study cross-validates nearest-mean classifiers on eight normal features, with four windows a subject.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from stsenet.metrics.confounds import compare_with_confounds
from stsenet.metrics.datasets import compare_datasets
from stsenet.metrics.evaluate import evaluate_classification
from stsenet.metrics.records import DatasetRecord, RunRecord, RunResult, StudyRecord

FEATURE_COUNT, WINDOW_COUNT = 8, 4


def create_study(table, features, fold_count):
    """Cross-validate a classifier on each variant's `features`, across the subjects of `table`."""
    order = table.groupby("subject").target.mean().sort_values(kind="stable").index
    folds, targets, runs = order.get_indexer(table.subject) % fold_count, table.target.to_numpy(), []
    for name, x in (features | {"chance": np.zeros((len(table), 1))}).items():
        for fold in range(fold_count):
            means = np.array([x[(folds != fold) & (targets == target)].mean(0) for target in (0, 1)])
            outputs = softmax(-((x[folds == fold, None] - means) ** 2).sum(2) / 8, axis=1)
            runs.append(RunRecord(name, "", fold, 0, RunResult(np.flatnonzero(folds == fold), outputs)))
    dataset = DatasetRecord(table, ["a", "b"], ["C3"], 128, 4, 4, {"has_overlap": True})
    return StudyRecord(
        {"seeds": [0], "data": {"label_column": None}}, list(features), ["chance"], {"": dataset}, runs
    )


def create_features(rng, subjects, *signals):
    """Noise for each subject and window, with one of `signals` added to each of the first features."""
    features = rng.normal(size=(subjects.max() + 1, FEATURE_COUNT))[subjects] / 2
    features += rng.normal(size=features.shape)
    features[:, : len(signals)] += np.transpose(signals)
    return features


def claims_more_than_confound(rng, kind, subject_count, effect):
    """The features show a confound strongly, and the label by `effect` standard deviations of a window."""
    subjects = np.repeat(np.arange(subject_count), WINDOW_COUNT)
    units = np.arange(len(subjects)) // 2 if kind == "session" else subjects
    labels = np.arange(units.max() + 1) % 2
    if kind == "age":
        values = rng.normal(50 + 15 * labels, 10).round(1)
        shown = 6 * expit((values - 57) / 8)
    elif kind == "skewed dose":
        doses = rng.normal(labels, 0.7)
        values, shown = np.exp(2 * doses).round(4), 3 * doses
    else:
        agreements = np.where(labels, 1, 0.5) if kind == "one-sided site" else 0.9
        values = labels ^ (rng.random(len(labels)) > agreements)
        shown = 4 * values
    table = pd.DataFrame({"subject": subjects, "target": labels[units], "column": values[units].astype(str)})
    study = create_study(
        table, {"first": create_features(rng, subjects, shown[units], effect * labels[units])}, 10
    )
    study = replace(study, settings=study.settings | {"confounds": ["column"]})
    return compare_with_confounds(study, ["first"], has_overlap=True)["first"] < 0.05


def evaluate_dataset(rng, signals):
    subjects = np.repeat(np.arange(rng.integers(8, 31)), WINDOW_COUNT)
    table = pd.DataFrame({"subject": subjects, "target": np.arange(len(subjects)) % 2})
    features = {
        name: create_features(rng, subjects, signal * table.target)
        for name, signal in zip("AB", signals, strict=True)
    }
    study = create_study(table, features, 4)
    return study, evaluate_classification(study)


def measure_dataset_claims(rng, draw_signals, dataset_counts, study_count):
    """Return the share of studies in which B differs from A, by the number of data sets."""
    shares = {}
    for count in dataset_counts:
        verdicts = []
        for _ in range(study_count):
            studies, evaluations = zip(
                *(evaluate_dataset(rng, draw_signals(rng)) for _ in range(count)), strict=True
            )
            names = list(map(str, range(count)))
            evaluation = compare_datasets(
                studies[0],
                dict(zip(names, evaluations, strict=True)),
                dict(zip(names, range(count), strict=True)),
            )
            verdicts.append(evaluation.overall.verdict[1] in ("better", "worse"))
        shares[count] = np.mean(verdicts)
    return shares


SIGNALS = {
    "no signal": lambda rng: (0, 0),
    "equal signals": lambda rng: [rng.uniform(0.5, 2.5)] * 2,
    "signals that differ at random in each set": lambda rng: rng.uniform(0.5, 2.5, 2),
    "planted: B's signal is higher by 1": lambda rng: rng.uniform(0.5, 2) + np.arange(2),
}

if __name__ == "__main__":
    generator, total = np.random.default_rng(0), int((sys.argv[1:] or [1000])[0])
    for case in (("site", 80), ("one-sided site", 40), ("age", 40), ("skewed dose", 200), ("session", 60)):
        rates = [
            np.mean([claims_more_than_confound(generator, *case, x) for _ in range(total)]) for x in (0, 2)
        ]
        print(*case, "subjects: false claims {:.1%}, power {:.1%}".format(*rates), flush=True)
    for title, function in SIGNALS.items():
        print(title, measure_dataset_claims(generator, function, (2, 6), total // 4), flush=True)

"""Measure how often simulated patients beat chance by the time-matched test.

    python tests/benchmarks/seizure_error_rates.py [--patients 200] [--timeline timeline.csv]

docs/seizures.md describes the simulations, and shows the table.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial import KDTree
from scipy.special import expit

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.metrics.prediction.pooling import (
    compute_chance,
    compute_chance_p_value,
)
from stsenet.seizures.fitting import fit_seizure_fold
from stsenet.seizures.folds import SPLITTERS
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol
from stsenet.seizures.scoring import FoldScorer, predict_seizure_fold
from stsenet.statistics.means import ALPHA

WINDOW_S, HOUR_S, DAY_S = 30.0, 3600, 86400
VALIDATION_WINDOW_COUNT = 670  # as many hours as the default has of 5 s windows
POOL_SIZE = 10


class Setting(NamedTuple):
    features: str
    seizures: str  # a pattern of `simulate_timeline`, or "real"
    learner: str = "linear"
    folds: str = "leave-one-seizure-out"
    preictal_min: float | str = 30
    interictal_distance_min: float = 240
    seed_count: int = 1


SETTINGS = [
    Setting("drift", "uniform"),
    Setting("random walks", "uniform"),
    Setting("unlike", "uniform"),
    Setting("day-night", "nocturnal"),
    Setting("clock", "nocturnal"),
    Setting("drift", "clustered"),
    Setting("random walks", "clustered"),
    Setting("clock", "clustered"),
    Setting("drift", "clustered", learner="neighbours"),
    Setting("drift", "clustered", preictal_min="learn"),
    Setting("random walks", "clustered", interictal_distance_min=60),
    Setting("drift", "clustered", seed_count=3),
    Setting("drift", "clustered", folds="chronological"),
    Setting("day-night", "nocturnal", folds="chronological"),
    Setting("planted 35", "uniform"),
    Setting("planted 35", "clustered"),
    Setting("planted 35", "uniform", folds="chronological"),
]
REAL_SETTINGS = [
    Setting("clock", "real"),
    Setting("drift", "real"),
    Setting("random walks", "real"),
    Setting("drift", "real", learner="neighbours"),
    Setting("random walks", "real", folds="chronological"),
    Setting("planted 35", "real"),
    Setting("planted 60", "real"),
    Setting("planted 35", "real", folds="chronological"),
]


class Timeline(NamedTuple):
    seizures: list[Seizure]
    times: np.ndarray  # when each window starts, in seconds from a midnight


def simulate_timeline(rng, pattern):
    """Return 36 to 96 h with two gaps and 3 to 8 seizures: "uniform", "nocturnal" or "clustered"."""
    duration_s, count = HOUR_S * rng.uniform(36, 96), rng.integers(3, 9)
    times = np.arange(0, duration_s, WINDOW_S) + rng.uniform(0, DAY_S)
    for gap_start in rng.choice(times, 2):
        times = times[(times < gap_start) | (times > gap_start + HOUR_S * rng.uniform(0.5, 3))]
    density = np.ones(len(times))
    if pattern == "nocturnal":  # within about 1.5 h of 03:00
        density = np.exp(6 * np.cos(2 * np.pi * (times - 3 * HOUR_S) / DAY_S))
    elif pattern == "clustered":  # one or two clusters, with a standard deviation of 2.5 h
        centres = rng.choice(times, (rng.integers(1, 3), 1))
        density = np.exp(-0.5 * ((times - centres) / (2.5 * HOUR_S)) ** 2).sum(axis=0)
    onsets = np.sort(rng.choice(times, count, p=density / density.sum()))
    return Timeline([Seizure(onset, onset + 60) for onset in onsets], times)


def read_timelines(path):
    """Read a CSV with a row a file: `case`, `start`, `duration_s`, `seizures_s` (such as "10-50 900-960")."""
    timelines = []
    for _, files in pd.read_csv(path, parse_dates=["start"]).sort_values("start").groupby("case"):
        offsets = (files.start - files.start.iloc[0].normalize()).dt.total_seconds()
        times = [
            offset + np.arange(0, duration_s - WINDOW_S, WINDOW_S)
            for offset, duration_s in zip(offsets, files.duration_s, strict=True)
        ]
        seizures = [
            Seizure(*(offset + float(bound) for bound in span.split("-")))
            for offset, spans in zip(offsets, files.seizures_s.fillna(""), strict=True)
            for span in spans.split()
        ]
        timelines.append(Timeline(seizures, np.unique(np.concatenate(times))))
    return timelines


def simulate_features(rng, timeline, kind):
    """Return (windows, features). Only "planted <minutes>" depends on the seizures."""
    times, count = timeline.times, len(timeline.times)
    if kind == "clock":
        phase = 2 * np.pi * times / DAY_S
        return np.column_stack([np.sin(phase), np.cos(phase), (times - times.mean()) / times.std()])
    if kind == "random walks":
        return rng.normal(size=(count, 8)).cumsum(axis=0) / 30
    if kind == "drift":  # periods of 6 to 60 h, as in `simulate_patient`
        periods, phases = HOUR_S * rng.uniform(6, 60, (3, 4)), rng.uniform(0, 2 * np.pi, (3, 4))
        waves = np.sin(2 * np.pi * times[:, None, None] / periods + phases).sum(axis=2)
        return waves + 0.3 * rng.normal(size=(count, 3))
    if kind == "day-night":  # asleep from about 23:00 to about 07:00, with sleep cycles of 90 min
        nights = ((times + DAY_S / 2) // DAY_S).astype(int)
        bedtime, waking = rng.normal([[-1], [7]], 0.75, (2, nights.max() + 1))[:, nights]
        hours = (times - nights * DAY_S) / HOUR_S
        asleep = (hours > bedtime) & (hours < waking)
        depth = asleep * np.sin(2 * np.pi * (hours - bedtime) / 1.5)
        return np.column_stack([2 * asleep, depth]) + 0.5 * rng.normal(size=(count, 2))
    if kind == "unlike":  # autoregressive, with a time constant of the patient's own, from 1 min to 3 h
        decay = np.exp(-WINDOW_S / (60 * 180 ** rng.random()))
        return lfilter([np.sqrt(1 - decay**2)], [1, -decay], rng.normal(size=(count, 4)), axis=0)
    ahead_s = np.array([seizure.onset for seizure in timeline.seizures])[:, None] - times
    is_changed = ((ahead_s > 0) & (ahead_s < 60 * int(kind.removeprefix("planted ")))).any(axis=0)
    return rng.normal(size=(count, 2)) + is_changed[:, None]


def create_linear_learner(features):
    """Return a class-balanced logistic regression with a unit L2 penalty, fitted by Newton's method."""
    design = np.column_stack([features, np.ones(len(features))])
    penalty = np.diag([*np.ones(features.shape[1]), 1e-6])

    def fit_model(indices, targets):
        rows, weights = design[indices], (len(targets) / 2 / np.bincount(targets))[targets]
        coefficients = np.zeros(design.shape[1])
        for _ in range(8):
            fitted = expit(rows @ coefficients)
            gradient = rows.T @ (weights * (fitted - targets)) + penalty @ coefficients
            coefficients -= np.linalg.solve(
                (rows.T * weights * fitted * (1 - fitted)) @ rows + penalty, gradient
            )
        return lambda scored: expit(design[scored] @ coefficients)

    return fit_model


def create_neighbour_learner(features):
    """Return a class-balanced vote of the 5 nearest training windows, which overfits as a network can."""

    def fit_model(indices, targets):
        tree, weights = KDTree(features[indices]), 1 / np.bincount(targets)[targets]

        def score_windows(scored):
            neighbours = tree.query(features[scored], 5)[1]
            return (weights * targets)[neighbours].sum(axis=1) / weights[neighbours].sum(axis=1)

        return score_windows

    return fit_model


LEARNERS = {"linear": create_linear_learner, "neighbours": create_neighbour_learner}


def make_folds(seizures, times, window_s, protocol):
    return SPLITTERS[protocol.folds](Labels(seizures, times, window_s, protocol)).split(None, None)


def score_folds(learner, labels, folds, seed_count=1):
    """Return one patient's rows for `stsenet.metrics.prediction.pooling`, without ``patient``."""
    rows = []
    for seed in range(seed_count):
        for index, fold in enumerate(folds):
            model, rule, _ = fit_seizure_fold(learner, labels, fold.train, seed)
            scorer = FoldScorer(labels, predict_seizure_fold(model, rule, labels, fold.test))
            rows.append({"fold": index, "seed": seed, **scorer.count_events(rule.threshold)})
    return rows


def simulate_counts(setting, timelines, rng):
    """Return the counts of a patient on each of `timelines`. One whose data cannot work is left out."""
    rows = []
    protocol = Protocol(
        folds=setting.folds,
        preictal_min=setting.preictal_min,
        interictal_distance_min=setting.interictal_distance_min,
        max_validation_windows=VALIDATION_WINDOW_COUNT,
    )
    for patient, timeline in enumerate(timelines):
        if setting.features == "unlike":  # the patients with many seizures alarm often
            protocol = protocol.model_copy(
                update={"false_alarms_per_hour": float(len(timeline.seizures) > 5)}
            )
        learner = LEARNERS[setting.learner](simulate_features(rng, timeline, setting.features))
        try:
            folds = make_folds(*timeline, WINDOW_S, protocol)
        except ValueError:
            continue
        labels = Labels(*timeline, WINDOW_S, protocol)
        rows += [
            {"patient": patient, **row} for row in score_folds(learner, labels, folds, setting.seed_count)
        ]
    counts = pd.DataFrame(rows)
    return counts.assign(chance=compute_chance(counts))


def measure_claim_rate(counts, pool_size=1):
    """Return the share of disjoint groups of `pool_size` patients that beat chance."""
    groups = counts.groupby(counts.groupby("patient").ngroup() // pool_size)
    return np.mean(
        [compute_chance_p_value(group) < ALPHA for _, group in groups if group.patient.nunique() == pool_size]
    )


def measure_setting(setting, seed, repeat_count, real_timelines):
    """Return one row of `measure_error_rates`."""
    rng = np.random.default_rng(seed)
    if setting.seizures != "real":
        timelines = (simulate_timeline(rng, setting.seizures) for _ in range(repeat_count))
    else:  # the clock's features are the same in every repeat
        is_random = setting.features != "clock"
        timelines = real_timelines * max(1, is_random * repeat_count // len(real_timelines))
    counts = simulate_counts(setting, timelines, rng)
    options = [
        f"{name}: {getattr(setting, name)}"
        for name, default in Setting._field_defaults.items()
        if getattr(setting, name) != default
    ]
    row = {"features": setting.features, "seizures": setting.seizures, "options": ", ".join(options)}
    row["patients"] = counts.patient.nunique()
    for name, pool_size in (("one patient", 1), (f"{POOL_SIZE} pooled", POOL_SIZE)):
        row[name] = measure_claim_rate(counts, pool_size)
    return row


def measure_error_rates(repeat_count=200, timeline_path=None):
    """Return a row for each setting: the shares of single and of pooled patients that beat chance.

    `repeat_count` is about the number of patients in a setting. `timeline_path` adds `REAL_SETTINGS`, on the
    timelines of `read_timelines`.
    """
    real_timelines = read_timelines(timeline_path) if timeline_path else []
    settings = SETTINGS + REAL_SETTINGS * bool(real_timelines)
    return pd.DataFrame(
        measure_setting(setting, seed, repeat_count, real_timelines) for seed, setting in enumerate(settings)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--patients", type=int, default=200, help="for each setting")
    parser.add_argument("--timeline", help=read_timelines.__doc__)
    arguments = parser.parse_args()
    print(measure_error_rates(arguments.patients, arguments.timeline).to_string(float_format="{:.1%}".format))

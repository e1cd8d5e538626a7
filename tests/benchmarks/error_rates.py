"""Measure false claims and power on simulated studies and patients.

    python tests/benchmarks/error_rates.py [--studies 10000] [--no-seizures]

docs/statistics.md describes the simulations, and shows the tables.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stsenet.statistics.comparison import BETTER, CHANCE, WORSE, Design, compare_scores
from stsenet.statistics.means import (
    ALPHA,
    estimate_mean,
)
from stsenet.statistics.scores import Score

ACCURACY = Score("balanced_accuracy", "balanced accuracy", chance=0.5)
BASE_FOLD_COUNT = 5  # training times are relative to it
WINDOW_COUNT = 8  # of a subject, for the trained classifiers
BATCH_SIZE = 1000


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A kind of study. `fold_sizes` replaces the default folds, and `seed_count` the default seeds."""

    subject_count: int = 24
    variant_count: int = 2
    fold_sizes: tuple[int, ...] = ()
    seed_count: int | None = None
    effect: float = 0.0

    def assign_folds(self, fold_count):
        if self.fold_sizes:
            return np.repeat(np.arange(len(self.fold_sizes)), self.fold_sizes)
        return np.arange(self.subject_count) % fold_count

    def weigh_subjects(self):
        return np.ones(self.subject_count)


@dataclass(frozen=True, kw_only=True)
class DrawnScores(Setting):
    """Scores are 0.7 plus normal terms for the subject, the variant on that subject, and the run.

    The second variant gains `effect`.
    """

    interaction_sd: float = 0.05
    run_sd: float = 0.0

    def simulate(self, rng, study_count, folds, seed_count):
        """Return (studies, variants, seeds, subjects) scores."""
        shape = (study_count, self.variant_count)
        scores = (
            rng.normal(0.7, 0.1, (study_count, 1, 1, self.subject_count))
            + rng.normal(0, self.interaction_sd, (*shape, 1, self.subject_count))
            + rng.normal(0, self.run_sd, (*shape, seed_count, folds.max() + 1))[..., folds]
        )
        scores[:, 1] += self.effect
        return scores


@dataclass(frozen=True, kw_only=True)
class TrainedClassifiers(Setting):
    """Each variant is a nearest-mean classifier on its own normal features, cross-validated.

    The classes differ by `signal` in one feature, and by `effect` more for the second variant. With
    `patient_count`, each subject has one class, and otherwise both.
    """

    feature_count: int = 4
    signal: float = 0.0
    patient_count: int = 0

    def list_labels(self):
        if self.patient_count:
            return np.repeat(
                np.arange(self.subject_count)[:, None] < self.patient_count, WINDOW_COUNT, axis=1
            )
        return np.tile(np.arange(WINDOW_COUNT) % 2 > 0, (self.subject_count, 1))

    def weigh_subjects(self):
        labels = self.list_labels()
        return (labels / labels.sum() + ~labels / (~labels).sum()).sum(axis=1)

    def simulate(self, rng, study_count, folds, seed_count):
        """Return (studies, variants, 1, subjects) scores. The classifier needs no seed."""
        labels, shape = self.list_labels(), (study_count, self.variant_count, self.subject_count)
        features = rng.standard_normal((*shape, WINDOW_COUNT, self.feature_count), np.float32)
        features += (1 if self.patient_count else 0.3) * rng.standard_normal((*shape, 1, self.feature_count))
        features[..., 0] += self.signal * labels
        features[:, 1, ..., 0] += self.effect * labels
        trains_on = folds[:, None] != folds
        negative, positive = (
            trains_on
            @ np.einsum("sw,...swf->...sf", mask, features)
            / (trains_on @ mask.sum(axis=1))[:, None]
            for mask in (~labels, labels)
        )
        centred = features - ((negative + positive) / 2)[..., None, :]
        predictions = np.einsum("...wf,...f->...w", centred, positive - negative) > 0
        return (predictions == labels).mean(axis=-1)[:, :, None]


UNEQUAL_FOLDS = (10, 6, 3, 2, 2, 1)
EQUAL_VARIANTS = {
    "equal variants": DrawnScores(),
    "ten equal variants, run noise": DrawnScores(variant_count=10, run_sd=0.02),
    "run noise": DrawnScores(run_sd=0.02),
    "strong run noise": DrawnScores(run_sd=0.1),
    "unequal folds, strong run noise": DrawnScores(fold_sizes=UNEQUAL_FOLDS, run_sd=0.1),
    "6 subjects, run noise": DrawnScores(subject_count=6, run_sd=0.02),
    "100 subjects, run noise": DrawnScores(subject_count=100, run_sd=0.02),
    "one test set, 5 seeds, run noise": DrawnScores(fold_sizes=(24,), seed_count=5, run_sd=0.02),
    "one test set, 2 seeds, run noise": DrawnScores(fold_sizes=(24,), seed_count=2, run_sd=0.02),
    "trained, weak signal": TrainedClassifiers(signal=0.5),
    "trained, strong signal": TrainedClassifiers(signal=2),
    "trained, one class a subject, weak signal": TrainedClassifiers(patient_count=12, signal=1),
    "trained, one class a subject, strong signal": TrainedClassifiers(patient_count=12, signal=2),
}
NO_SIGNAL = {
    "trained, no signal": TrainedClassifiers(),
    "trained, no signal, unequal folds": TrainedClassifiers(fold_sizes=UNEQUAL_FOLDS),
    "trained, no signal, 6 subjects": TrainedClassifiers(subject_count=6),
    "trained, no signal, one class a subject": TrainedClassifiers(patient_count=12),
    "the same, 8 patients and 32 controls": TrainedClassifiers(subject_count=40, patient_count=8),
    "the same, 3 patients and 3 controls": TrainedClassifiers(subject_count=6, patient_count=3),
}
PLANTED_DIFFERENCES = {
    "+0.035, no run noise": DrawnScores(effect=0.035),
    "+0.03, run noise": DrawnScores(effect=0.03, run_sd=0.02),
    "+0.03, strong run noise": DrawnScores(effect=0.03, run_sd=0.05),
    "+0.05, run noise, 12 subjects": DrawnScores(effect=0.05, run_sd=0.02, subject_count=12),
    "+0.03, run noise, 60 subjects": DrawnScores(effect=0.03, run_sd=0.02, subject_count=60),
    "trained, signal 1.5 against 2": TrainedClassifiers(signal=1.5, effect=0.5),
    "trained, one class a subject, signal 2 against 3": TrainedClassifiers(
        patient_count=12, signal=2, effect=1
    ),
}
WEAK_SIGNALS = {
    "trained, weak signal": TrainedClassifiers(signal=0.5),
    "trained, one class a subject, signal 1.5": TrainedClassifiers(patient_count=12, signal=1.5),
}


def decide_claims(scores, folds, weights):
    """Return the (studies, variants) signs of the claims about each later variant, and then about chance."""
    rows = np.concatenate([scores, np.full_like(scores[:, :1], 0.5)], axis=1)
    design = Design(folds, weights, has_overlap=folds.max() > 0)
    seed_scores = np.average(rows, axis=-1, weights=weights)
    verdicts = compare_scores(rows.mean(axis=2), design, ACCURACY, [CHANCE], seed_scores)["verdict"]
    return (verdicts == BETTER).astype(int) - (verdicts == WORSE)


def decide_without_overlap(scores, folds, weights):
    """As `decide_claims`, by the two t-tests alone, which ignore the folds' shared training data."""
    estimate = estimate_mean(subtract_baseline(scores), folds, weights)
    return np.sign(estimate.mean) * (estimate.compute_p_value() < ALPHA)


def subtract_baseline(scores):
    means = scores.mean(axis=2)
    return np.concatenate([means[:, 1:], np.full_like(means[:, :1], 0.5)], axis=1) - means[:, :1]


def measure_claims(setting, study_count, decide=decide_claims, fold_count=10, seed_count=None):
    """Return the shares of studies with each kind of claim."""
    rng, folds, weights = np.random.default_rng(0), setting.assign_folds(fold_count), setting.weigh_subjects()
    seed_count = setting.seed_count or seed_count or 1
    batch_sizes = np.diff([*range(0, study_count, BATCH_SIZE), study_count])
    signs = np.vstack(
        [decide(setting.simulate(rng, n, folds, seed_count), folds, weights) for n in batch_sizes]
    )
    return {
        "any variant differs": signs[:, :-1].any(axis=1).mean(),
        "differs from chance": (signs[:, -1] != 0).mean(),
        "second is better": (signs[:, 0] > 0).mean(),
        "beats chance": (signs[:, -1] < 0).mean(),
    }


def tabulate_false_claims(study_count):
    rows = []
    for name, setting in (EQUAL_VARIANTS | NO_SIGNAL).items():
        claims = measure_claims(setting, study_count)
        plain = measure_claims(setting, study_count, decide_without_overlap) if name in NO_SIGNAL else {}
        for claim in ("any variant differs", "differs from chance")[: 1 + (name in NO_SIGNAL)]:
            rates = {"rate": claims[claim], "the two t-tests alone": plain.get(claim)}
            rows.append({"null": name, "claim": claim, **rates})
    return pd.DataFrame(rows)


def tabulate_power(study_count):
    rows = []
    for claim, settings in {"second is better": PLANTED_DIFFERENCES, "beats chance": WEAK_SIGNALS}.items():
        for name, setting in settings.items():
            rows.append(
                {"planted": name, "claim": claim, "power": measure_claims(setting, study_count)[claim]}
            )
    return pd.DataFrame(rows)


def tabulate_defaults(study_count):
    """Power against training time, which grows with the seeds and with the folds less one."""
    return pd.DataFrame(
        {
            "folds": fold_count,
            "seeds": seed_count,
            "training time": f"{seed_count * (fold_count - 1) / (BASE_FOLD_COUNT - 1):.2f}",
            **{
                name: measure_claims(setting, study_count, decide_claims, fold_count, seed_count)[
                    "second is better"
                ]
                for name, setting in list(PLANTED_DIFFERENCES.items())[:3]
            },
        }
        for fold_count, seed_count in [(5, 1), (8, 1), (5, 2), (10, 1), (12, 1), (5, 3), (10, 2), (24, 1)]
    )


def format_markdown(table):
    """Floats are shares of studies."""
    cells = table.map(
        lambda cell: "" if pd.isna(cell) else f"{cell:.1%}" if isinstance(cell, float) else str(cell)
    )
    return "\n".join(
        f"| {' | '.join(row)} |" for row in [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--studies", type=int, default=10_000, help="simulated studies for each figure")
    parser.add_argument("--no-seizures", action="store_true", help="leave out the simulated patients")
    arguments = parser.parse_args()
    error = 1.96 * np.sqrt(ALPHA * (1 - ALPHA) / arguments.studies)
    print(
        f"{arguments.studies:,} studies for each figure: a true rate of 5% is measured within ±{error:.1%}."
    )
    tables = {
        "False claims": tabulate_false_claims,
        "Power": tabulate_power,
        "Folds and seeds": tabulate_defaults,
    }
    for title, tabulate in tables.items():
        print(f"\n{title}\n\n{format_markdown(tabulate(arguments.studies))}", flush=True)
    if not arguments.no_seizures:
        from seizure_error_rates import measure_error_rates

        print(f"\nSeizure prediction\n\n{format_markdown(measure_error_rates())}")


if __name__ == "__main__":
    main()

"""Build the record of a study from simulated predictions, with no recordings and no training."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from stsenet.metrics.evaluate import evaluate_classification, evaluate_regression
from stsenet.metrics.records import DatasetRecord, RunRecord, RunResult, StudyRecord
from stsenet.report.tasks import describe_classification, describe_regression


def create_metadata(subject_targets):
    """Return the windows of subjects who each have the given sequence of targets."""
    subjects = np.repeat([f"s{i}" for i in range(len(subject_targets))], list(map(len, subject_targets)))
    targets = np.concatenate(subject_targets)
    return pd.DataFrame(
        {"subject": subjects, "path": subjects, "onset": range(len(targets)), "target": targets}
    )


def create_balanced_metadata(subject_count, window_count=20):
    return create_metadata([np.arange(window_count) % 2] * subject_count)


def split_metadata(metadata, split, fold_count):
    """Return (train, test) indices. "predefined" holds out the second half of the subjects."""
    subjects, blocks = (
        pd.factorize(metadata.subject)[0],
        metadata.groupby("subject").cumcount() // 2 % fold_count,
    )
    if split == "cross-subject":
        masks = [(subjects % fold_count != fold, subjects % fold_count == fold) for fold in range(fold_count)]
    elif split == "predefined":
        masks = [(subjects < (subjects.max() + 1) // 2, subjects >= (subjects.max() + 1) // 2)]
    else:
        masks = [
            ((subjects == subject) & (blocks != block), (subjects == subject) & (blocks == block))
            for subject in range(subjects.max() + 1)
            for block in range(fold_count)
        ]
    return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks]


def create_study(
    metadata, predictors, labels=("a", "b"), split="cross-subject", fold_count=4, seeds=(0,), **fields
):
    """Each predictor maps (training targets, held-out targets) to outputs, or to outputs and `arrays`.

    One that returns None has failed. Those named "band-power" and "chance" are references.
    """

    def predict_chance(training_targets, targets):
        return np.full(
            (len(targets), len(labels) or 1), 1 / len(labels) if labels else training_targets.mean()
        )

    predictors, targets = predictors | {"chance": predict_chance}, metadata.target.to_numpy()
    references = [name for name in predictors if name in ("band-power", "chance")]
    folds, runs = fields.pop("folds", None) or split_metadata(metadata, split, fold_count), []
    for name, predict in predictors.items():
        for fold, (train, test) in enumerate(folds):
            for seed in seeds[: 1 if name in references else None]:
                run = RunRecord(name, "", fold, seed, None, "diverged")
                if (returned := predict(targets[train], targets[test])) is not None:
                    outputs, arrays = returned if isinstance(returned, tuple) else (returned, {})
                    arrays = {key: value.astype("float32") for key, value in arrays.items()}
                    details = {"parameters": 7, "train_seconds": fold}
                    run = replace(
                        run, result=RunResult(test, outputs.astype("float32"), arrays, details), error=""
                    )
                runs.append(run)
    variants = [name for name in predictors if name not in references]
    attributes = {
        "split_description": f"There were {len(folds)} folds.",
        "has_overlap": split in ("cross-subject", "predefined") and len(folds) > 1,
        **fields.pop("attributes", {}),
    }
    dataset = DatasetRecord(metadata, labels, ["C3", "C4"], 128, 4, 4, attributes)
    settings = {"data": {}, "seeds": list(seeds), "split": split}
    return StudyRecord(settings, variants, references, {"": dataset}, runs, **fields)


def create_classifier(rng, signal, class_count=2):
    """Return a predictor whose logit for the true class is higher by `signal` standard deviations."""
    return lambda _, targets: softmax(
        signal * np.eye(class_count)[targets] + rng.normal(size=(len(targets), class_count)), axis=1
    )


def create_regressor(rng, error_sd):
    return lambda _, targets: rng.normal(targets, error_sd)[:, None]


def evaluate_study(study):
    return (evaluate_classification if study.datasets[""].labels else evaluate_regression)(study)


def describe_study(study):
    describe = describe_classification if study.datasets[""].labels else describe_regression
    return describe(study, evaluate_study(study))


def summarize_study(study):
    return evaluate_study(study).summary.set_index("variant")

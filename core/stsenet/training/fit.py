"""The one fit function of `ablate`, `train` and `Classifier`."""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd

from stsenet.data.windows.dataset import WindowDataset
from stsenet.interfaces.splitter import assign_blocks
from stsenet.model.provenance import get_versions
from stsenet.training.estimator import Estimator, FitContext, Predictor, TrainingSet
from stsenet.training.postprocessor import FittedModel, Postprocessor

VALIDATION_BLOCK_COUNT = 10


def fit_model(
    estimator: Estimator,
    postprocessor: Postprocessor,
    dataset: WindowDataset,
    train: np.ndarray,
    context: FitContext,
) -> FittedModel:
    """Fit on the windows at `train` alone. The predictor's `model`, if it has one, is ready to be saved."""
    fit_numbers = count()

    def learn(indices: np.ndarray, targets: np.ndarray) -> Predictor:
        number = next(fit_numbers)

        def report_progress(fraction: float) -> None:
            context.report_progress((number + fraction) / postprocessor.max_fit_count)

        groups = assign_groups(dataset.metadata.subject.iloc[indices], dataset.objective.stratify(targets))
        training_set = TrainingSet(dataset, indices, targets, groups)
        return estimator.fit(training_set, replace(context, report_progress=report_progress))

    fitted = postprocessor.fit(learn, dataset, train, context.seed)
    if (model := fitted.predictor.model) is not None:
        libraries = (
            name
            for part in model.variant.list_components()
            for name in getattr(part.factory, "libraries", ())
        )
        model.postprocessor = dict(fitted.rule)
        model.provenance = {"windows": len(train), "versions": get_versions(tuple(libraries))}
    return fitted


def assign_groups(subjects: pd.Series, strata: np.ndarray) -> np.ndarray:
    """Return what a validation split keeps whole: subjects or, within one, blocks of each class's time."""
    if subjects.nunique() > 1:
        return pd.factorize(subjects)[0]
    return assign_blocks(strata, VALIDATION_BLOCK_COUNT)

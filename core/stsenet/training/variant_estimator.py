"""Create the estimator of a variant."""

import logging
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import nn

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.interfaces.model import ModelSpec
from stsenet.model.assembly import build_model
from stsenet.model.trained import TrainedModel
from stsenet.objectives import Classes, Objective
from stsenet.registry.variants import Variant
from stsenet.training.base_estimator import Pace, VariantEstimator, create_noise_dataset
from stsenet.training.estimator import FitContext, Predictor, TrainingSet
from stsenet.training.fine_tuning import FineTuning
from stsenet.training.scope import FitScope
from stsenet.training.settings import TrainingSettings
from stsenet.training.sklearn_estimator import SklearnEstimator
from stsenet.training.torch_estimator import TorchEstimator

TYPICAL_WINDOWING = Windowing(("F3", "F4", "C3", "C4", "P3", "P4", "O1", "O2"), 128.0, 4.0, 4.0)


def create_estimator(
    variant: Variant,
    settings: TrainingSettings,
    *,
    ica: bool = False,
    initial_model: TrainedModel | None = None,
    frozen_stages: Collection[str] = (),
) -> VariantEstimator:
    """Return the estimator that trains `variant`.

    Parameters
    ----------
    variant : Variant
        Six stages, or a whole model: a torch module or a scikit-learn estimator.
    settings : TrainingSettings
        The recipe for torch models.
    ica : bool
        Whether FastICA unmixes the channels, in place of a scale for each.
    initial_model : TrainedModel, optional
        A model of `variant` to fine-tune. The fit keeps its spatial matrix and the statistics that its
        front-end has fitted. If the classes differ from the model's, the last layer is new.
    frozen_stages : collection of str
        The stages of `initial_model` whose weights and batch-norm statistics stay as they are.

    Returns
    -------
    VariantEstimator
    """
    if initial_model is not None:
        return TorchEstimator(variant, settings, ica, FineTuning(initial_model, tuple(frozen_stages)))
    if frozen_stages:
        raise ValueError(f"Freezing {', '.join(frozen_stages)} needs a trained model to start from.")
    return (WholeModelEstimator if variant.model else TorchEstimator)(variant, settings, ica)


@dataclass(frozen=True, eq=False)
class WholeModelEstimator(VariantEstimator):
    """Delegates to the estimator for the kind of object that the variant's `model` builds for the data."""

    @cached_property
    def uses_device(self) -> bool:  # type: ignore[override]
        return isinstance(self._typical_estimator, TorchEstimator)

    def fit(self, training_set: TrainingSet, context: FitContext) -> Predictor:
        return self._select_estimator(training_set.dataset).fit(training_set, context)

    def check_fit(self, windowing: Windowing, objective: Objective) -> None:
        self._select_estimator(create_noise_dataset(windowing, objective, 0)).check_fit(windowing, objective)

    def measure_pace(self, windowing: Windowing, objective: Objective, batch_size: int, device: str) -> Pace:
        estimator = self._select_estimator(create_noise_dataset(windowing, objective, 0))
        return estimator.measure_pace(windowing, objective, batch_size, device)

    def estimate_memory(self, dataset: WindowDataset) -> int:
        return self._typical_estimator.estimate_memory(dataset)

    def describe_training(self) -> Any:
        return self._typical_estimator.describe_training()

    @cached_property
    def _typical_estimator(self) -> VariantEstimator:
        """The fingerprint knows no data. A model that refuses typical windows is taken for a torch module."""
        disabled_level = logging.root.manager.disable
        logging.disable(logging.WARNING)  # a warning would be about windows that the user does not have
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._select_estimator(create_noise_dataset(TYPICAL_WINDOWING, Classes((0, 1)), 0))
        except ValueError:
            return TorchEstimator(self.variant, self.settings, self.ica)
        finally:
            logging.disable(disabled_level)

    def _select_estimator(self, dataset: WindowDataset) -> VariantEstimator:
        channel_count, n_times = dataset.window_shape
        numbered = (f"CH{index + 1}" for index in range(channel_count))
        channels = dataset.windowing.output_channels if dataset.windowing else numbered
        spec = ModelSpec(tuple(channels), n_times, dataset.sfreq, len(dataset.objective.output_names))
        with FitScope(0, "cpu"):
            is_module = isinstance(build_model(self.variant, spec), nn.Module)
        return (TorchEstimator if is_module else SklearnEstimator)(self.variant, self.settings, self.ica)

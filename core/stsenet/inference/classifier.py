"""A variant as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.signals.recording import Recording
from stsenet.data.signals.scaling import measure_amplitude
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.epochs import open_epochs, validate_array
from stsenet.data.windows.windowing import Windowing
from stsenet.devices import choose_device
from stsenet.model.model_input import ModelInput
from stsenet.model.preprocess import add_variant_steps
from stsenet.objectives import Classes
from stsenet.registry.schema import validate_settings
from stsenet.registry.variants import VariantLike, resolve_variant
from stsenet.training.estimator import FitContext, TrainingSet
from stsenet.training.settings import TrainingSettings
from stsenet.training.variant_estimator import create_estimator

TYPICAL_AMPLITUDE_UV = 20.0  # arrays are scaled to this, as the fit detects flat channels by their size in µV
_DEFAULTS = TrainingSettings()


class Classifier(ClassifierMixin, BaseEstimator):
    """Preprocesses, scales and trains as a study does, on arrays or MNE Epochs.

    An array has the shape (windows, channels, time), and any unit that stays the same from `fit` to
    `predict`. Epochs are matched by channel name, and resampled if necessary.

    Parameters
    ----------
    variant : str, path, mapping or None
        A variant's name, a YAML file or its content. None is the default variant.
    sfreq : float, optional
        The rate of arrays, in Hz. Epochs state their own.
    epochs, batch_size, lr, weight_decay, patience
        The keys of a study's ``train``.
    ica : bool
        Whether FastICA unmixes the channels, in place of a scale for each.
    device : str
        ``auto``, ``cpu``, ``cuda``, ``cuda:<index>`` or ``mps``.
    random_state : int, numpy.random.RandomState or None
        Seeds the weights and the order of the batches.

    Attributes
    ----------
    classes_ : numpy.ndarray of shape (classes,)
    n_features_in_ : int
        The number of channels.
    network_ : torch.nn.Module or None
        The trained model, which `stsenet.save` stores. None if the variant is a scikit-learn estimator.
    history_ : dict of str to list of float
        ``train_loss`` for each epoch and, with `patience`, ``valid_loss``.
    """

    def __init__(
        self,
        variant: VariantLike = None,
        sfreq: float | None = None,
        *,
        epochs: int = _DEFAULTS.epochs,
        batch_size: int = _DEFAULTS.batch_size,
        lr: float = _DEFAULTS.lr,
        weight_decay: float = _DEFAULTS.weight_decay,
        patience: int | None = _DEFAULTS.patience,
        ica: bool = False,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.variant, self.sfreq, self.ica = variant, sfreq, ica
        self.epochs, self.batch_size, self.lr = epochs, batch_size, lr
        self.weight_decay, self.patience = weight_decay, patience
        self.device, self.random_state = device, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Train the variant.

        Parameters
        ----------
        X : array of shape (windows, channels, time), or MNE Epochs
        y : array of shape (windows,), optional
            The labels. For Epochs they are by default the events' names.
        groups : array of shape (windows,), optional
            Each window's subject, or another group that the validation split of `patience` keeps whole.

        Returns
        -------
        Classifier
            This instance, fitted.
        """
        variant, device = resolve_variant(self.variant), choose_device(self.device)
        parameters = {key: value for key, value in vars(self).items() if key in TrainingSettings.model_fields}
        estimator = create_estimator(variant, validate_settings(TrainingSettings, parameters), ica=self.ica)
        if recordings := open_epochs(X):
            windowing = self._describe_epochs(recordings)
            if y is None:
                y = [event.text for recording in recordings for event in recording.annotations]
        else:
            windowing = self._describe_array(validate_array(X))
        windowing = add_variant_steps(windowing, variant, causal=False)
        model_input = ModelInput(windowing, amplitude=None, from_arrays=not recordings)
        windows = model_input.prepare_windows(X)

        classes, targets = _encode_labels(y, len(windows))
        indices = np.arange(len(windows))
        groups = indices if groups is None else np.asarray(groups)
        if groups.shape != indices.shape:
            raise ValueError(f"groups must hold a value for each of the {len(windows)} windows.")
        amplitude = measure_amplitude(windows, indices)
        scale = 1.0 if recordings else TYPICAL_AMPLITUDE_UV / amplitude
        dataset = _create_dataset(windows, scale, windowing, classes)
        context = FitContext(check_random_state(self.random_state).randint(2**31), device)
        predictor = estimator.fit(TrainingSet(dataset, indices, targets, groups), context)

        self.classes_, self.n_features_in_, self.network_ = classes, len(windowing.channels), predictor.model
        self.history_ = dict(getattr(predictor, "history", {}))
        self._input = replace(model_input, amplitude=amplitude)
        self._predictor, self._scale, self._windowing = predictor, scale, windowing
        if self.network_ is not None:  # it then takes the caller's own unit, also once it is saved
            self.network_.spatial *= scale
            self.network_.input = self._input
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities.

        Parameters
        ----------
        X : array of shape (windows, channels, time), or MNE Epochs
            Of the kind that `fit` received.

        Returns
        -------
        numpy.ndarray of shape (windows, classes)
            In the order of `classes_`.

        Raises
        ------
        ValueError
            If the amplitude of `X` is orders of magnitude from that of the training windows.
        """
        check_is_fitted(self)
        if not open_epochs(X):
            self._check_array(validate_array(X))
        windows = self._input.prepare_windows(X)
        if self.network_ is not None:
            return self.network_.predict_outputs(windows)
        dataset = _create_dataset(windows, self._scale, self._windowing, self.classes_)
        return self._predictor.predict(dataset, np.arange(len(windows)))

    def predict(self, X: Any) -> np.ndarray:
        """Return each window's most probable class. `X` is as in `predict_proba`."""
        class_indices = self.predict_proba(X).argmax(1)
        return self.classes_[class_indices]

    def _check_array(self, windows: np.ndarray) -> None:
        if not self._input.from_arrays:
            raise ValueError(
                "The Classifier was fitted on Epochs, so give it Epochs: an array states neither its unit, "
                "its rate nor its channels."
            )
        if windows.shape[1] != self.n_features_in_:  # in scikit-learn's wording
            raise ValueError(
                f"X has {windows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: the channels that it was fitted on."
            )

    def _describe_epochs(self, recordings: list[Recording]) -> Windowing:
        first = recordings[0]
        if self.sfreq not in (None, first.sfreq):
            raise ValueError(f"sfreq is {self.sfreq:g} Hz, but the Epochs have {first.sfreq:g} Hz.")
        window_s = (first.segments[0].stop - first.segments[0].start) / first.sfreq
        return choose_windowing(recordings, window_s=window_s, channels=first.channels)

    def _describe_array(self, windows: np.ndarray) -> Windowing:
        if self.sfreq is None or not 0 < self.sfreq < np.inf:
            raise ValueError(
                f"An array states no sampling rate, and sfreq is {self.sfreq}. "
                "Give the rate in Hz, as in Classifier(sfreq=256)."
            )
        channels = tuple(f"CH{index + 1}" for index in range(windows.shape[1]))
        window_s = windows.shape[2] / self.sfreq
        return Windowing(channels, float(self.sfreq), float(window_s), float(window_s))


def _encode_labels(y: Any, window_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, and each window's index into them."""
    if y is None:
        raise ValueError("For an array, Classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != window_count:
        raise ValueError(f"y must hold a label for each of the {window_count} windows, not {len(y)}.")
    check_classification_targets(y)
    classes, targets = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has one class only, {classes[0]}. Classification needs two or more.")
    return classes, targets


def _create_dataset(
    windows: np.ndarray, scale: float, windowing: Windowing, classes: np.ndarray
) -> WindowDataset:
    scaled = np.empty(windows.shape, np.float32)
    for output, window in zip(scaled, windows, strict=True):
        output[:] = scale * (window - window.mean(axis=1, keepdims=True, dtype=np.float64))
    metadata = pd.DataFrame(index=range(len(windows)))
    return WindowDataset(scaled, metadata, windowing.sfreq, Classes(tuple(classes.tolist())), windowing)

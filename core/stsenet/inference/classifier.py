"""A variant as a scikit-learn classifier or regressor."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.checks.setup import record_setup
from stsenet.data.signals.quality import MAX_DEAD_UV
from stsenet.data.signals.recording import Recording
from stsenet.data.signals.scaling import measure_amplitude
from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.epochs import (
    open_epochs,
    read_array,
    read_epochs,
    refuse_bad_windows,
    validate_array,
)
from stsenet.data.windows.windowing import Windowing
from stsenet.devices import choose_device
from stsenet.inference.variant_parameters import list_variant_parameters, set_variant_parameter
from stsenet.model.model_input import ModelInput
from stsenet.model.preprocess import add_variant_steps
from stsenet.objectives import Classes, Numbers, Objective
from stsenet.rates import get_model_rate
from stsenet.registry.schema import validate_settings
from stsenet.registry.variants import Variant, VariantLike, resolve_variant
from stsenet.training.estimator import FitContext
from stsenet.training.fit import fit_model
from stsenet.training.postprocessor import Postprocessor
from stsenet.training.settings import TrainingSettings
from stsenet.training.variant_estimator import create_estimator

TYPICAL_AMPLITUDE_UV = 20.0  # arrays are scaled to this, as the fit detects flat channels by their size in µV
_DEFAULTS = TrainingSettings()


class _WindowEstimator(BaseEstimator, ABC):
    """The parameters, the fit and the input checks of `Classifier` and `Regressor`."""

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

    def __sklearn_is_fitted__(self) -> bool:
        """Without this method, MOABB attaches a local function, and its pickles cannot be loaded."""
        return hasattr(self, "network_")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and with `deep` the variant's components and options."""
        parameters = super().get_params(deep)
        with suppress(ValueError):  # `fit` reports an invalid variant
            parameters |= list_variant_parameters(self.variant) if deep else {}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set the estimator's own parameters, then the variant's components, then their options."""
        nested = {key: parameters.pop(key) for key in list(parameters) if key.startswith("variant__")}
        super().set_params(**parameters)
        for key in sorted(nested, key=lambda key: key.removesuffix("__use").count("__")):
            self.variant = set_variant_parameter(self.variant, key, nested[key])
        return self

    def _fit_network(self, X: Any, y: Any, groups: Any) -> None:
        variant, device = resolve_variant(self.variant), choose_device(self.device)
        parameters = {key: value for key, value in vars(self).items() if key in TrainingSettings.model_fields}
        estimator = create_estimator(variant, validate_settings(TrainingSettings, parameters), ica=self.ica)
        if recordings := open_epochs(X):
            windowing = add_variant_steps(self._describe_epochs(recordings), variant, causal=False)
            windowing = record_setup(recordings, windowing)
            windows, deviations = read_epochs(recordings, windowing)
        else:
            windows = validate_array(X)
            windowing = add_variant_steps(self._describe_array(windows, variant), variant, causal=False)
            windows, deviations = read_array(windows, windowing)
        indices = np.arange(len(windows))
        amplitude = measure_amplitude(windows, indices)
        scale = 1.0 if recordings else TYPICAL_AMPLITUDE_UV / amplitude
        windowing = windowing.fit_quality(deviations, MAX_DEAD_UV / scale)
        refuse_bad_windows(deviations, windowing)

        objective, targets = self._encode_labels(self._validate_labels(y, len(windows)))
        groups = indices if groups is None else np.asarray(groups)
        if groups.shape != indices.shape:
            raise ValueError(f"groups must hold a value for each of the {len(windows)} windows.")
        windows *= scale
        table = pd.DataFrame({"subject": groups, "target": targets})
        dataset = WindowDataset(windows, table, windowing.sfreq, objective, windowing)
        context = FitContext(check_random_state(self.random_state).randint(2**31), device)
        with config_context(enable_metadata_routing=False):  # a model's pipeline takes `step__sample_weight`
            predictor = fit_model(estimator, Postprocessor(), dataset, indices, context).predictor

        self.n_features_in_, self.network_ = len(windowing.channels), predictor.model
        self.history_ = dict(getattr(predictor, "history", {}))
        self.network_.spatial *= scale  # it then takes the caller's own unit, also once it is saved
        self.network_.input = ModelInput(windowing, amplitude, from_arrays=not recordings)

    @abstractmethod
    def _encode_labels(self, y: np.ndarray) -> tuple[Objective, np.ndarray]:
        """Return the objective, and the target of each label."""

    def _validate_labels(self, y: Any, window_count: int) -> np.ndarray:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        if len(y) != window_count:
            raise ValueError(f"y must hold a label for each of the {window_count} windows, not {len(y)}.")
        return y

    def _check_input(self, X: Any) -> None:
        check_is_fitted(self)
        if open_epochs(X):
            return
        name, channel_count = type(self).__name__, validate_array(X).shape[1]
        if not self.network_.input.from_arrays:
            raise ValueError(
                f"The {name} was fitted on Epochs, so give it Epochs: an array states neither its unit, "
                "its rate nor its channels."
            )
        if channel_count != self.n_features_in_:  # in scikit-learn's wording
            raise ValueError(
                f"X has {channel_count} features, but {name} is expecting "
                f"{self.n_features_in_} features as input: the channels that it was fitted on."
            )

    def _describe_epochs(self, recordings: list[Recording]) -> Windowing:
        first = recordings[0]
        if self.sfreq not in (None, first.sfreq):
            raise ValueError(f"sfreq is {self.sfreq:g} Hz, but the Epochs have {first.sfreq:g} Hz.")
        window_s = (first.segments[0].stop - first.segments[0].start) / first.sfreq
        return choose_windowing(recordings, window_s=window_s, channels=first.channels)

    def _describe_array(self, windows: np.ndarray, variant: Variant) -> Windowing:
        if self.sfreq is None or not 0 < self.sfreq < np.inf:
            raise ValueError(
                f"An array states no sampling rate, and sfreq is {self.sfreq}. "
                f"Give the rate in Hz, as in {type(self).__name__}(sfreq=256)."
            )
        channels = tuple(f"CH{index + 1}" for index in range(windows.shape[1]))
        window_s = windows.shape[2] / self.sfreq
        sfreq = float(self.sfreq) if variant.model else get_model_rate(self.sfreq)
        return Windowing(channels, sfreq, float(window_s), float(window_s), array_sfreq=float(self.sfreq))


class Classifier(ClassifierMixin, _WindowEstimator):
    """Preprocesses, scales and trains as a study does, on arrays or MNE Epochs.

    An array has the shape (windows, channels, time), and any unit that stays the same from `fit` to
    `predict`. Epochs are matched by channel name. Both are resampled if the variant needs it.

    Parameters
    ----------
    variant : str, path, mapping or None
        A variant's name, a YAML file or its content. None is the default variant. `set_params` also
        takes ``variant__<stage>`` and ``variant__<stage>__<option>``, and then stores a mapping.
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
    network_ : torch.nn.Module
        The trained model, which `stsenet.save` stores.
    history_ : dict of str to list of float
        ``train_loss`` for each epoch and, with `patience`, ``valid_loss``.

    Examples
    --------
    >>> import numpy as np
    >>> import stsenet
    >>> X, y = np.random.default_rng(0).normal(size=(20, 2, 128)), ["rest", "task"] * 10
    >>> classifier = stsenet.Classifier("recommended", sfreq=128, epochs=1).fit(X, y)
    >>> classifier.classes_.tolist(), classifier.predict_proba(X).shape
    (['rest', 'task'], (20, 2))
    """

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
        if y is None and (recordings := open_epochs(X)):
            y = [event.text for recording in recordings for event in recording.annotations]
        self._fit_network(X, y, groups)
        self.classes_ = np.unique(np.asarray(y))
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
            If a window has a flat, saturated or dead channel, or the amplitude of `X` is orders of
            magnitude from that of the training windows.
        """
        self._check_input(X)
        return self.network_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return each window's most probable class. `X` is as in `predict_proba`."""
        class_indices = self.predict_proba(X).argmax(1)
        return self.classes_[class_indices]

    def _encode_labels(self, y: np.ndarray) -> tuple[Objective, np.ndarray]:
        check_classification_targets(y)
        return Classes.encode_labels(y)


class Regressor(RegressorMixin, _WindowEstimator):
    """Predicts a number. It has the parameters and attributes of `Classifier`, but no `classes_`.

    Examples
    --------
    >>> import numpy as np
    >>> import stsenet
    >>> X, ages = np.random.default_rng(0).normal(size=(20, 2, 128)), np.linspace(20, 80, 20)
    >>> stsenet.Regressor("recommended", sfreq=128, epochs=1).fit(X, ages).predict(X).shape
    (20,)
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train the variant on a number in `y` for each window. `X` and `groups` are as in `Classifier`."""
        self._fit_network(X, y, groups)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each window's value, in the unit of `y`. `X` is as in `Classifier.predict_proba`."""
        self._check_input(X)
        return self.network_.predict(X)

    def _encode_labels(self, y: np.ndarray) -> tuple[Objective, np.ndarray]:
        y = check_array(y, dtype=float, ensure_2d=False, ensure_min_samples=2, input_name="y")
        return Numbers.encode_labels(y)

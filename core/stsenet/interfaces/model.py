"""The interface of the plugin kind `model`: a whole model in place of the six stages."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ModelSpec:
    """The windows that a model receives, and the number of values that it returns.

    Attributes
    ----------
    channels : tuple of str
        The names of the input rows, in order.
    n_times : int
        Samples in a window.
    sfreq : float
        The sampling rate, in Hz.
    n_outputs : int
        The number of classes, or 1 for regression.
    """

    channels: tuple[str, ...]
    n_times: int
    sfreq: float
    n_outputs: int

    @property
    def n_chans(self) -> int:
        """The number of channels."""
        return len(self.channels)


class Model:
    """A factory of untrained models. Its keyword-only constructor arguments are its options in YAML.

    Parameters
    ----------
    spec : ModelSpec
        The shape of the input and of the output. The constructor raises ``ValueError`` if it does not fit.

    Attributes
    ----------
    preprocess : tuple of dict
        Steps that a study applies to the continuous signal for this model, written as in YAML.
    fitted_types : tuple of type
        The classes of the objects that an estimator's ``fit`` creates and keeps. A saved model may hold
        those, the classes among the estimator's parameters, and scikit-learn's trees and label encoders.
    skipped_checks : tuple of str
        The names of the conformance checks that do not apply to this component.
    """

    preprocess: tuple[dict[str, Any], ...] = ()
    fitted_types: tuple[type, ...] = ()
    skipped_checks: tuple[str, ...] = ()

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    def build(self) -> Any:
        """Create an untrained model.

        Returns
        -------
        torch.nn.Module or sklearn.base.BaseEstimator
            Either takes float32 windows of shape (batch, n_chans, n_times). A module receives them
            centred and scaled, and returns (batch, n_outputs) logits. An estimator receives them in µV, and
            has ``predict_proba`` or, for regression, ``predict``.
        """
        raise NotImplementedError

"""What a model predicts, a class or a number, and all that follows from it. Importing it needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from torch import Tensor, nn

MIN_LABEL_RANGE = 1e-7  # the statistics treat differences below 1e-12 as rounding errors
RIDGE_ALPHAS = np.logspace(-2, 5, 15)


@dataclass(frozen=True)
class Objective(ABC):
    """A kind of target, with its loss. `labels` are the class names, if it has any."""

    labels: tuple[Any, ...] = ()
    is_numeric: ClassVar[bool] = False
    """Whether a label must be written as a number."""
    loss_description: ClassVar[str]
    target_dtype: ClassVar[type]
    module_output: ClassVar[str]
    """What a torch module returns."""
    predict_method: ClassVar[str]
    """The method of a scikit-learn estimator that gives the outputs."""

    @classmethod
    @abstractmethod
    def encode_labels(cls, labels: ArrayLike) -> tuple["Objective", np.ndarray]:
        """Return the objective of these labels, and the target of each. Refuse labels that are all equal."""

    @abstractmethod
    def decode_targets(self, targets: np.ndarray) -> np.ndarray:
        """Return the label of each target."""

    @property
    @abstractmethod
    def output_names(self) -> list[str]:
        """The columns of a model's outputs."""

    @abstractmethod
    def stratify(self, targets: np.ndarray) -> np.ndarray:
        """Return an integer for each target. Every part of a split needs each of them."""

    @abstractmethod
    def list_contrasts(self, targets: np.ndarray) -> dict[str, np.ndarray]:
        """Return masks of the targets that a model must tell from the rest, by their description."""

    @abstractmethod
    def create_loss(self, targets: np.ndarray) -> "nn.Module":
        """Return a module from (outputs, targets) to a scalar, for these training targets."""

    @abstractmethod
    def create_linear_model(self) -> Any:
        """Return the scikit-learn estimator of a reference."""

    @abstractmethod
    def compute_chance_output(self, targets: np.ndarray) -> np.ndarray:
        """Return the (outputs,) prediction that needs no signal, for these training targets."""

    @abstractmethod
    def convert_outputs(self, outputs: "Tensor") -> "Tensor":
        """Map a module's (n, outputs) result to the values of `output_names`."""

    @abstractmethod
    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """Map (n, outputs) values to a label for each row."""

    def measure_targets(self, targets: np.ndarray) -> tuple[float, float]:
        """Return the mean and the scale that standardise the targets for a network."""
        return 0.0, 1.0

    def compute_sample_weights(self, targets: np.ndarray) -> np.ndarray | None:
        """Return the weight that the loss gives each target, or None if all are equal."""
        return None

    @abstractmethod
    def predict_with(self, estimator: Any, inputs: np.ndarray) -> np.ndarray:
        """Return the (n, outputs) values of a fitted scikit-learn estimator."""


class Classes(Objective):
    """A target is an index into `labels`, and the outputs are probabilities."""

    target_dtype, module_output, predict_method = np.int64, "logits", "predict_proba"
    loss_description = "a cross-entropy that weighs the classes equally"

    @classmethod
    def encode_labels(cls, labels: ArrayLike) -> tuple[Objective, np.ndarray]:
        classes, targets = np.unique(np.asarray(labels), return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"There is one class only, {classes.tolist()[0]!r}. Classification needs two or more."
            )
        return cls(tuple(classes.tolist())), targets

    def decode_targets(self, targets: np.ndarray) -> np.ndarray:
        return np.array(self.labels)[targets]

    @property
    def output_names(self) -> list[str]:
        return [f"p_{label}" for label in self.labels]

    def stratify(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def list_contrasts(self, targets: np.ndarray) -> dict[str, np.ndarray]:
        return {f"the class {label!r}": targets == index for index, label in enumerate(self.labels)}

    def create_loss(self, targets: np.ndarray) -> "nn.Module":
        from stsenet.objectives.losses import BalancedCrossEntropy

        return BalancedCrossEntropy(self._compute_class_weights(targets))

    def create_linear_model(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(class_weight="balanced", max_iter=2000)

    def compute_chance_output(self, targets: np.ndarray) -> np.ndarray:
        return np.full(len(self.labels), 1 / len(self.labels))

    def convert_outputs(self, outputs: "Tensor") -> "Tensor":
        return outputs.softmax(1)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self.decode_targets(outputs.argmax(1))

    def compute_sample_weights(self, targets: np.ndarray) -> np.ndarray:
        return self._compute_class_weights(targets)[targets]

    def predict_with(self, estimator: Any, inputs: np.ndarray) -> np.ndarray:
        outputs = np.zeros((len(inputs), len(self.labels)))
        outputs[:, estimator.classes_] = estimator.predict_proba(inputs)  # it lacks untrained classes
        return outputs

    def _compute_class_weights(self, targets: np.ndarray) -> np.ndarray:
        """Each class that occurs gets the same total weight, and the mean over `targets` is 1."""
        counts = np.bincount(targets, minlength=len(self.labels))
        return len(targets) / (np.count_nonzero(counts) * counts.clip(min=1))


class Numbers(Objective):
    """A target is a number, and so is the one output."""

    target_dtype, module_output, predict_method = np.float64, "prediction", "predict"
    is_numeric, loss_description = True, "the squared error"

    @classmethod
    def encode_labels(cls, labels: ArrayLike) -> tuple[Objective, np.ndarray]:
        targets = np.array(labels, float)
        if np.ptp(targets) == 0:
            raise ValueError(f"Every label is {targets[0]}. Regression needs labels that differ.")
        if np.ptp(targets) < MIN_LABEL_RANGE:
            raise ValueError(
                f"The labels span only {np.ptp(targets):.2g}, and the limit is {MIN_LABEL_RANGE:g}. Give "
                "them in a smaller unit, or as logarithms."
            )
        return cls(), targets

    def decode_targets(self, targets: np.ndarray) -> np.ndarray:
        return targets

    @property
    def output_names(self) -> list[str]:
        return ["prediction"]

    def stratify(self, targets: np.ndarray) -> np.ndarray:
        return np.zeros(len(targets), int)

    def list_contrasts(self, targets: np.ndarray) -> dict[str, np.ndarray]:
        return {f"the labels above {targets.mean():.4g}": targets > targets.mean()}

    def create_loss(self, targets: np.ndarray) -> "nn.Module":
        from stsenet.objectives.losses import RelativeSquaredError

        return RelativeSquaredError(self.measure_targets(targets)[1])

    def create_linear_model(self) -> Any:
        from sklearn.linear_model import RidgeCV

        return RidgeCV(RIDGE_ALPHAS)

    def compute_chance_output(self, targets: np.ndarray) -> np.ndarray:
        return targets.mean(keepdims=True)

    def convert_outputs(self, outputs: "Tensor") -> "Tensor":
        return outputs

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]

    def measure_targets(self, targets: np.ndarray) -> tuple[float, float]:
        return float(targets.mean()), float(targets.std()) or 1.0

    def predict_with(self, estimator: Any, inputs: np.ndarray) -> np.ndarray:
        return np.reshape(estimator.predict(inputs), (len(inputs), 1)).astype(np.float64)


def restore_objective(labels: Sequence[Any]) -> Objective:
    """Return the objective that a stored list of labels stands for: it is empty for numbers."""
    return Classes(tuple(labels)) if labels else Numbers()

"""The keys of a study file for seizure prediction."""

from typing import Any, Self

from pydantic import Field, model_validator

from stsenet.seizures.protocol import Protocol
from stsenet.tasks.settings import DataSettings, TaskSettings
from stsenet.training.settings import TrainingSettings


class SeizureDataSettings(DataSettings):
    """The `data` block."""

    window_s: float = Field(default=5, gt=0, le=3600, description="The length of a window, in seconds.")
    ica: bool | None = Field(  # type: ignore[assignment]
        default=None, description="FastICA in place of channel scales. By default, unless the head is solved."
    )
    patients: list[str] | None = Field(
        default=None, min_length=1, description="The patients to study. By default, all."
    )
    seizure_labels: list[str] = Field(default=[], description="Annotation texts that mark a seizure.")
    ignored_labels: list[str] = Field(default=[], description="Annotation texts that do not mark a seizure.")


class SeizureTrainingSettings(TrainingSettings):
    """AdamW with cosine decay."""

    epochs: int = Field(default=5, ge=1, le=100_000, description="Passes over the training windows.")


class SeizureSettings(TaskSettings):
    """A study of seizure prediction."""

    data: SeizureDataSettings
    train: SeizureTrainingSettings = SeizureTrainingSettings()
    prediction: Protocol = Field(default=Protocol(), description="The labels, folds and alarms.")
    split: Any = Field(
        default=None,
        description="By default each patient has separate models. `cross-subject` trains on the others.",
    )
    folds: int | None = Field(default=None, ge=2, description="The number of folds that `split` makes.")

    @property
    def has_models_per_patient(self) -> bool:
        """Whether ``prediction.folds`` divides each patient's time, and no splitter plugin is used."""
        return self.split in (None, "within-subject", "chronological")

    @model_validator(mode="after")
    def _reconcile_folds(self) -> Self:
        if self.folds and self.has_models_per_patient:
            raise ValueError("`folds` needs a `split` across patients. Within one, each seizure is a fold.")
        if self.split == "chronological":
            return self.model_copy(
                update={"prediction": self.prediction.model_copy(update={"folds": self.split})}
            )
        if self.prediction.folds == "chronological" and not self.has_models_per_patient:
            raise ValueError("prediction.folds divides one patient's time. Remove it, or remove `split`.")
        return self

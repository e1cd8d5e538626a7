"""The keys of a study file for seizure prediction."""

from pydantic import Field

from stsenet.seizures.protocol import Protocol
from stsenet.tasks.settings import DataSettings, TaskSettings
from stsenet.training.settings import TrainingSettings


class SeizureDataSettings(DataSettings):
    """The `data` block."""

    window_s: float = Field(default=5, gt=0, le=3600, description="The length of a window, in seconds.")
    ica: bool = Field(default=True, description="FastICA in place of a scale for each channel.")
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

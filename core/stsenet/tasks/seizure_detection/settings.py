"""The keys of a study file for seizure detection."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from stsenet.registry.schema import STRICT
from stsenet.tasks.seizure_prediction.settings import SeizureDataSettings, SeizureTrainingSettings
from stsenet.tasks.settings import TaskSettings

Seconds = Annotated[float, Field(ge=0, le=300)]
Probability = Annotated[float, Field(gt=0, lt=1)]
SORTED = AfterValidator(lambda values: sorted(set(values)))
AS_LIST = BeforeValidator(lambda value: [value] if np.isscalar(value) else value)


class DetectionDataSettings(SeizureDataSettings):
    """The `data` block."""

    window_s: float = Field(default=4, gt=0, le=60, description="The length of a window, in seconds.")
    step_s: float | None = Field(
        default=None, gt=0, description="Seconds from one window to the next. By default, half of `window_s`."
    )
    sfreq: float | None = Field(
        default=None, gt=0, description="The rate to resample to. By default 128 Hz, or the files' if lower."
    )
    ica: bool = Field(default=False, description="FastICA in place of a scale for each channel.")

    @model_validator(mode="after")
    def _require_coverage(self) -> Self:
        if (self.step_s or 0) > self.window_s:
            raise ValueError("step_s exceeds window_s, so some time would not be tested. Lower step_s.")
        return self


class RuleSettings(BaseModel):
    """The `detection` block. A list holds the candidates of the validation, and its middle is the prior."""

    model_config = STRICT

    smoothing_s: Annotated[list[Seconds], Field(min_length=1), AS_LIST, SORTED] = Field(
        default=[10.0, 22.0, 34.0], description="The length of the moving median: a number, or candidates."
    )
    threshold: Annotated[list[Probability], Field(min_length=1), AS_LIST, SORTED] = Field(
        default=[0.5, 0.75, 0.9, 0.95, 0.98, 0.995, 0.999],
        description="What the median must exceed: a number, or candidates.",
    )
    min_duration_s: Annotated[list[Seconds], Field(min_length=1), AS_LIST, SORTED] = Field(
        default=[0.0, 4.0, 10.0], description="For how long it must exceed that: a number, or candidates."
    )
    background_ratio: float = Field(
        default=20,
        ge=1,
        le=1e9,
        description="The most background windows in training for each seizure window.",
    )


class DetectionSettings(TaskSettings):
    """A study of seizure detection."""

    data: DetectionDataSettings
    train: SeizureTrainingSettings = SeizureTrainingSettings()
    split: Any = Field(
        default=None, description="A splitter: `cross-subject`, or `predefined` if the source has a split."
    )
    folds: int | None = Field(
        default=None, ge=2, description="The number of folds across patients, or the most within each."
    )
    detection: RuleSettings = RuleSettings()

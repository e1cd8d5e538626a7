"""The keys of a study file that every task has. A task's own settings extend these."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from stsenet.registry.schema import STRICT
from stsenet.training.estimator import Estimator
from stsenet.training.settings import TrainingSettings


def _require_distinct_seeds(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("one comes twice. List each once.")
    return seeds


Seeds = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**32)]],
    Field(min_length=1, max_length=100, description="Every variant runs on every fold with each seed."),
    AfterValidator(_require_distinct_seeds),
]


class DataSettings(BaseModel):
    """The `data` block."""

    model_config = STRICT

    path: str = Field(description="The recordings, relative to the study file.")
    window_s: float = Field(default=4, gt=0, le=3600, description="The length of a window, in seconds.")
    step_s: float | None = Field(
        default=None, gt=0, description="Seconds from one window to the next. By default, `window_s`."
    )
    sfreq: float | None = Field(
        default=None, gt=0, description="The rate to resample to, in Hz. By default, from the files."
    )
    channels: list[str] | None = Field(
        default=None, description="The channels to read. By default, those that the files share."
    )
    unit: str | None = Field(default=None, description="The unit of sources that state none, such as `uV`.")
    ica: bool = Field(default=False, description="FastICA in place of a scale for each channel.")


class TaskSettings(BaseModel):
    """A study file without `task`, `variants`, `grid` and `preprocess`."""

    model_config = STRICT

    data: DataSettings
    seeds: Seeds = [0]
    metrics: list[Any] = Field(default=[], description="Further columns of the summary, from plugins.")
    train: TrainingSettings = TrainingSettings()

    @property
    def references(self) -> list[Estimator]:
        """Those that the settings add to the task's."""
        return []

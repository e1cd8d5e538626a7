"""The keys of a study file for classification and regression."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stsenet.statistics.means import DEFAULT_SEEDS
from stsenet.tasks.settings import DataSettings, Seeds, TaskSettings


class LabelledDataSettings(DataSettings):
    """The `data` block."""

    events: Annotated[dict[str, str | int | float], Field(min_length=1)] | None = Field(
        default=None, description="Annotation text or trigger code -> label. Other events are left out."
    )
    tmin_s: float = Field(
        default=0, ge=-3600, le=3600, description="Seconds from an event to the start of its window."
    )
    label_column: str | None = Field(
        default=None, description="The column of the table, or of `participants.tsv`, that holds the labels."
    )

    @model_validator(mode="after")
    def _require_events(self) -> Self:
        if self.tmin_s and not self.events:
            raise ValueError("tmin_s is relative to an event. Add `events`, as in {T1: left, T2: right}.")
        return self


class LabelledSettings(TaskSettings):
    """A study of classification or regression."""

    data: LabelledDataSettings
    seeds: Seeds = list(DEFAULT_SEEDS)  # noqa: RUF012
    split: Literal["cross-subject", "within-subject", "cross-session", "predefined"] | None = Field(
        default=None,
        description="By default `cross-subject`, or `predefined` with a `split` or `fold` column.",
    )
    folds: int | None = Field(
        default=None, ge=2, description="The number of folds across subjects, or within each subject."
    )
    importance: list[Literal["bands", "channels"]] = Field(
        default=[], description="Measure the drop in score when each band or channel is removed."
    )

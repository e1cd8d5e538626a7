"""The `prediction:` block of a study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

DAY_MIN = 1440


def _create_field(default: float, minimum: float, maximum: float, description: str) -> Any:
    return Field(default=default, ge=minimum, le=maximum, description=description)


class Protocol(BaseModel):
    """How time is labelled, split and converted to alarms. Fields that end in `_min` are in minutes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    horizon_min: float = _create_field(5, 0, 240, "The least notice that counts as a prediction.")
    preictal_min: Annotated[float, Field(ge=1, le=DAY_MIN)] | Literal["learn"] = Field(
        default=30, description="The preictal interval τ, which ends where the horizon begins; or `learn`."
    )
    interictal_distance_min: float = _create_field(
        240,
        0,
        30 * DAY_MIN,
        "Interictal time is this far from every seizure, and never in an interval or pool.",
    )
    postictal_min: float = _create_field(
        30, 0, DAY_MIN, "The time after a seizure that is neither preictal nor interictal."
    )
    cluster_min: float = _create_field(30, 0, DAY_MIN, "Seizures nearer than this count as one lead seizure.")
    folds: Literal["leave-one-seizure-out", "chronological"] = Field(
        default="leave-one-seizure-out", description="Or `chronological`, which trains on the past only."
    )
    margin_min: float = _create_field(
        5, 1, DAY_MIN, "The least distance between a training window and a test window."
    )

    smoothing_min: float = _create_field(5, 0, 15, "The length of the moving mean.")
    false_alarms_per_hour: float = _create_field(
        0.1, 0, 1, "The rate that the threshold may allow in validation."
    )
    certainty: float = Field(
        default=0.2,
        gt=0,
        lt=1,
        description="How far preictal probability must exceed the rest to count as recognised.",
    )

    start_preictal_min: float = _create_field(15, 1, DAY_MIN, "The initial length of a learned interval.")
    max_preictal_min: float = _create_field(90, 1, DAY_MIN, "The maximum length of a learned interval.")
    block_min: float = _create_field(5, 1, 30, "The step by which a learned interval grows.")
    rounds: int = _create_field(2, 1, 10, "The most rounds of interval learning.")

    max_class_windows: int = _create_field(
        1000, 10, 10_000_000, "The most training windows of each class, evenly spaced."
    )
    max_validation_windows: int = _create_field(
        4000, 100, 10_000_000, "About the most windows of each class that a round of validation scores."
    )

    @model_validator(mode="after")
    def _check_interval_limits(self) -> Self:
        if self.start_preictal_min > self.max_preictal_min:
            raise ValueError(
                f"start_preictal_min ({self.start_preictal_min:g}) is above max_preictal_min "
                f"({self.max_preictal_min:g}). Lower the first or raise the second."
            )
        return self

    @property
    def shortest_min(self) -> float:
        """The preictal interval before any learning."""
        return self.start_preictal_min if self.preictal_min == "learn" else self.preictal_min

    @property
    def longest_min(self) -> float:
        """The maximum of the preictal interval."""
        return self.max_preictal_min if self.preictal_min == "learn" else self.preictal_min

    @property
    def max_rounds(self) -> int:
        """The most rounds of validation in a fold. Each takes two fits."""
        return self.rounds if self.preictal_min == "learn" else 1

"""The `train` block of a study file."""

from pydantic import BaseModel, Field

from stsenet.registry.schema import STRICT


class TrainingSettings(BaseModel):
    """AdamW with cosine decay."""

    model_config = STRICT

    epochs: int = Field(default=30, ge=1, le=100_000, description="Passes over the training windows.")
    batch_size: int = Field(
        default=32, ge=1, le=65_536, description="The most windows in a batch. Batches are of equal size."
    )
    lr: float = Field(default=3e-3, gt=0, description="The initial learning rate of AdamW.")
    weight_decay: float = Field(default=0.01, ge=0, description="The weight decay of AdamW.")
    patience: int | None = Field(
        default=None,
        ge=1,
        description="Stop after this many epochs without gain on a fifth of the training groups.",
    )

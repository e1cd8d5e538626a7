"""The simplest head."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from stsenet.stages import Head, Spec


class Linear(Head):
    """One linear layer over the features of all bands and channels."""

    def __init__(self, spec: Spec, *, dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0) -> None:
        super().__init__(spec)
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(len(spec.bands) * spec.n_features * spec.n_chans, spec.n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(self.dropout(x.flatten(1)))

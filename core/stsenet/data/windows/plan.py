"""A dataset before its samples are read: which windows it has, from the files' headers alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from stsenet.data.signals.recording import Recording, Span
from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import Objective

Source = tuple[Recording, Span | None]


@dataclass(frozen=True, eq=False)
class DatasetPlan:
    """The windows on which a set of folds is defined.

    Attributes
    ----------
    name : str
        Empty if the study has one dataset, or for seizure prediction the patient's name.
    windowing : Windowing
        The channels, rate and window length, without preprocessing: each variant adds its own steps.
    sources : sequence of (Recording, span or None)
        What to cut, in the order of `metadata`.
    metadata, objective, attributes
        As in `WindowDataset`.
    """

    name: str
    windowing: Windowing
    sources: Sequence[Source]
    metadata: pd.DataFrame
    objective: Objective
    attributes: Mapping[str, Any] = field(default_factory=dict)

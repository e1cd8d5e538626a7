"""A dataset before its windows are stored: which ones it has, and where they come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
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
        What to cut.
    is_usable : numpy.ndarray of bool
        Which of the windows of `sources` are free of bad signal, and so have a row in `metadata`.
    metadata, objective, attributes
        As in `WindowDataset`.
    """

    name: str
    windowing: Windowing
    sources: Sequence[Source]
    is_usable: np.ndarray
    metadata: pd.DataFrame
    objective: Objective
    attributes: Mapping[str, Any] = field(default_factory=dict)

"""A dataset before its windows are stored: which ones it has, and where they come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.signals.recording import Recording, Span
from stsenet.data.windows.windowing import Windowing
from stsenet.objectives import Objective


@dataclass(frozen=True, eq=False)
class DatasetPlan:
    """The windows on which a set of folds is defined. The last three fields are as in `WindowDataset`."""

    name: str  # empty if the study has one dataset, or for seizure prediction the patient's name
    windowing: Windowing  # without preprocessing: each variant adds its own steps
    sources: Sequence[tuple[Recording, Span | None]]
    is_usable: np.ndarray  # marks the windows of `sources` without bad signal, which have a row in `metadata`
    metadata: pd.DataFrame
    objective: Objective
    attributes: Mapping[str, Any] = field(default_factory=dict)

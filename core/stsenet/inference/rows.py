"""Turn a model's outputs into the rows of `predict`, with the events of its postprocessor."""

from typing import Any

import numpy as np
import pandas as pd

from stsenet.model.trained import TrainedModel
from stsenet.seizures.alarms import AlarmRule
from stsenet.seizures.detections import RULE_KIND, DetectionRule

RULES: dict[str, Any] = {"alarm": AlarmRule, RULE_KIND: DetectionRule}
"""The fitted postprocessors, by the name under which a model stores one. Each has `create_stream`."""


class RowBuilder:
    """Builds the rows of consecutive windows. It holds the postprocessor's state on one clock.

    Parameters
    ----------
    model : TrainedModel
    window_s : float
        A window's length in seconds. A postprocessor sees a window at its end.
    """

    def __init__(self, model: TrainedModel, window_s: float) -> None:
        self.output_names, self._window_s = model.objective.output_names, window_s
        self._labels = np.array([*model.labels, None], object)
        try:
            self.rules = {kind: RULES[kind](**rule) for kind, rule in model.postprocessor.items()}
        except (KeyError, TypeError) as error:
            raise ValueError(
                f"The model's postprocessor is damaged ({error}). Restore it from a copy."
            ) from error
        self._streams = [rule.create_stream() for rule in self.rules.values()]

    def build_rows(self, onsets: np.ndarray, outputs: np.ndarray, offset_s: float = 0) -> pd.DataFrame:
        """Take (n,) onsets in seconds from `offset_s` on the clock, and (n, outputs) values or NaN."""
        columns = {"onset": onsets, **dict(zip(self.output_names, outputs.T, strict=True))}
        for stream in self._streams:
            columns |= stream.tabulate(offset_s + onsets + self._window_s, outputs)
        if len(self._labels) > 1 and not self._streams:
            classes = np.where(np.isnan(outputs[:, 0]), -1, outputs.argmax(axis=1))
            columns["prediction"] = pd.Series(self._labels[classes], dtype=object)
        return pd.DataFrame(columns)

"""Turn a model's outputs into the rows of `predict`, with a seizure predictor's alarms."""

import numpy as np
import pandas as pd

from stsenet.model.trained import TrainedModel
from stsenet.seizures.alarms import AlarmRule, AlarmStream


class RowBuilder:
    """Builds the rows of consecutive windows. It holds the state of the alarms on one clock.

    Parameters
    ----------
    model : TrainedModel
    window_s : float
        A window's length in seconds. An alarm is raised at a window's end.
    """

    def __init__(self, model: TrainedModel, window_s: float) -> None:
        self.output_names = model.objective.output_names
        self._window_s = window_s
        try:
            self._alarm_stream = (
                AlarmStream(AlarmRule(**model.postprocessor["alarm"])) if model.postprocessor else None
            )
        except TypeError as error:
            raise ValueError(
                f"The model's alarm rule is damaged ({error}). Restore it from a copy."
            ) from error

    def build_rows(self, onsets: np.ndarray, outputs: np.ndarray, offset_s: float = 0) -> pd.DataFrame:
        """Take (n,) onsets in seconds from `offset_s` on the alarms' clock, and (n, outputs) values."""
        columns = {"onset": onsets, **dict(zip(self.output_names, outputs.T, strict=True))}
        if self._alarm_stream:
            columns |= _compute_alarms(self._alarm_stream, offset_s + onsets + self._window_s, outputs[:, 1])
        return pd.DataFrame(columns)


def _compute_alarms(
    stream: AlarmStream, end_times: np.ndarray, probabilities: np.ndarray
) -> dict[str, np.ndarray]:
    """A window without a probability counts as a gap: it has no score or alarm, and a warning stays open."""
    is_scored = ~np.isnan(probabilities)
    alarms = stream.push(end_times[is_scored], probabilities[is_scored])
    score = np.full(len(end_times), np.nan)
    alarm, warning = np.zeros(len(end_times), int), stream.mark_warnings(end_times).astype(int)
    score[is_scored], alarm[is_scored] = alarms.score, alarms.alarm
    return {"score": score, "alarm": alarm, "warning": warning}

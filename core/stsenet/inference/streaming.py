"""Score a signal as its samples arrive."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.checks.setup import check_epoching, check_references
from stsenet.data.signals.amplitude import check_amplitudes, is_in_range
from stsenet.data.signals.channels import parse_reference
from stsenet.data.signals.montage import create_montage_matrix
from stsenet.data.windows.stream import WindowStream
from stsenet.inference.inputs import open_trained_model
from stsenet.inference.rows import RowBuilder
from stsenet.inference.scoring import RecordingScorer
from stsenet.model.channels import select_channels


class StreamingPredictor:
    """Gives the rows of `stsenet.predict` for a signal, whatever chunks it arrives in.

    A window has NaN outputs if it depends on a NaN sample, has a flat, saturated or dead channel, or has an
    amplitude far from the training windows'. Later windows keep their onsets. A model's context
    continues across `flush`, so another recording needs a new instance.

    Parameters
    ----------
    model : trained model, fitted Classifier or path
        A path is a saved model's directory.
    sfreq : float, optional
        The rate of the samples in Hz. By default, the model's.
    channels : sequence of str, optional
        The names of the rows of the samples. By default, the model's channels. Bipolar channels are
        derived from them, and a model that takes any channels runs on those that they give.
    step_s : float, optional
        Seconds between windows. By default, the model's. One that was trained at events needs it.
    device : str
        Where a model that is given as a path runs.

    Attributes
    ----------
    channels : list of str
        The rows that `push` takes.

    Examples
    --------
    >>> stream = StreamingPredictor("model", sfreq=250)
    >>> stream.push(np.random.normal(0, 20, (len(stream.channels), 2500))).onset.tolist()
    [0.0, 4.0]
    """

    def __init__(
        self,
        model: Any,
        *,
        sfreq: float | None = None,
        channels: Sequence[str] | None = None,
        step_s: float | None = None,
        device: str = "auto",
    ) -> None:
        self._model, windowing = open_trained_model(model, device)
        if self._model.variant.align:
            raise ValueError("A stream cannot know its subject's mean, which `align` needs. Use `predict`.")
        self.channels = list(windowing.channels if channels is None else channels)
        weights = _find_channel_weights(self.channels, windowing.channels)
        self._model = select_channels(self._model, weights)
        windowing = self._model.windowing or windowing
        if missing := [name for name in windowing.channels if name not in weights]:
            raise ValueError(f"The model needs the channels {', '.join(missing)}, and `channels` lacks them.")
        matrix = np.array(list(weights.values()))
        self._row_indices = np.flatnonzero(matrix.any(0))  # a NaN in any other row must have no effect
        self._matrix = matrix[:, self._row_indices]
        references = (parse_reference(self.channels[row.argmax()]) if row.sum() else "" for row in matrix)
        check_references("The stream", references, windowing)
        check_epoching("The stream", False, windowing)
        if windowing.events and step_s is None:
            raise ValueError(
                f"The model was trained on windows at the events {', '.join(windowing.events)}, and a "
                "stream has none. Give `step_s` for sliding windows."
            )
        windowing = windowing if step_s is None else replace(windowing, step_s=step_s)
        self._sfreq = windowing.sfreq if sfreq is None else sfreq
        self._stream = WindowStream(windowing, self._sfreq)
        self._builder = RowBuilder(self._model, windowing.window_s)
        self._scorer = RecordingScorer(self._model)
        self._offset_s = 0.0
        self._is_unit_confirmed = False

    def push(self, samples: np.ndarray) -> pd.DataFrame:
        """Append samples to the signal.

        Parameters
        ----------
        samples : array of shape (channels, n)
            In µV. A lost sample is NaN or masked.

        Returns
        -------
        pandas.DataFrame
            The rows of the windows that are now complete, including the later samples that the model's
            filters and its `context` read.

        Raises
        ------
        ValueError
            If the signal's first windows appear to be in another unit. Their samples still count as time.
        """
        samples = np.ma.asarray(samples, np.float64).filled(np.nan)
        if samples.ndim != 2 or len(samples) != len(self.channels):
            raise ValueError(f"Samples must be ({len(self.channels)} channels, time), not {samples.shape}.")
        with np.errstate(invalid="ignore"):  # an infinite sample counts as lost
            samples = self._matrix @ samples[self._row_indices]
        return self._builder.build_rows(*self._score_windows(*self._stream.push(samples), self._offset_s))

    def flush(self, gap_s: float = 0) -> pd.DataFrame:
        """End the signal, and return the rows that waited for later samples.

        Parameters
        ----------
        gap_s : float
            The seconds until the next sample, if the signal continues. No window or filter crosses the gap.
        """
        if not 0 <= gap_s < math.inf:
            raise ValueError(f"gap_s must be 0 or more seconds, and is {gap_s}.")
        offset_s = self._offset_s
        self._offset_s += self._stream.sample_count / self._sfreq + gap_s
        blocks = [self._score_windows(*self._stream.flush(), offset_s)]
        blocks += [] if gap_s else [self._scorer.flush()]  # as in a file, a context may read beyond a gap
        onsets, outputs = map(np.concatenate, zip(*blocks, strict=True))
        return self._builder.build_rows(onsets, outputs)

    def _score_windows(
        self, onsets: np.ndarray, windows: np.ndarray, offset_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        model, outputs = self._model, np.empty((0, len(self._builder.output_names)))
        if len(windows):
            onsets, outputs, amplitudes = self._scorer.push(offset_s + onsets, windows)
            # Once the unit is confirmed, an artefact gives NaN rows and does not end the stream.
            if not self._is_unit_confirmed and model.input.amplitude is not None:
                check_amplitudes(amplitudes, model.input.amplitude, "The stream", "Push samples in µV.")
                self._is_unit_confirmed = bool(is_in_range(amplitudes, model.input.amplitude).any())
        return onsets, outputs


def _find_channel_weights(labels: Sequence[str], channels: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the weights of the rows `labels` for each of `channels` that they hold or can give."""
    weights = {}
    for name in channels:
        with suppress(ValueError):
            weights[name] = create_montage_matrix(labels, [name])[0]
    # One row cannot be both T3 and T7, where the model has depth contacts of both names.
    counts = Counter(row.tobytes() for row in weights.values())
    return {name: row for name, row in weights.items() if counts[row.tobytes()] == 1}

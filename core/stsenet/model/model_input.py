"""What a trained model expects of its input, and the conversion of a caller's windows to that."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stsenet.data.checks.setup import check_epoching, check_setup
from stsenet.data.signals.amplitude import check_amplitudes, measure_window_amplitudes
from stsenet.data.windows.epochs import (
    open_epochs,
    read_array,
    read_epochs,
    refuse_bad_windows,
    validate_array,
)
from stsenet.data.windows.windowing import Windowing

MAX_CHECKED_WINDOWS = 512


@dataclass(frozen=True)
class ModelInput:
    """The windows that a model was trained on.

    Attributes
    ----------
    windowing : Windowing or None
        How they were cut and preprocessed. None if a model in format 1 was fitted on arrays.
    amplitude : float or None
        Their median standard deviation after preprocessing, in µV or in the unit of the arrays.
        None disables the check of the unit.
    from_arrays : bool
        Whether they were arrays, which state neither channel names nor a unit.
    """

    windowing: Windowing | None
    amplitude: float | None
    from_arrays: bool

    def prepare_windows(self, source: Any) -> np.ndarray:
        """Validate and preprocess windows as the training windows were.

        Parameters
        ----------
        source : array of shape (n, channels, time), or MNE Epochs
            Epochs are matched by channel name, converted to µV and resampled. An array must have the
            model's channels, rate and unit.

        Returns
        -------
        numpy.ndarray of shape (n, output channels, time)
        """
        if recordings := open_epochs(source):
            if self.from_arrays or not self.windowing:
                raise ValueError(
                    "The model was fitted on arrays, which state neither channel names nor a unit, so it "
                    "cannot take Epochs. Pass an array with the same channels and unit, or fit on Epochs."
                )
            for recording in recordings:
                check_setup(recording, self.windowing)
            windows, deviations = read_epochs(recordings, self.windowing)
        else:
            windows = validate_array(source)
            if self.windowing:
                self._check_shape(windows.shape, self.windowing)
                check_epoching("The array", True, self.windowing)
                windows, deviations = read_array(windows, self.windowing)
        if self.windowing:
            refuse_bad_windows(deviations, self.windowing)
        self.check_unit(windows[:: -(-len(windows) // MAX_CHECKED_WINDOWS)])
        return windows

    def _check_shape(self, shape: tuple[int, ...], windowing: Windowing) -> None:
        if shape[1] != len(windowing.channels):
            raise ValueError(f"Expected (batch, {len(windowing.channels)} channels, time), not {shape}.")
        if not self.from_arrays and shape[2] != windowing.n_times:
            raise ValueError(
                f"The model takes windows of {windowing.n_times} samples at {windowing.sfreq:g} Hz, and the "
                f"array's have {shape[2]}. Resample or cut them, or pass Epochs, which state their rate."
            )

    def measure_amplitudes(self, windows: np.ndarray) -> np.ndarray:
        """Return the amplitude of the EEG in each preprocessed window, as `measure_window_amplitudes`."""
        rows = self.windowing.checked_outputs if self.windowing else slice(None)
        return measure_window_amplitudes(windows[:, rows], self.amplitude or 1.0)

    def check_unit(self, windows: np.ndarray) -> None:
        """Raise ``ValueError`` if preprocessed (n, channels, time) windows are orders of magnitude off."""
        if self.amplitude is not None:
            remedy = (
                "Convert it to the unit of the arrays that the model was fitted on."
                if self.from_arrays
                else "An array must be in µV, and Epochs in V."
            )
            check_amplitudes(self.measure_amplitudes(windows), self.amplitude, "The input", remedy)

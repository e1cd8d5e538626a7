"""A simulated patient, whose preictal interval is known."""

import math
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from stsenet.data.signals.recording import Annotation
from stsenet.data.simulate import simulate_background, write_edf

ELECTRODES = "C3 CZ C4 F3 FZ F4 P3 PZ P4 FP1 FP2 F7 F8 T7 T8 P7 P8 O1 O2 FT9 FT10 FC1 FC2"
START = datetime(2020, 1, 1, 8)
RHYTHMS_HZ = (6.0, 10.0)  # the first grows before a seizure
RHYTHM_UV, PREICTAL_GAIN = 8.0, 4.0
SEIZURE_HZ, SEIZURE_UV, SEIZURE_S = 3.0, 150.0, 40


def simulate_patient(
    output_directory: str | Path,
    *,
    preictal_min: float,
    horizon_min: float = 5,
    drift: float = 0.1,
    n_seizures: int = 4,
    hours: int = 40,
    n_chans: int = 3,
    sfreq: int = 32,
    seed: int = 0,
) -> Path:
    """Write hourly EDF+ files a few seconds apart, with evenly spaced seizures.

    Parameters
    ----------
    output_directory : path
        Where to write. It may hold no other EDF files.
    preictal_min, horizon_min : float
        A 6 Hz rhythm is stronger for their sum, in minutes, before each seizure. With `preictal_min` 0 it
        never is.
    drift : float
        The standard deviation of the slow variation in the log amplitude of the background and each rhythm.
    n_seizures, hours, n_chans : int
    sfreq : int
        The sampling rate, in Hz.
    seed : int

    Returns
    -------
    pathlib.Path
        `output_directory`.
    """
    directory, channels = Path(output_directory), ELECTRODES.split()
    if not (1 <= n_chans <= len(channels) and 0 <= n_seizures <= hours and sfreq > 2 * max(RHYTHMS_HZ)):
        raise ValueError(
            f"Simulate 1 to {len(channels)} channels, at most a seizure an hour, and a rate above "
            f"{2 * max(RHYTHMS_HZ):g} Hz."
        )
    paths = [directory / f"hour-{hour:03}.edf" for hour in range(hours)]
    if other_files := sorted(set(directory.glob("*.edf")) - set(paths)):
        raise ValueError(
            f"{other_files[0]} would be read as the simulated patient's. Choose an empty directory."
        )
    directory.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(seed)
    starts = np.cumsum(3600 + rng.integers(3, 11, hours)) - 3600
    last_hours = np.arange(1, n_seizures + 1) * hours // max(n_seizures, 1) - 1
    onsets = starts[last_hours] + rng.integers(1800, 3500, n_seizures)
    periods = 3600 * rng.uniform(6, 60, (1 + len(RHYTHMS_HZ), 4, 1))
    phases = rng.uniform(0, 2 * math.pi, periods.shape)
    weights = rng.uniform(0.6, 1.4, (n_chans, len(RHYTHMS_HZ)))

    for path, start in zip(paths, starts, strict=True):
        seconds = start + np.arange(3600)
        gains = np.exp(drift * np.sin(2 * math.pi * seconds / periods + phases).sum(axis=1) / math.sqrt(2))
        time_to_onset = onsets[:, None] - seconds
        if preictal_min:
            is_preictal = (time_to_onset > 0) & (time_to_onset <= 60 * (preictal_min + horizon_min))
            gains[1, is_preictal.any(axis=0)] *= PREICTAL_GAIN
        gains = gains.repeat(sfreq, axis=1)
        signals = simulate_background(rng, n_chans, 3600 * sfreq, sfreq) * gains[0]
        signals += weights @ (RHYTHM_UV * gains[1:] * [_simulate_rhythm(rng, hz, sfreq) for hz in RHYTHMS_HZ])
        file_onsets = [int(onset - start) for onset in onsets if start <= onset < start + 3600]
        for onset in file_onsets:
            ictal = slice(onset * sfreq, (onset + SEIZURE_S) * sfreq)
            signals[:, ictal] += SEIZURE_UV * _simulate_rhythm(rng, SEIZURE_HZ, sfreq)[ictal]
        annotations = [Annotation(onset, SEIZURE_S, "seizure") for onset in file_onsets]
        start_time = START + timedelta(seconds=int(start))
        write_edf(path, signals, sfreq, channels[:n_chans], start=start_time, annotations=annotations)
    return directory


def _simulate_rhythm(rng: np.random.Generator, hz: float, sfreq: int) -> np.ndarray:
    """Return an hour of a sine of amplitude 1, whose frequency varies from second to second."""
    return np.sin(2 * math.pi * np.cumsum(rng.normal(hz, 0.3, 3600).repeat(sfreq)) / sfreq)

"""Simulated patients for seizure detection."""

from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from stsenet.data.simulate import BACKGROUND_UV, simulate_background, write_edf

CHANNELS = ("FP1-F7", "F7-T7", "T7-P7", "P7-O1", "FP2-F8", "F8-T8", "T8-P8", "P8-O2")
START, SFREQ = datetime(2020, 1, 1, 22), 64
BURST_S, BURST_INTERVAL_S = 3, 120


def simulate_patients(
    directory: Path,
    *,
    patient_count: int = 6,
    recording_count: int = 2,
    seconds: int = 600,
    strength: float = 3,
    seed: int = 0,
) -> Path:
    """Write a directory of EDF+ files for each patient, with a seizure in each, and return `directory`.

    A seizure is a slowing rhythm on one side, of up to `strength` times the background's amplitude. Patients
    differ in gain, side and frequency, and each has short bursts that are no seizure.
    """
    rng = np.random.default_rng(seed)
    gains, rhythms_hz = rng.uniform(0.5, 2, patient_count), rng.uniform(4, 8, patient_count)
    for patient, number in product(range(patient_count), range(recording_count)):
        signals = simulate_background(rng, len(CHANNELS), seconds * SFREQ, SFREQ)
        for start in rng.integers(0, (seconds - BURST_S) * SFREQ, seconds // BURST_INTERVAL_S):
            signals[:, start : start + BURST_S * SFREQ] *= 4
        duration = int(rng.integers(20, 50))
        onset = int(rng.integers(0, seconds - duration))
        rhythm = np.sin(
            2 * np.pi * rhythms_hz[patient] * np.linspace(1, 0.6, duration * SFREQ).cumsum() / SFREQ
        )
        weights = np.roll([0.6, 1, 1, 0.6, 0, 0, 0, 0], 4 * patient) * strength * rng.uniform(0.4, 1)
        signals[:, onset * SFREQ : (onset + duration) * SFREQ] += BACKGROUND_UV * np.outer(weights, rhythm)
        path = directory / f"patient-{patient + 1}" / f"night-{number + 1}.edf"
        path.parent.mkdir(parents=True, exist_ok=True)
        start_time, annotations = START + timedelta(days=number), [(onset, duration, "seizure")]
        write_edf(path, gains[patient] * signals, SFREQ, CHANNELS, start=start_time, annotations=annotations)
    return directory

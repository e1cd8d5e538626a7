"""Simulated EEG, for demonstrations and tests."""

import csv
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

import edfio
import numpy as np

from stsenet.errors import suggest_choice

ELECTRODES = tuple("C3 C4 O1 O2 F3 F4 P3 P4 Fp1 Fp2 F7 F8 T7 T8 P7 P8 Fz Cz Pz".split())  # noqa: SIM905
BACKGROUND_UV = 20.0


def write_edf(
    path: Path | str,
    signals_uv: np.ndarray,
    sfreq: float,
    channels: Sequence[str],
    *,
    start: datetime,
    annotations: Iterable[tuple[float, float, str]] = (),
) -> None:
    """Write (channels, time) as EDF, or as EDF+ if there are annotations: (onset, duration, text)."""
    edf_annotations = [edfio.EdfAnnotation(*annotation) for annotation in annotations]
    edfio.Edf(
        [
            edfio.EdfSignal(np.asarray(signal, np.float64), sfreq, label=label, physical_dimension="uV")
            for signal, label in zip(signals_uv, channels, strict=True)
        ],
        recording=edfio.Recording(startdate=start.date()),
        starttime=start.time(),
        annotations=edf_annotations if edf_annotations or start.microsecond else None,
    ).write(path)


def simulate_background(rng: np.random.Generator, n_chans: int, n_times: int, sfreq: float) -> np.ndarray:
    """Return (channels, time) of independent noise of 20 µV, whose power falls as 1/f from 1 Hz up."""
    hz = np.fft.rfftfreq(n_times, 1 / sfreq)
    return BACKGROUND_UV * _simulate_noise(rng, n_chans, n_times, (hz > 0) / np.sqrt(np.maximum(hz, 1)))


def simulate_recordings(
    output_directory: Path | str,
    *,
    n_subjects: int = 8,
    n_chans: int = 4,
    sfreq: float = 128,
    seconds: float = 32,
    band: tuple[float, float] = (9, 11),
    strength: float = 1.0,
    rhythm_channels: Sequence[str] | None = None,
    seed: int = 0,
) -> Path:
    """Write two EDF files of `seconds` at `sfreq` Hz for each subject, and return the path of their table.

    The class ``task`` has a rhythm in `band` (Hz) on `rhythm_channels` (by default, all), with `strength`
    times the background's amplitude. ``rest`` has none. Subjects differ in gain, and in how their background
    mixes across channels.
    """
    rng = np.random.default_rng(seed)
    n_times = round(seconds * sfreq)
    hz = np.fft.rfftfreq(n_times, 1 / sfreq)
    in_band = (band[0] <= hz) & (hz <= band[1])
    if not in_band.any():
        raise ValueError(f"A band of {band[0]:g} to {band[1]:g} Hz holds nothing at a rate of {sfreq:g} Hz.")
    channels = [*ELECTRODES, *(f"E{index + 1}" for index in range(len(ELECTRODES), n_chans))][:n_chans]
    if unknown := set(rhythm_channels or ()) - set(channels):
        raise ValueError(f"rhythm_channels has {min(unknown)!r}. {suggest_choice(min(unknown), channels)}")
    has_rhythm = np.isin(channels, channels if rhythm_channels is None else rhythm_channels)[:, None]
    table = Path(output_directory) / "recordings.csv"
    table.parent.mkdir(parents=True, exist_ok=True)

    rows = [("path", "subject", "label")]
    for subject in (f"s{index + 1:02}" for index in range(n_subjects)):
        gain = rng.uniform(0.7, 1.4)
        mixing = np.eye(n_chans) + rng.normal(0, 0.3 / np.sqrt(n_chans), (n_chans, n_chans))
        for label, amplitude in (("rest", 0.0), ("task", strength * BACKGROUND_UV)):
            rhythm = has_rhythm * amplitude * _simulate_noise(rng, n_chans, n_times, in_band)
            signals = gain * (mixing @ simulate_background(rng, n_chans, n_times, sfreq) + rhythm)
            name = f"{subject}_{label}.edf"
            write_edf(table.parent / name, signals, sfreq, channels, start=datetime(2020, 1, 1))
            rows.append((name, subject, label))
    with table.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return table


def _simulate_noise(
    rng: np.random.Generator, n_chans: int, n_times: int, amplitudes: np.ndarray
) -> np.ndarray:
    """Return (channels, time) of unit-variance noise with this amplitude spectrum."""
    noise = np.empty((n_chans, n_times))
    for channel in noise:
        channel[:] = np.fft.irfft(np.fft.rfft(rng.standard_normal(n_times)) * amplitudes, n_times)
        channel /= channel.std()
    return noise

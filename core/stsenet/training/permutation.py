"""Predict held-out windows with the information in one band or channel removed.

The band or channel is replaced by that of another window. Setting it to zero would give the model input
unlike any that it was trained on, and every band and channel would then appear to matter.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stsenet.data.windows.dataset import WindowDataset
from stsenet.interfaces.splitter import Fold
from stsenet.training.estimator import Predictor

BANDS_HZ = {"delta": (0, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30), "gamma": (30, 45)}


def list_removals(dataset: WindowDataset, kinds: Collection[str]) -> tuple[str, ...]:
    """Name the `kinds`: the clinical "bands" below the Nyquist frequency, and the preprocessed "channels"."""
    assert dataset.windowing is not None
    bands = [f"band:{name}" for name, (low_hz, _) in BANDS_HZ.items() if low_hz < dataset.sfreq / 2]
    channels = [f"channel:{name}" for name in dataset.windowing.output_channels]
    return (*bands * ("bands" in kinds), *channels * ("channels" in kinds))


def predict_with_removals(
    predictor: Predictor, dataset: WindowDataset, fold: Fold, removals: Sequence[str], seed: int
) -> dict[str, np.ndarray]:
    """Return float32 (len(fold.test), outputs) predictions for each name in `removals`."""
    if not removals:
        return {}
    donors = choose_donors(dataset.metadata, fold, np.random.default_rng(seed))
    outputs: dict[str, list[np.ndarray]] = {removal: [] for removal in removals}
    for windows, donor_windows in zip(
        dataset.iterate_blocks(fold.test), dataset.iterate_blocks(donors), strict=True
    ):
        for removal in removals:
            mixed = windows + _extract_part(donor_windows - windows, removal, dataset)
            outputs[removal].append(predictor.predict(replace(dataset, source=mixed), np.arange(len(mixed))))
    return {removal: np.concatenate(blocks, dtype=np.float32) for removal, blocks in outputs.items()}


def choose_donors(metadata: pd.DataFrame, fold: Fold, rng: np.random.Generator) -> np.ndarray:
    """Return, for each held-out window, the window that supplies the replacement.

    It is a held-out window of the same subject. Where those all have one target, they would supply the same
    information again, and it is a training window.
    """
    held_out = metadata.iloc[fold.test].reset_index(drop=True)
    donors = rng.choice(fold.train, len(fold.test))
    for _, rows in held_out.groupby("subject", sort=False):
        if rows.target.nunique() > 1:
            donors[rows.index] = fold.test[rng.permutation(rows.index)]
    return donors


def _extract_part(windows: np.ndarray, removal: str, dataset: WindowDataset) -> np.ndarray:
    """Keep one band or channel of (n, channels, time), and set the rest to zero."""
    from scipy.fft import dct, idct

    kind, _, name = removal.partition(":")
    if kind == "channel":
        return windows * (np.array(list_removals(dataset, ["channels"])) == removal)[:, None]
    # The cosine transform implies no jump at a window's ends, so it leaks less than the Fourier transform.
    frequencies_hz = np.arange(windows.shape[2]) * dataset.sfreq / (2 * windows.shape[2])
    low_hz, high_hz = BANDS_HZ[name]
    return idct(dct(windows) * ((low_hz <= frequencies_hz) & (frequencies_hz < high_hz)))

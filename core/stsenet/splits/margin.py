"""Keep training windows away from the test windows of the same recording."""

import numpy as np
import pandas as pd

from stsenet.interfaces.splitter import Fold

TOLERANCE_S = 1e-6
MIN_MARGIN_S = 2.0


def compute_margin(window_s: float, reach_s: float) -> float:
    """Return the seconds between a training window and a test window, for filters that read `reach_s`."""
    return max(window_s, reach_s, MIN_MARGIN_S)


def remove_neighbours(metadata: pd.DataFrame, fold: Fold, distance_s: float) -> Fold:
    """Drop the training windows that are adjacent to a test window, or start within `distance_s` of one.

    Parameters
    ----------
    metadata : pandas.DataFrame
        With the columns ``recording`` and ``onset``.
    fold : Fold
        Its test windows are only sorted.
    distance_s : float
        The least time between the onsets of a training window and a test window, in seconds.
    """
    rows = np.flatnonzero(metadata.recording.isin(metadata.recording.iloc[fold.test]))
    ordered = (
        metadata[["recording", "onset"]]
        .iloc[rows]
        .assign(row=rows)
        .sort_values(["recording", "onset"], kind="stable")
    )
    test_onsets = ordered.onset.where(ordered.row.isin(fold.test)).groupby(ordered.recording)
    is_adjacent = test_onsets.shift(1).notna() | test_onsets.shift(-1).notna()
    distances_s = np.fmin(ordered.onset - test_onsets.ffill(), test_onsets.bfill() - ordered.onset)
    is_near = is_adjacent | (distances_s < distance_s - TOLERANCE_S)
    return Fold(np.setdiff1d(fold.train, ordered.row[is_near]), np.sort(fold.test), fold.number)

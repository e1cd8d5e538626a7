"""What the statistics must know of the folds. It follows from their indices, never from a splitter's name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stsenet.interfaces.splitter import Fold

MAX_SHARED_BLOCK_SHARE = 0.5


def relate_folds(table: pd.DataFrame, folds: Sequence[Fold]) -> dict[str, bool]:
    """Return the dataset's attributes ``has_overlap`` and ``is_confounded_with_time``."""
    return {
        "has_overlap": _has_overlap(pd.factorize(table.subject)[0], folds),
        "is_confounded_with_time": _measure_shared_blocks(table, folds) > MAX_SHARED_BLOCK_SHARE,
    }


def _has_overlap(subjects: np.ndarray, folds: Sequence[Fold]) -> bool:
    """Return whether a subject is tested by a model that trained on another subject's held-out windows."""
    is_held_out = np.zeros(len(subjects), bool)
    is_held_out[np.concatenate([fold.test for fold in folds])] = True
    reused = (fold.train[is_held_out[fold.train]] for fold in folds)
    return any(
        len(rows) and np.ptp(subjects[np.append(rows, fold.test)])
        for rows, fold in zip(reused, folds, strict=True)
    )


def _measure_shared_blocks(table: pd.DataFrame, folds: Sequence[Fold]) -> float:
    """Return the share of held-out windows whose block also holds training windows, as a mean over classes.

    A block is a stretch of a session with one target. Drift tells a block from the others, so a model that
    trained on a block recognises the rest of it. Files on no common clock follow each other by name.
    A subject with one target has no other block to be told from, but is then recognised as a whole.
    A continuous target counts as two classes: above the subject's median, and not.
    """
    has_clock, targets = table.time.notna(), table.target
    if targets.dtype.kind == "f":
        targets = targets > targets.groupby(table.subject).transform("median")
    keys = table[["subject", "session"]].assign(
        file=table.recording.mask(has_clock, -1), time=table.time.fillna(table.onset), target=targets
    )
    keys = keys.sort_values(["subject", "session", "file", "time"]).drop(columns=["file", "time"])
    blocks = (keys != keys.shift()).any(axis=1).cumsum().sort_index().to_numpy()
    is_shared = np.concatenate([np.isin(blocks[fold.test], blocks[fold.train]) for fold in folds])
    strata = table.stratum.to_numpy()[np.concatenate([fold.test for fold in folds])]
    return float(pd.Series(is_shared).groupby(strata).mean().mean())

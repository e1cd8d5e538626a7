"""A splitter whose models train only on the past."""

import numpy as np
import pandas as pd
from natsort import natsorted

from stsenet.interfaces.splitter import Fold, Splitter

FOLD_COUNT = 4


class Chronological(Splitter):
    """Tests up to `folds` consecutive blocks of each subject's time, each after training on all earlier time.

    The first block is only trained on, and grows until it has each of the subject's classes. With
    `whole_recordings`, no recording is cut. With `by_name`, the order of the files' names replaces the clock.
    """

    description = (
        "Models were tested on up to {fold_count} consecutive blocks of each subject's time, each after "
        "training only on that subject's earlier time."
    )

    def __init__(self, *, whole_recordings: bool = False, by_name: bool = False) -> None:
        self.whole_recordings, self.by_name = whole_recordings, by_name

    def get_default_fold_count(self, table: pd.DataFrame) -> int:
        return FOLD_COUNT

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        assert fold_count is not None
        folds = []
        for subject, rows in table.groupby("subject", sort=False):
            if not self.by_name and rows.time.isna().any() and rows.recording.nunique() > 1:
                raise ValueError(
                    f"The order of the recordings of {subject!r} is unknown: a start is missing, or they "
                    "overlap. To order them by name, write `split: {use: chronological, by_name: true}`."
                )
            ranks = {path: rank for rank, path in enumerate(natsorted(set(rows.path)))}
            rows = rows.assign(time=rows.path.map(ranks)) if self.by_name else rows
            rows = rows.sort_values(["time", "onset"], kind="stable")
            units = pd.factorize(rows.recording)[0] if self.whole_recordings else np.arange(len(rows))
            first = max(units[~rows.stratum.duplicated()].max() + 1, (units.max() + 1) // (fold_count + 1))
            blocks = np.array_split(np.arange(first, units.max() + 1), fold_count)
            if not len(blocks[0]):
                raise ValueError(
                    f"The subject {subject!r} has nothing left to test once training has seen each class. "
                    "Leave that subject out, or choose another `split`."
                )
            folds += [
                Fold(np.sort(rows.index[units < block[0]]), np.sort(rows.index[np.isin(units, block)]))
                for block in blocks
                if len(block)
            ]
        return folds

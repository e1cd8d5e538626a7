"""Splitters whose folds follow from a column of the recordings table."""

import numpy as np
import pandas as pd
from natsort import natsorted

from stsenet.interfaces.splitter import Fold, Splitter, find_test_rows


class CrossSession(Splitter):
    """Makes a fold for each session of each subject, which trains on that subject's other sessions."""

    description = (
        "Models were tested on each session of each subject after training on that subject's other sessions."
    )

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        if len(unassigned := table.path[table.session == ""]):
            raise ValueError(
                f"`split: cross-session` needs the session of every recording, and {unassigned.iloc[0]} has "
                "none. Fill in a column called 'session'."
            )
        folds = []
        for subject, rows in table.groupby("subject", sort=False):
            if rows.session.nunique() < 2:
                raise ValueError(
                    f"`split: cross-session` needs two sessions or more of every subject, and {subject!r} "
                    "has one. Leave that subject out, or use `split: within-subject`."
                )
            for session in natsorted(set(rows.session)):
                is_test = rows.session == session
                folds.append(Fold(np.asarray(rows.index[~is_test]), np.asarray(rows.index[is_test])))
        return folds


class Predefined(Splitter):
    """Makes one fold from the column ``split``, or one for each value of the column ``fold``."""

    description = "Models were evaluated on a predefined split of the data."

    def split(self, table: pd.DataFrame, fold_count: int | None) -> list[Fold]:
        columns = [column for column in ("split", "fold") if (table[column] != "").any()]
        if len(columns) != 1:
            raise ValueError(
                "`split: predefined` needs either a column 'split' (train or test) or a column 'fold' in "
                f"the table, and it has {'both' if columns else 'neither'}."
            )
        values = table[columns[0]]
        if len(unassigned := table.path[values == ""]):
            raise ValueError(f"The {columns[0]} of {unassigned.iloc[0]} is empty. Fill it in on every row.")
        if columns == ["split"]:
            values = pd.Series(np.where(find_test_rows(table), "test", "train"))
        if values.nunique() < 2:
            raise ValueError(
                f"The {columns[0]} of every window is {values.iloc[0]!r}, which leaves nothing to train on "
                "or nothing to test on. Change it for some rows."
            )
        held_out = ["test"] if columns == ["split"] else natsorted(set(values))
        are_numbers = all(value.isdecimal() and value == str(int(value)) for value in held_out)
        return [
            Fold(
                np.flatnonzero(values != value),
                np.flatnonzero(values == value),
                int(value) if are_numbers else None,
            )
            for value in held_out
        ]

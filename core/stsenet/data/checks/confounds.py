"""The table's further columns as regressors, and how strongly each goes with the label."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import special

from stsenet.data.io.tabular import fold_column, is_missing, parse_number
from stsenet.errors import suggest_choice

OWN_COLUMNS = (
    "dataset",
    "subject",
    "split",
    "fold",
    "path",
    "recording",
    "entry",
    "time",
    "onset",
    "context_time",
    "target",
    "stratum",
)
MIN_SUBJECTS_PER_LEVEL = 5
SPLINE_KNOT_COUNT = 4


def list_further_columns(table: pd.DataFrame, label_column: str | None) -> list[str]:
    """Return the columns of a window table that came from the user, and hold no label."""
    labels = [fold_column(label_column)] if label_column else ["label", "y"]
    return [name for name in table if name not in OWN_COLUMNS and fold_column(name) not in labels]


def find_confounds(table: pd.DataFrame, names: Sequence[str], label_column: str | None) -> list[str]:
    """Return the columns that `confounds` names. Refuse an absent one, and a missing or stray value."""
    columns = {fold_column(name): name for name in list_further_columns(table, label_column)}
    for name in names:
        if fold_column(name) not in columns:
            raise ValueError(
                f"confounds: there is no further column {name!r}. {suggest_choice(name, columns.values())}"
            )
        if (is_unknown := table[columns[fold_column(name)]].map(is_missing)).any():
            raise ValueError(
                f"confounds: the {name} of subject {table.subject[is_unknown].iloc[0]} is missing. Fill it "
                "in, or leave the subject out."
            )
        values = _parse_numbers(table[columns[fold_column(name)]].drop_duplicates())
        if values.count() > max(SPLINE_KNOT_COUNT, len(values) / 2) and values.hasnans:
            row = table.loc[values.isna().idxmax()]
            raise ValueError(
                f"confounds: {name} holds numbers, but {row[columns[fold_column(name)]]!r} for the subject "
                f"{row.subject}. Correct that cell."
            )
    return list(dict.fromkeys(columns[fold_column(name)] for name in names))


def encode_columns(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Return (rows, regressors): each combination of categories, times a cubic spline of each number's rank.

    Numbers are categories if they are few, or if several subjects have each, as with the codes of sites.
    """
    from sklearn.preprocessing import SplineTransformer

    categories, splines = np.zeros(len(table), int), []
    for name in names:
        codes, texts = pd.factorize(table[name].str.casefold())
        values = pd.Series(_parse_numbers(pd.Series(texts)).to_numpy()[codes])
        if values.hasnans or len(texts) <= max(
            SPLINE_KNOT_COUNT, table.subject.nunique() / MIN_SUBJECTS_PER_LEVEL
        ):
            categories = pd.factorize(categories * len(texts) + codes)[0]
        else:
            splines.append(SplineTransformer(SPLINE_KNOT_COUNT).fit_transform(values.to_frame().rank()))
    indicators = categories[:, None] == np.unique(categories)
    products = [indicator[:, None] * spline for indicator in indicators.T for spline in splines]
    return np.hstack([indicators, *products], dtype=float)


def encode_targets(targets: np.ndarray) -> np.ndarray:
    """Return (n, classes) indicators of class indices, or (n, 1) numbers."""
    return targets[:, None] if targets.dtype.kind == "f" else np.eye(targets.max() + 1)[targets]


def measure_associations(table: pd.DataFrame, label_column: str | None) -> pd.DataFrame:
    """Return each further column's adjusted R² with the label, and the p of its F-test.

    A subject counts once for each label and value. Columns that are constant or identify a row are left out.
    """
    rows = []
    for name in list_further_columns(table, label_column):
        cells = table[["subject", "target", name]].drop_duplicates()
        cells = cells[~cells[name].map(is_missing).astype(bool)]
        if cells.target.nunique() < 2 or (
            cells[name].nunique() > len(cells) / 2 and _parse_numbers(cells[name]).hasnans
        ):
            continue
        design, targets = encode_columns(cells, [name]), encode_targets(cells.target.to_numpy())
        weights, _, rank, _ = np.linalg.lstsq(design, targets)
        if 1 < rank < len(cells):
            share = max(((targets - design @ weights) ** 2).mean() / targets.var(axis=0).mean(), 1e-12)
            p_value = special.betainc((len(cells) - rank) / 2, (rank - 1) / 2, min(share, 1))
            rows.append((name, max(0, 1 - share * (len(cells) - 1) / (len(cells) - rank)), p_value))
    return pd.DataFrame(rows, columns=["column", "explained_share", "p_value"])


def _parse_numbers(texts: pd.Series) -> pd.Series:
    """Return NaN for a text that is no finite number."""
    values = pd.Series(np.nan, texts.index)
    for index, text in texts.items():
        with suppress(ValueError):
            values.at[index] = parse_number(text, "")
    return values

"""The interface of the plugin kind `splitter`: a table of windows to folds of indices."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

TRAINING_SPLITS = ("train", "training", "val", "valid", "validation", "dev")


class Fold(NamedTuple):
    """One division of the windows.

    Attributes
    ----------
    train, test : numpy.ndarray of int
        Row indices into the table. A fit reads `train` and nothing else.
    number : int or None
        The number that the user gave the fold. By default, folds are numbered by their index.
    """

    train: np.ndarray
    test: np.ndarray
    number: int | None = None


class Splitter:
    """Divides windows by their rows in a table. Its keyword-only constructor arguments are its YAML options.

    It never sees samples. The study removes the training windows that are near a test window, and derives
    from the indices whether folds share training data.

    Attributes
    ----------
    description : str
        A sentence for the methods, which may contain ``{fold_count}``.
    """

    description = ""
    example_options: ClassVar[dict[str, Any]] = {}
    """The options that the conformance checks use unless they are given others."""
    skipped_checks: tuple[str, ...] = ()
    """The names of the conformance checks that do not apply to this component."""

    def __init__(self) -> None:
        pass

    def get_default_fold_count(self, table: "pd.DataFrame") -> int | None:
        """Return the number of folds if the study's `folds` is not set, or None if the table decides it."""
        return None

    def split(self, table: "pd.DataFrame", fold_count: int | None) -> list[Fold]:
        """Return folds that hold no window out twice, or raise ``ValueError`` with the reason.

        Parameters
        ----------
        table : pandas.DataFrame
            A row for each window, indexed from 0: ``dataset``, ``subject``, ``session``, ``path``,
            ``recording`` (a number for each file), ``onset`` (seconds into the file), ``time`` (seconds on
            the subject's clock, or NaN), ``target``, ``stratum`` (the class, or 0 for regression), and as
            text ``split``, ``fold`` and the other columns of the recordings table.
        fold_count : int or None
            The study's `folds`, or else the result of `get_default_fold_count`.
        """
        raise NotImplementedError


def find_test_rows(table: "pd.DataFrame") -> np.ndarray:
    """Return a mask of the rows whose ``split`` is test. Refuse a value that might mean either."""
    values = table.split.str.casefold()
    if len(unknown := table[~values.isin(["", "test", *TRAINING_SPLITS])]):
        raise ValueError(
            f"The split of {unknown.path.iloc[0]} is {unknown.split.iloc[0]!r}. Write train or test."
        )
    return np.asarray(values == "test")


def assign_blocks(strata: np.ndarray, block_count: int) -> np.ndarray:
    """Cut the elements of each stratum into `block_count` contiguous blocks, and return each one's block."""
    blocks = np.empty(len(strata), int)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        blocks[members] = np.arange(len(members)) * block_count // len(members)
    return blocks

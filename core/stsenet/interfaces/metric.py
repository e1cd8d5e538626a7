"""The interface of the plugin kind `metric`: one subject's held-out outputs to one number."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


class Metric:
    """A further column of ``summary.csv``. Its keyword-only constructor arguments are its options in YAML.

    The study calls it for each variant, seed and subject, and reports the mean with a 95% interval.

    Attributes
    ----------
    name : str
        The column's name. By default, the component's. To list a metric twice, derive it from the options.
    minimum, maximum : float
        The range of a score, to which the interval is clipped. By default it is unbounded.
    higher_is_better : bool
        False for an error or a cost.
    """

    name = ""
    minimum = -np.inf
    maximum = np.inf
    higher_is_better = True
    example_options: ClassVar[dict[str, Any]] = {}
    """The options that the conformance checks use unless they are given others."""
    skipped_checks: tuple[str, ...] = ()
    """The names of the conformance checks that do not apply to this component."""

    def __init__(self) -> None:
        pass

    def compute_score(self, table: "pd.DataFrame", outputs: np.ndarray) -> float:
        """Return one subject's score, or NaN to leave the subject out. Do not modify the arguments.

        Parameters
        ----------
        table : pandas.DataFrame
            The subject's held-out rows of the window table from all folds, in the table's order and indexed
            from 0, with the columns of ``predictions.csv`` from ``label`` on. ``target`` is the index of the
            class, or the number in regression. In seizure prediction it is -1 for neither class.
        outputs : numpy.ndarray of shape (windows, classes), or (windows, 1) in regression
            The probabilities or the predicted numbers.
        """
        raise NotImplementedError

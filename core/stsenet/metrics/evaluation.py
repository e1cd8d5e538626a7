"""The tables that follow from a study's predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from stsenet.statistics.scores import Score


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A study's tables.

    Attributes
    ----------
    summary : pandas.DataFrame
        ``summary.csv``.
    overall : pandas.DataFrame
        One row for each variant and then each reference, with at least ``variant``, the score,
        ``difference``, ``ci_low``, ``ci_high``, ``verdict``, ``parameters`` and ``train_seconds``.
    results, units : pandas.DataFrame
        ``results.csv`` (a row for each run of a variant) and ``units.csv`` (``variant``, ``unit``,
        ``cluster``, the score and ``weight``).
    scores : sequence of Score
        Those with an interval in `summary`. The first is compared.
    unit : str
        What a row of `units` is, such as "subject".
    tables : mapping of str to pandas.DataFrame
        Further CSV files by name, such as ``confusion.csv`` and ``importance.csv``.
    metrics : sequence of Score
        The scores that `add_metrics` added.
    has_overlap : bool
        Whether the tests allowed for folds that train on each other's held-out units.
    is_confounded_with_time : bool
        Whether drift alone could give the scores. The tables then hold no p-value and no verdict.
    """

    summary: pd.DataFrame
    overall: pd.DataFrame
    results: pd.DataFrame
    units: pd.DataFrame
    scores: Sequence[Score]
    unit: str
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    metrics: Sequence[Score] = ()
    has_overlap: bool = False
    is_confounded_with_time: bool = False

    @property
    def score(self) -> Score:
        """The score that is compared."""
        return self.scores[0]

    @property
    def unit_count(self) -> int:
        """The number of held-out units that have a score."""
        return self.units.unit.nunique()

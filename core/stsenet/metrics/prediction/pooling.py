"""Pool the counts of folds, seeds and patients into event scores, and test them against chance.

`counts` is a table with a row for each run: ``patient``, ``fold``, ``seed`` and what
`FoldScorer.count_events` returns. All its rows belong to one variant.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy  # it imports scipy.stats, which is slow, on first use

from stsenet.seizures.controls import ADJACENT_HOURS

SUMMED_NAMES = [
    "predicted",
    "strict_predicted",
    "false_alarms",
    "interictal_hours",
    "refractory_hours",
    "tested_hours",
    "warning_hours",
]


def compute_chance(counts: pd.DataFrame, keys: Sequence[str] = ("patient", "seed")) -> pd.Series:
    """Return the probability that each run predicts its seizure by chance.

    It is the run's ``control_share``, with two lower bounds: that of alarms at the constant rate of the runs
    that share `keys` (Schelter et al. 2006), and the resolution of the control periods.
    """
    totals = counts.groupby(list(keys), sort=False)[SUMMED_NAMES].transform("sum")
    interval_hours = counts.preictal_min / 60
    # No false alarm only bounds the rate. Without interictal time the rate is infinite, and the chance is 1.
    rate = totals.false_alarms.clip(lower=1) / compute_hours_at_risk(totals)
    # As in a permutation test, the seizure's own interval counts as one of the control intervals.
    resolution = interval_hours / (interval_hours + 2 * ADJACENT_HOURS)
    return np.maximum(counts.control_share, np.maximum(-np.expm1(-rate * interval_hours), resolution))


def compute_hours_at_risk(totals: pd.DataFrame | pd.Series) -> Any:
    """Return the interictal hours outside refractory time."""
    # Consecutive alarms leave none. One second for each alarm keeps their rate large, but defined.
    return np.maximum(totals.interictal_hours - totals.refractory_hours, totals.false_alarms / 3600)


def compute_event_scores(totals: pd.DataFrame | pd.Series) -> dict[str, Any]:
    """Return the event scores of one or several rows of summed counts, with ``run_count`` and ``chance``.

    A score whose denominator is zero is NaN.
    """
    return {
        "sensitivity": totals.predicted / totals.run_count,
        "expected_sensitivity": totals.chance / totals.run_count,
        "false_alarms_per_hour": totals.false_alarms / compute_hours_at_risk(totals),
        "time_in_warning": totals.warning_hours / totals.tested_hours,
        "strict_sensitivity": totals.strict_predicted / totals.run_count,
        "strict_false_alarms_per_hour": totals.false_alarms / totals.interictal_hours,
    }


def pool_event_scores(counts: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return the event scores of each group of `counts`, which also has ``chance``, indexed by `keys`."""
    groups = counts.assign(run_count=1).groupby(list(keys), sort=False)
    return pd.DataFrame(compute_event_scores(groups[[*SUMMED_NAMES, "chance", "run_count"]].sum()))


def compute_chance_p_value(counts: pd.DataFrame) -> float:
    """Return the probability of predicting as many seizures if each is predicted with its ``chance``.

    Seeds test the same seizures, so they are averaged and add no evidence. A mean count between two whole
    numbers gets a p between theirs.
    """
    seizures = counts.groupby(["patient", "fold"], sort=False)[["predicted", "chance"]].mean()
    whole, fraction = divmod(seizures.predicted.sum(), 1)
    # The sum over the upper tail stays accurate where one minus the distribution function is 0.
    tail = scipy.stats.poisson_binom.pmf(np.arange(whole, len(seizures) + 1), seizures.chance.to_numpy(float))
    return float(min(1, (1 - fraction) * tail[0] + tail[1:].sum())) if whole or fraction else 1.0

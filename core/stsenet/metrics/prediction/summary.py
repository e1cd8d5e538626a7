"""One row of ``summary.csv``: the pooled scores of a variant, each with its 95% interval."""

import numpy as np
import pandas as pd

from stsenet.metrics.prediction.pooling import (
    SUMMED_NAMES,
    compute_chance_p_value,
    compute_event_scores,
    compute_hours_at_risk,
)
from stsenet.statistics.counts import compute_binomial_interval, compute_poisson_interval
from stsenet.statistics.scores import AUC, Score

BALANCED_ACCURACY = Score("balanced_accuracy", "balanced accuracy", chance=0.5)
SENSITIVITY = Score("sensitivity", "sensitivity", format_spec=".2f")
STRICT_SENSITIVITY = Score("strict_sensitivity", "strict sensitivity", format_spec=".2f")
FALSE_ALARMS = Score("false_alarms_per_hour", "false alarms/h", maximum=np.inf, higher_is_better=False)
STRICT_FALSE_ALARMS = Score(
    "strict_false_alarms_per_hour", "strict false alarms/h", maximum=np.inf, higher_is_better=False
)
TIME_IN_WARNING = Score("time_in_warning", "time in warning", higher_is_better=False)
INTERVAL_SCORES = (
    BALANCED_ACCURACY,
    AUC,
    SENSITIVITY,
    FALSE_ALARMS,
    TIME_IN_WARNING,
    STRICT_SENSITIVITY,
    STRICT_FALSE_ALARMS,
)
SUMMARY_NAMES = [
    *(name for score in INTERVAL_SCORES for name in score.column_names),
    *("preictal_min", "warning_min", "expected_sensitivity", "p_chance", "seizures"),
]


def summarize_counts(counts: pd.DataFrame) -> dict[str, float]:
    """Return `SUMMARY_NAMES` from one variant's `counts`, with their ``chance`` and their window scores.

    An interval is a t-interval over the seizures and over the patients, whichever is wider. For counted
    events it also covers the exact binomial or Poisson interval, as equal counts have no variance.
    """
    names = [*SUMMED_NAMES, "chance", AUC.name, BALANCED_ACCURACY.name]
    seizures = counts.groupby(["patient", "fold"], sort=False)[names].mean().assign(run_count=1)
    totals, patients = seizures.sum(), seizures.index.codes[0]
    row = compute_event_scores(totals)
    values = {**compute_event_scores(seizures), **seizures}
    weights = {
        FALSE_ALARMS: compute_hours_at_risk(seizures),
        STRICT_FALSE_ALARMS: seizures.interictal_hours,
        TIME_IN_WARNING: seizures.tested_hours,
    }
    exact_intervals = {
        SENSITIVITY: compute_binomial_interval(totals.predicted, len(seizures)),
        STRICT_SENSITIVITY: compute_binomial_interval(totals.strict_predicted, len(seizures)),
        FALSE_ALARMS: compute_poisson_interval(totals.false_alarms, compute_hours_at_risk(totals)),
        STRICT_FALSE_ALARMS: compute_poisson_interval(totals.false_alarms, totals.interictal_hours),
    }
    for score in INTERVAL_SCORES:
        value, weight = np.asarray(values[score.name]), np.asarray(weights.get(score, seizures.run_count))
        is_defined = ~np.isnan(value)
        summary = score.summarize(value[is_defined], patients[is_defined], weight[is_defined])
        if score in exact_intervals:
            summary = score.widen_interval(summary, exact_intervals[score])
        row = summary | row
    return row | {
        "preictal_min": counts.preictal_min.mean(),
        "warning_min": counts.warning_min.mean(),
        "p_chance": compute_chance_p_value(counts),
        "seizures": len(seizures),
    }

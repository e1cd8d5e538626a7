"""Time-matched control periods: moments that resemble a seizure's onset in everything but the seizure."""

from typing import NamedTuple

import numpy as np

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.seizures.alarms import AlarmRule
from stsenet.seizures.labels import Labels

HOUR_S, DAY_S = 3600, 86400
MIN_DISTANCE_S = HOUR_S  # from every seizure
ADJACENT_HOURS = 2.0  # of moments before the seizure, and as many after it
TIME_OF_DAY_TOLERANCE_S = HOUR_S
OTHER_DAY_HOURS = 8.0  # the nearest four days; the limit keeps the cost independent of the recording's length
RECOVERY_HOURS = 0.5
HISTORY_FACTOR = 1.4  # by default, a period of 120 min needs the 45 min before it too


class Controls(NamedTuple):
    """The control periods of one held-out seizure. The end of each of their windows is a control moment.

    `indices` are the windows whose probabilities decide the warnings at those moments, ascending. `periods`
    is a (4, windows) mask of those in the period before the seizure, after it, at its time of day on other
    days, and in the recovery period, which follows the postictal time.
    """

    indices: np.ndarray
    periods: np.ndarray


def select_controls(labels: Labels, seizure: Seizure, rule: AlarmRule) -> Controls:
    """Choose a held-out seizure's control periods, from the timeline and the rule's durations alone."""
    # Further from a seizure than this, its own warning can neither have opened nor still be open.
    distance_s = max(MIN_DISTANCE_S, rule.refractory_s + 60 * rule.smoothing_min)
    postictal_s = 60 * labels.protocol.postictal_min
    is_patient = labels.subjects == labels.subjects[labels.starts.searchsorted(seizure.onset) - 1]
    moments = labels.select_seizure_free(distance_s, max(distance_s, postictal_s))
    moments = moments[is_patient[moments]]
    moments = moments[_sum_preictal_hours(labels, moments) >= labels.min_preictal_hours]
    offsets = labels.ends[moments] - seizure.onset
    is_same_time = np.abs((offsets + DAY_S / 2) % DAY_S - DAY_S / 2) < TIME_OF_DAY_TOLERANCE_S
    recovered = labels.select_seizure_free(distance_s, postictal_s)
    recovered = recovered[is_patient[recovered] & (labels.ends[recovered] > seizure.onset)]

    def select_nearest(windows: np.ndarray, hours: float) -> np.ndarray:
        ordered = windows[np.argsort(np.abs(labels.ends[windows] - seizure.onset), kind="stable")]
        return ordered[labels.durations[ordered].cumsum() <= HOUR_S * hours]

    periods = [
        select_nearest(moments[offsets < 0], ADJACENT_HOURS),
        select_nearest(moments[offsets > 0], ADJACENT_HOURS),
        select_nearest(moments[is_same_time & (np.abs(offsets) > DAY_S / 2)], OTHER_DAY_HOURS),
        select_nearest(recovered, RECOVERY_HOURS),
    ]
    times = np.append(labels.ends[np.sort(np.concatenate(periods))], np.inf)
    history_s = rule.refractory_s + 60 * (rule.horizon_min + rule.smoothing_min)
    indices = np.flatnonzero(times[times.searchsorted(labels.ends)] - labels.ends <= history_s)
    return Controls(indices, np.array([np.isin(indices, period) for period in periods]))


def estimate_control_hours(duration_s: float) -> float:
    """Return about how many hours of control windows a fold adds to its test time, for a clock this long."""
    other_days = min(duration_s // DAY_S * 2 * TIME_OF_DAY_TOLERANCE_S / HOUR_S, OTHER_DAY_HOURS)
    return HISTORY_FACTOR * (ADJACENT_HOURS + other_days)


def _sum_preictal_hours(labels: Labels, moments: np.ndarray) -> np.ndarray:
    """Return the preictal hours that a seizure at each moment would have on record."""
    horizons = labels.ends[moments] - 60 * labels.protocol.horizon_min
    starts = labels.starts.searchsorted(horizons - 60 * labels.protocol.shortest_min)
    hours = np.append(0, labels.durations.cumsum()) / HOUR_S
    return hours[labels.ends.searchsorted(horizons, "right")] - hours[starts]

"""Which windows are preictal and which interictal. Sets of windows are ascending arrays of indices."""

from collections.abc import Sequence

import numpy as np

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.seizures.protocol import Protocol

MIN_PREICTAL_MIN = 10  # a seizure is usable with this much recorded, or with half of a shorter interval


def merge_clusters(seizures: Sequence[Seizure], cluster_min: float) -> list[Seizure]:
    """Return the lead seizures. Seizures less than `cluster_min` minutes apart are merged into one."""
    leads: list[Seizure] = []
    for onset, end in sorted(seizures):
        if leads and onset - leads[-1].end < 60 * cluster_min:
            leads[-1] = Seizure(leads[-1].onset, max(end, leads[-1].end))
        else:
            leads.append(Seizure(onset, end))
    return leads


class Labels:
    """The classes of a patient's windows under a protocol.

    `seizures` and the windows' ascending start `times` are seconds on the patient's clock. If the clocks of
    several patients lie end to end, `subjects` holds each window's patient as an integer. `durations` are the
    seconds that each window represents, excluding overlaps and gaps. `usable_leads` are the lead seizures
    with at least `min_preictal_hours` of their interval recorded.
    """

    def __init__(
        self,
        seizures: Sequence[Seizure],
        times: np.ndarray,
        window_s: float,
        protocol: Protocol,
        subjects: np.ndarray | None = None,
    ) -> None:
        self.subjects = np.zeros(len(times), int) if subjects is None else subjects
        steps = np.diff(times)
        if (steps <= 0).any():
            raise ValueError("The windows' times must ascend: store the recordings in the timeline's order.")
        self.starts, self.ends, self.window_s, self.protocol = times, times + window_s, window_s, protocol
        self.step_s = float(np.median(steps)) if steps.size else window_s
        self.durations = np.minimum(np.diff(times, append=np.inf), max(window_s, self.step_s))
        self.leads = merge_clusters(seizures, protocol.cluster_min)

        self._preseizure_s = 60 * max(
            protocol.interictal_distance_min, protocol.horizon_min + protocol.longest_min
        )
        after_s = 60 * max(protocol.interictal_distance_min, protocol.postictal_min)
        self.interictal = self.select_seizure_free(self._preseizure_s, after_s)
        self.is_interictal = np.bincount(self.interictal, minlength=len(times)) > 0

        self.min_preictal_hours = min(MIN_PREICTAL_MIN, protocol.shortest_min / 2) / 60
        self.usable_leads = [
            lead
            for lead in self.leads
            if self.sum_hours(self.select_preictal(lead, protocol.shortest_min)) >= self.min_preictal_hours
        ]

    def sum_hours(self, windows: np.ndarray) -> float:
        """Return the hours that `windows` represent."""
        return float(self.durations[windows].sum()) / 3600

    def select_between(self, start: float, stop: float) -> np.ndarray:
        """Return the windows that lie wholly between two times, in seconds."""
        return np.arange(self.starts.searchsorted(start), self.ends.searchsorted(stop, "right"))

    def select_seizure_free(self, before_s: float, after_s: float) -> np.ndarray:
        """Return the windows that end `before_s` before, or start `after_s` after, every lead seizure."""
        is_free = np.ones(len(self.starts), dtype=bool)
        for onset, end in self.leads:
            first = self.ends.searchsorted(onset - before_s, "right")
            is_free[first : self.starts.searchsorted(end + after_s)] = False
        return np.flatnonzero(is_free)

    def select_preictal(self, lead: Seizure, far_min: float, near_min: float = 0) -> np.ndarray:
        """Return the windows from `far_min` to `near_min` minutes before a seizure's horizon."""
        horizon = lead.onset - 60 * self.protocol.horizon_min
        start = max(horizon - 60 * far_min, self._find_postictal_end(lead))
        return self.select_between(start, horizon - 60 * near_min)

    def find_leads(self, windows: np.ndarray) -> list[Seizure]:
        """Return the usable lead seizures of which `windows` hold some preictal time."""
        is_member, minutes = np.bincount(windows, minlength=len(self.starts)) > 0, self.protocol.shortest_min
        return [lead for lead in self.usable_leads if is_member[self.select_preictal(lead, minutes)].any()]

    def select_preseizure(self, lead: Seizure) -> np.ndarray:
        """Return the windows from the end of interictal time to the onset, which hold any interval."""
        start = max(lead.onset - self._preseizure_s, self._find_postictal_end(lead))
        return self.select_between(start, lead.onset)

    def select_distant(self, windows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return those of `windows` that are at least the protocol's margin from all `others`."""
        distance = self.window_s + 60 * self.protocol.margin_min
        starts, other_starts = self.starts[windows], self.starts[others]
        first = other_starts.searchsorted(starts - distance, "right")
        return windows[first == other_starts.searchsorted(starts + distance)]

    def _find_postictal_end(self, lead: Seizure) -> float:
        """Return when the postictal time of the seizure before `lead` ends."""
        ends = [other.end for other in self.leads if other.onset < lead.onset]
        return max(ends, default=-np.inf) + 60 * self.protocol.postictal_min

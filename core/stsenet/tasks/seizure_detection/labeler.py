"""The recordings, the targets and the splitter of seizure detection."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.ingestion import Cohort, Labeler, Outcome
from stsenet.data.labels.seizures.detection import read_detection_cohort
from stsenet.data.listing import ExclusionLog
from stsenet.data.overview import describe_outcome
from stsenet.data.windows.plan import DatasetPlan
from stsenet.objectives import Classes, Objective
from stsenet.registry.parts import resolve_part
from stsenet.tasks import labelled
from stsenet.tasks.task import SplitChoice

CLASS_NAMES = ("background", "seizure")
DEFAULT_SFREQ = 128


class SeizureLabeler(Labeler):
    """All patients are one cohort. A window is a seizure if its centre lies in one."""

    def read_cohorts(self, path: Path, log: ExclusionLog) -> list[Cohort]:
        data = self.settings.data
        options = data.model_dump(exclude={"path", "ica", "sfreq", "step_s", "window_s"})
        grid = {"window_s": data.window_s, "step_s": data.step_s or data.window_s / 2}
        cohort = read_detection_cohort(
            path, ExclusionLog(), sfreq=data.sfreq or DEFAULT_SFREQ, **options, **grid
        )
        windowing = cohort.windowing
        if not data.sfreq and min(recording.sfreq for recording in cohort.recordings) < DEFAULT_SFREQ:
            windowing = choose_windowing(cohort.recordings, channels=windowing.channels, **grid)
        subjects = {entry.recording.name: entry.listing.subject for entry in cohort.entries}
        return [replace(cohort, windowing=windowing, attributes={**cohort.attributes, "subjects": subjects})]

    def assign_targets(self, table: pd.DataFrame, cohort: Cohort) -> tuple[Objective, np.ndarray]:
        targets, centres = (
            np.zeros(len(table), np.int8),
            table.onset.to_numpy() + cohort.windowing.window_s / 2,
        )
        for path, rows in table.groupby("path").indices.items():
            for onset, end in cohort.attributes["seizures"][path]:
                targets[rows[(onset <= centres[rows]) & (centres[rows] < end)]] = 1
        if not targets.any():
            raise ValueError(
                "No usable window lies in a seizure, so there is nothing to learn. `stsenet inspect` shows "
                "how the annotations were read. Name the texts that mark a seizure in `data.seizure_labels`."
            )
        return Classes(CLASS_NAMES), targets

    def describe(self, outcomes: Sequence[Outcome], log: ExclusionLog) -> dict[str, Any]:
        facts, attributes = describe_outcome(*outcomes), outcomes[0].cohort.attributes
        files = pd.DataFrame({name: attributes[name] for name in ("subjects", "durations", "seizures")})
        del facts["classes"]
        facts["subjects"] = [
            {
                "subject": subject,
                "recordings": len(rows),
                "hours": round(float(rows.durations.sum()) / 3600, 2),
                "seizures": sum(map(len, rows.seizures)),
            }
            for subject, rows in files.groupby("subjects", sort=False)
        ]
        names = ("text", "count", "reading")
        return facts | {
            "annotations": [dict(zip(names, row, strict=True)) for row in attributes["annotations"]]
        }


def choose_splitter(settings: Any, plan: DatasetPlan, reach_s: float) -> SplitChoice:
    """As for a labelled task, but a splitter that can hold out whole recordings does so by default."""
    if settings.split and resolve_part("splitter", settings.split).has_option("whole_recordings"):
        given = settings.split if isinstance(settings.split, dict) else {"use": settings.split}
        settings = settings.model_copy(update={"split": {"whole_recordings": True, **given}})
    return labelled.choose_splitter(settings, plan, reach_s)

"""What classification and regression share: a table, events or a BIDS root give each window one label."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from natsort import natsort_key
from pydantic import Field, model_validator

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.checks.confounds import find_confounds, measure_associations
from stsenet.data.ingestion import BAD_SIGNAL, Cohort, Labeler, Outcome, find_offsets
from stsenet.data.labels.entries import read_entries
from stsenet.data.labels.events import fold_text
from stsenet.data.labels.window_sets import is_window_set
from stsenet.data.listing import TIME_TOLERANCE_S, Entry, ExclusionLog
from stsenet.data.overview import describe_outcome
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.plan import DatasetPlan
from stsenet.data.windows.windowing import Windowing
from stsenet.errors import suggest_choice
from stsenet.objectives import Objective
from stsenet.registry.discovery import BUILT_IN
from stsenet.registry.parts import resolve_part
from stsenet.tasks.settings import DataSettings, TaskSettings
from stsenet.tasks.task import SplitChoice
from stsenet.training.estimator import Estimator
from stsenet.training.references import Confounds


class LabelledDataSettings(DataSettings):
    """The `data` block."""

    events: Annotated[dict[str, str | int | float], Field(min_length=1)] | None = Field(
        default=None, description="Annotation text or trigger code -> label. Other events are left out."
    )
    tmin_s: float = Field(
        default=0, ge=-3600, le=3600, description="Seconds from an event to the start of its window."
    )
    label_column: str | None = Field(
        default=None, description="The column of the table, or of `participants.tsv`, that holds the labels."
    )

    positive_label: str | int | None = Field(
        default=None,
        description="Of two classes, the one that sensitivity is of. By default, not the controls.",
    )

    @model_validator(mode="after")
    def _require_events(self) -> Self:
        if self.tmin_s and not self.events:
            raise ValueError("tmin_s is relative to an event. Add `events`, as in {T1: left, T2: right}.")
        return self


class LabelledSettings(TaskSettings):
    """A study of classification or regression."""

    data: LabelledDataSettings
    split: Any = Field(
        default=None,
        description="A splitter: `cross-subject`, or `predefined` if there is a `split` or `fold` column.",
    )
    folds: int | None = Field(
        default=None, ge=2, description="The number of folds across subjects, or within each subject."
    )
    importance: list[Literal["bands", "channels"]] = Field(
        default=[], description="Measure the drop in score when each band or channel is removed."
    )
    confounds: list[str] = Field(
        default=[],
        max_length=32,
        description="Further columns. Test whether a variant tells more than they do.",
    )

    @property
    def references(self) -> list[Estimator]:
        return [Confounds(tuple(self.confounds), self.data.label_column)] if self.confounds else []


class SpanLabeler(Labeler):
    """Labels the windows of a recording, of an annotated span, or at an event."""

    def read_cohorts(self, path: Path, log: ExclusionLog) -> list[Cohort]:
        data, cohort_log = self.settings.data, ExclusionLog()
        options = data.model_dump(exclude={"path", "sfreq", "ica", "positive_label"})
        entries = read_entries(path, cohort_log, numeric_labels=self.objective.is_numeric, **options)
        recordings = list(dict.fromkeys(entry.recording for entry in entries))
        grid = data.model_dump(include={"window_s", "step_s", "sfreq", "channels"})
        if is_window_set(path) and "window_s" not in data.model_fields_set:
            grid["window_s"] = round(np.ptp(entries[0].bounds), 9)
        windowing = choose_windowing(recordings, **grid)
        if all(entry.is_event for entry in entries):
            windowing = replace(windowing, events=tuple(map(fold_text, data.events)), tmin_s=data.tmin_s)
        elif not (data.events or self.objective.is_numeric) and _are_trials(entries, windowing):
            windowing = replace(windowing, events=tuple(sorted({fold_text(e.label) for e in entries})))
        # The order of the table's rows must not change a result.
        entries.sort(
            key=lambda e: (natsort_key((e.listing.subject, e.listing.session, e.recording.name)), e.bounds)
        )
        offsets: dict[Recording, float] = {}
        for _, group in groupby(entries, key=lambda entry: entry.listing.subject):
            offsets |= find_offsets(list(dict.fromkeys(entry.recording for entry in group)))
        return [Cohort("", entries, windowing, cohort_log, offsets)]

    def assign_targets(self, table: pd.DataFrame, cohort: Cohort) -> tuple[Objective, np.ndarray]:
        labels = np.array([entry.label for entry in cohort.entries], object)[table.entry]
        present = set(labels)
        lost = [entry for entry in cohort.entries if entry.label not in present]
        if lost and not (self.objective.is_numeric and present):
            causes = [reason for item, reason in cohort.log.list_exclusions() if item == BAD_SIGNAL]
            longest_s = max(np.ptp(entry.bounds) for entry in lost if entry.label == lost[0].label)
            raise ValueError(
                f"The class {lost[0].label!r} has no window, as in {lost[0].recording.name}. "
                + (
                    f"The signal is {'; and '.join(causes[:3])}. List the other channels in `data.channels`, "
                    "or repair the recordings."
                    if causes
                    else f"Its longest span lasts {longest_s:g} s, and each is shorter than a window of "
                    f"{cohort.windowing.window_s:g} s or is cut by a gap. Lower window_s, or choose the "
                    "classes with `data.events`."
                )
            )
        if (name := self.settings.data.positive_label) is not None and str(name) not in present:
            raise ValueError(
                f"data.positive_label: there is no class {name!r}. {suggest_choice(name, present)}"
            )
        find_confounds(table, self.settings.confounds, self.settings.data.label_column)
        return self.objective.encode_labels(labels)

    def describe(self, outcomes: Sequence[Outcome], log: ExclusionLog) -> dict[str, Any]:
        [outcome], facts = outcomes, describe_outcome(*outcomes)
        if "target" in outcome.table:
            associations = measure_associations(outcome.table, self.settings.data.label_column)
            facts["further_columns"] = [
                row | {key: float(f"{row[key]:.4g}") for key in ("explained_share", "p_value")}
                for row in associations.to_dict("records")
            ]
        return facts


def _are_trials(entries: Sequence[Entry], windowing: Windowing) -> bool:
    """Return whether each entry is an annotation that gives one window, off the grid of sliding windows."""
    if any(entry.listing.label or entry.recording.contents.epoch_tmin_s is not None for entry in entries):
        return False
    starts, ends = np.transpose([entry.bounds for entry in entries])
    is_same_recording = [first.recording is second.recording for first, second in pairwise(entries)]
    steps = np.diff(starts)[is_same_recording] / windowing.step_s
    is_off_grid = abs(steps - steps.round()) * windowing.step_s > TIME_TOLERANCE_S
    return bool(is_off_grid.any() and (ends - starts < windowing.window_s + windowing.step_s).all())


def choose_splitter(settings: Any, plan: DatasetPlan, reach_s: float) -> SplitChoice:
    """Construct the study's splitter. By default the table's columns decide, or subjects are held out."""
    table = plan.metadata
    column = next((name for name in ("split", "fold") if (table[name] != "").any()), None)
    if settings.split is None and column and (table.groupby("subject")[column].nunique() > 1).any():
        raise ValueError(
            f"The table's column {column!r} puts one subject in both the training set and the test set. "
            "Write `split: predefined` if that is intended, or `split: cross-subject` to ignore the column."
        )
    default = f"{BUILT_IN}:{'predefined' if column else 'cross-subject'}"
    part = resolve_part("splitter", settings.split or default)
    splitter, name = part.factory(**part.options), part.use.removeprefix(f"{BUILT_IN}:")
    default_count = splitter.get_default_fold_count(table)
    if settings.folds and not default_count:
        raise ValueError(
            f"`folds` does not apply to `split: {name}`, where the table decides the folds. Remove it, or "
            "write `split: cross-subject`."
        )
    fold_count = settings.folds or default_count
    return splitter, fold_count, {"split": part.to_dict() if part.settings else name, "folds": fold_count}

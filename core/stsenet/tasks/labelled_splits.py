"""Choose the splitter of a study with labelled windows, and check that its folds can work."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from stsenet.data.windows.plan import DatasetPlan
from stsenet.splits.cross_session import CrossSessionSplitter
from stsenet.splits.cross_subject import CrossSubjectSplitter
from stsenet.splits.margin import remove_neighbours
from stsenet.splits.predefined import PredefinedSplitter, list_split_columns
from stsenet.splits.splitter import Fold, Splitter
from stsenet.splits.within_subject import WithinSubjectSplitter
from stsenet.statistics.means import DEFAULT_FOLD_COUNT
from stsenet.tasks.labelled_settings import LabelledSettings

WITHIN_SUBJECT_FOLD_COUNT = 5
MIN_MARGIN_S = 2.0


class Split(NamedTuple):
    """A value of the key `split`. Without `count_folds`, the data decide the number of folds."""

    create_splitter: Callable[[DatasetPlan], Splitter]
    count_folds: Callable[[pd.DataFrame], int] | None
    description: str


SPLITS = {
    "cross-subject": Split(
        lambda plan: CrossSubjectSplitter(plan.attributes["folds"]),
        lambda metadata: max(2, min(DEFAULT_FOLD_COUNT, metadata.subject.nunique())),
        "Models were evaluated by {fold_count}-fold cross-validation across subjects, so that no subject "
        "was in both the training set and the test set.",
    ),
    "within-subject": Split(
        lambda plan: WithinSubjectSplitter(plan.attributes["folds"], stratify=bool(plan.objective.labels)),
        lambda metadata: WITHIN_SUBJECT_FOLD_COUNT,
        "Models were evaluated within each subject by cross-validation over {fold_count} contiguous blocks "
        "of time, and windows next to a test block were left out of training.",
    ),
    "cross-session": Split(
        lambda plan: CrossSessionSplitter(),
        None,
        "Models were tested on each session of each subject after training on that subject's other sessions.",
    ),
    "predefined": Split(
        lambda plan: PredefinedSplitter(), None, "Models were evaluated on a predefined split of the data."
    ),
}


def choose_split(metadata: pd.DataFrame, settings: LabelledSettings) -> dict[str, Any]:
    """Return the keys `split` and `folds`, with their defaults filled in."""
    columns = list_split_columns(metadata)
    name = settings.split or ("predefined" if columns else "cross-subject")
    if not settings.split and columns and (metadata.groupby("subject")[columns[0]].nunique() > 1).any():
        raise ValueError(
            f"The table's column {columns[0]!r} puts one subject in both the training set and the test set. "
            "Write `split: predefined` if that is intended, or `split: cross-subject` to ignore the column."
        )
    count_folds = SPLITS[name].count_folds
    if settings.folds and not count_folds:
        raise ValueError(
            f"`folds` does not apply to `split: {name}`, where the table decides the folds. Remove it, or "
            "write `split: cross-subject`."
        )
    return {"split": name, "folds": settings.folds or (count_folds(metadata) if count_folds else None)}


def split_plan(plan: DatasetPlan, filter_reach_s: float = 0) -> list[Fold]:
    """Return the folds of the split in `plan.attributes`, with a margin around their test windows."""
    metadata, window_s = plan.metadata, plan.windowing.window_s
    folds = SPLITS[plan.attributes["split"]].create_splitter(plan).split(metadata)
    margin_s = max(window_s, filter_reach_s, MIN_MARGIN_S)
    folds = [remove_neighbours(metadata, fold, window_s + margin_s) for fold in folds]
    for fold in folds:
        targets = set(metadata.target.iloc[fold.train])
        absent = [label for index, label in enumerate(plan.objective.labels) if index not in targets]
        if absent or len(targets) < 2:
            subjects = ", ".join(metadata.subject.iloc[fold.test].unique()[:8])
            lacking = f"no window of the class {absent[0]!r}" if absent else "fewer than two different labels"
            raise ValueError(
                f"With `split: {plan.attributes['split']}`, the fold that tests {subjects} has {lacking} to "
                "train on, so its model could not learn. Add recordings, leave out that class or subject, "
                f"or choose another `split` or `folds`. Windows within {margin_s:g} s of a test window do "
                "not count."
            )
    return folds

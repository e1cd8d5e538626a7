"""A task is a declaration of the parts that a study is assembled from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stsenet.data.ingestion import Labeler
from stsenet.data.windows.plan import DatasetPlan
from stsenet.interfaces.splitter import Splitter
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import RunRecord, StudyRecord
from stsenet.objectives import Objective
from stsenet.report.narrative import Narrative
from stsenet.tasks.settings import TaskSettings
from stsenet.training.estimator import Estimator
from stsenet.training.postprocessor import Postprocessor

SplitChoice = tuple[Splitter, int | None, dict[str, Any]]
"""A splitter, the number of folds that it is asked for, and the study's keys that say so, filled in."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """What is predicted. A task's module imports no torch, so that `stsenet inspect` starts quickly.

    Attributes
    ----------
    name : str
        The value of the study's key `task`.
    settings_type : type
        The other keys.
    labeler, postprocessor : type
        Each is constructed with the validated settings, and the labeler with `objective` too.
    objective : type
        The kind of target, with its loss.
    choose_splitter : callable
        Takes the settings, a dataset, and the seconds that the filters read beyond a window.
    references : sequence of Estimator
        The rows that show whether a variant was worth training.
    tabulate : callable
        Returns the columns of ``predictions.csv`` from ``label`` on, a row for each window of a run.
    evaluate, describe : callable
        The scores and tests of a stored study, and the words and figures about them.
    requires_causal_filters : bool
    default_variants : sequence of str
        The built-in variants of a study that names none. If empty, the registry's default and its ablations.
    """

    name: str
    settings_type: type[TaskSettings]
    labeler: type[Labeler]
    objective: type[Objective]
    choose_splitter: Callable[[Any, DatasetPlan, float], SplitChoice]
    references: Sequence[Estimator]
    postprocessor: type[Postprocessor] = Postprocessor
    tabulate: Callable[[StudyRecord, RunRecord], pd.DataFrame]
    evaluate: Callable[[StudyRecord], Evaluation]
    describe: Callable[[StudyRecord, Evaluation], Narrative]
    requires_causal_filters: bool = False
    default_variants: Sequence[str] = ()

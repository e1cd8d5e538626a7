"""The checks of the kinds that read the window table: `splitter` and `metric`."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from stsenet.metrics.plugins import check_score
from stsenet.splits.checks import check_folds
from stsenet.testing.subject import Subject, require

SUBJECT_COUNT, SESSION_COUNT, WINDOW_COUNT, WINDOW_S = 6, 2, 40, 4.0


def create_table(class_count: int) -> pd.DataFrame:
    """Return a window table with a recording for each session, for regression if `class_count` is 0."""
    subjects, sessions, windows = np.indices((SUBJECT_COUNT, SESSION_COUNT, WINDOW_COUNT)).reshape(3, -1)
    recordings, strata = subjects * SESSION_COUNT + sessions, windows // 2 % max(class_count, 1)
    table = pd.DataFrame({"dataset": "", "subject": subjects.astype(str), "session": sessions.astype(str)})
    return table.assign(
        path=[f"{recording}.edf" for recording in recordings],
        recording=recordings,
        onset=windows * WINDOW_S,
        time=sessions * 86400 + windows * WINDOW_S if class_count else np.nan,
        target=strata if class_count else np.random.default_rng(0).normal(50, 10, len(table)),
        stratum=strata,
        split="" if class_count else np.where(subjects < SUBJECT_COUNT // 2, "train", "test"),
        fold=(subjects % 3).astype(str) if class_count else "",
    )


class TableSubject(Subject):
    """A component that computes a result from a table. It may refuse some tables with `refusal_type`."""

    refusal_type: ClassVar[type[Exception]] = ValueError
    list_examples: Callable[[], list[Any]]  # new arguments for `compute_result`, each with a table first
    compute_result: Callable[..., Any]  # calls an instance of the component with such arguments
    validate_result: Callable[..., None]  # raises an exception if a study would refuse the result

    def iterate_results(self) -> Iterator[tuple[Any, tuple[Any, ...], tuple[Any, ...], Any]]:
        """Yield the instance, each accepted example before and after the call, and the result."""
        instance, examples, refusals = self.factory(**self.options), self.list_examples(), []
        for example in examples:
            arguments = deepcopy(example)
            try:
                result = self.compute_result(instance, *arguments)
            except self.refusal_type as error:
                refusals.append(f"{type(error).__name__}: {error}")
            else:
                yield instance, example, arguments, result
        if len(refusals) == len(examples):
            raise AssertionError(f"it refuses every table that the check tries: {refusals[0]}")


class SplitterSubject(TableSubject):
    """A splitter, with its default number of folds."""

    def list_examples(self) -> list[tuple[Any, ...]]:
        return [(create_table(class_count),) for class_count in (2, 0)]

    def compute_result(self, instance: Any, *arguments: Any) -> Any:
        return instance.split(*arguments, instance.get_default_fold_count(*arguments))

    def validate_result(self, instance: Any, result: Any, table: pd.DataFrame) -> None:
        check_folds(result, len(table))


class MetricSubject(TableSubject):
    """A metric, on one subject of each task. One that is written for some tasks may fail on the others."""

    refusal_type = Exception

    def list_examples(self) -> list[tuple[Any, ...]]:
        rng, count = np.random.default_rng(0), SESSION_COUNT * WINDOW_COUNT
        numbers = create_table(0)[:count]
        predictions = rng.normal(numbers.target, 5).astype(np.float32)
        examples = [(numbers.assign(label=numbers.target, prediction=predictions), predictions[:, None])]
        for labels in (["a", "b"], ["a", "b", "c"], ["interictal", "preictal"]):
            table = create_table(len(labels))[:count]
            outputs = rng.dirichlet(np.ones(len(labels)), count).astype(np.float32)
            probabilities = {f"p_{label}": column for label, column in zip(labels, outputs.T, strict=True)}
            examples.append((table.assign(label=np.array(labels)[table.target], **probabilities), outputs))
        table, scores = examples[-1][0], outputs[:, 1]
        table.loc[::7, ["label", "target"]] = ["other", -1]
        table["duration_s"], table["time_to_seizure_s"], table["score"] = WINDOW_S, 90000 - table.time, scores
        table["alarm"] = table["warning"] = table["refractory"] = (scores > 0.8).astype(np.int8)
        return examples

    def compute_result(self, instance: Any, *arguments: Any) -> Any:
        return instance.compute_score(*arguments)

    def validate_result(self, instance: Any, result: Any, table: pd.DataFrame) -> None:
        require(instance.minimum < instance.maximum, "its minimum is not below its maximum")
        check_score(instance, result)


def check_valid_result(subject: TableSubject) -> None:
    """A study would accept its result."""
    for instance, example, _, result in subject.iterate_results():
        subject.validate_result(instance, result, example[0])


def check_deterministic(subject: TableSubject) -> None:
    """A second call gives the same result, and so does a new instance."""
    for instance, example, _, result in subject.iterate_results():
        for caller in (instance, subject.factory(**subject.options)):
            repeated = subject.compute_result(caller, *deepcopy(example))
            require(_are_equal(result, repeated), "two calls with the same arguments give different results")


def check_unchanged_input(subject: TableSubject) -> None:
    """It does not modify its arguments."""
    for _, example, arguments, _ in subject.iterate_results():
        require(_are_equal(example, arguments), "it modifies its arguments: work on a copy")


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    if isinstance(first, pd.DataFrame):
        return first.equals(second)
    return first is second or np.array_equal(first, second, equal_nan=True)


CHECKS = (check_valid_result, check_deterministic, check_unchanged_input)

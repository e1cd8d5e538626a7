"""The interface of an executor, and what it needs of a run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from typing import Any, Protocol, Self

from stsenet.metrics.records import RunResult

Outcome = RunResult | str
"""A run's result, or the text of its error."""


class Executable(Protocol):
    """A run, as an executor sees it. It is picklable."""

    @property
    def estimator(self) -> Any:
        """Its ``estimate_memory(dataset)``, if it has one, limits the number of runs at once."""

    @property
    def dataset(self) -> Any:
        """The argument of ``estimate_memory``."""

    def execute(self, device: str, report_progress: Callable[[float], None]) -> Outcome:
        """Fit and predict. It raises only `RunCancelled`, when `report_progress` does."""


ProgressCallback = Callable[[Any, float], None]
"""Receives a run and its completed fraction, in the thread that iterates over the outcomes."""
Outcomes = Generator[tuple[Any, Outcome], None, None]


class RunCancelled(BaseException):
    """Raised by a progress callback to end a run. Like ``KeyboardInterrupt``, no run catches it."""


class Executor(ABC):
    """Executes runs. Leaving its context stops all that it has started.

    Attributes
    ----------
    local_device : str
        The device on which this process can estimate the time of a run.
    """

    local_device: str

    def __init__(self) -> None:
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._exit_stack.close()

    @property
    @abstractmethod
    def device_kind(self) -> str:
        """``cpu``, ``cuda`` or ``mps``: where the runs compute."""

    @property
    @abstractmethod
    def concurrency(self) -> int:
        """The most runs that are in progress at once."""

    def execute(self, runs: Sequence[Executable], report_progress: ProgressCallback) -> Outcomes:
        """Yield each run with its outcome, in the order in which they finish."""
        return self._exit_stack.enter_context(closing(self._iterate_outcomes(runs, report_progress)))

    @abstractmethod
    def _iterate_outcomes(self, runs: Sequence[Executable], report_progress: ProgressCallback) -> Outcomes:
        """Implement `execute`."""

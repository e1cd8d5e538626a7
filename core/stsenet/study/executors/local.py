"""Execute runs on this machine: one at a time in a process for each core or GPU.

A process pool would not do: one process that dies fails all the pool's futures, and a future has no progress.
"""

import logging
import multiprocessing
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import wait
from typing import Any, Self

import loky

from stsenet.devices import choose_device, list_cuda_devices
from stsenet.memory import get_available_memory
from stsenet.study.executors import transfer
from stsenet.study.executors.worker import PROGRESS_INTERVAL_S, Worker

WORKER_BYTES = 500 * 2**20  # a process with its libraries, before it allocates anything for a run
MAX_EARLY_WORKERS = 4  # these start before the number of runs is known

logger = logging.getLogger(__name__)


class LocalExecutor(ExitStack):
    """The executor for one machine. `create_executor` describes `jobs` and `device`."""

    def __init__(self, jobs: int | None, device: str) -> None:
        super().__init__()
        self.local_device, self._jobs = choose_device(device), jobs
        self.device_kind = self.local_device.partition(":")[0]
        self._uses_workers = jobs != 1 and not multiprocessing.current_process().daemon
        devices = [self.local_device] * (loky.cpu_count() if self.device_kind == "cpu" else 1)
        self._devices = list_cuda_devices() if self.local_device == "cuda" else devices
        self.concurrency = len(self._devices[:jobs]) if self._uses_workers else 1
        self._workers: dict[int, Worker] = {}  # by the index of its device
        self.callback(self._resize_pool, 0)

    def __enter__(self) -> Self:
        """Let workers import their libraries while this process, which keeps a core, reads the data."""
        self._resize_pool(
            min(self.concurrency - 1, MAX_EARLY_WORKERS, get_available_memory() // WORKER_BYTES)
        )
        return self

    def execute(self, runs: Sequence[Any], report_progress: transfer.ProgressCallback) -> transfer.Outcomes:
        """Yield each run with its outcome, in the order in which they finish."""
        if self._uses_workers:
            if self._jobs is None and self.device_kind == "cpu":
                self._limit_concurrency_by_memory(runs)
            try:
                runs = yield from self._execute_in_workers(runs, report_progress)
            finally:
                self._resize_pool(0)
        for run in runs:
            report_progress(run, 0)
            with transfer.limit_threads(1):
                outcome = run.execute(self.local_device, partial(report_progress, run))
            yield run, outcome

    def _limit_concurrency_by_memory(self, runs: Sequence[Any]) -> None:
        pairs = {(run.estimator, run.dataset) for run in runs if hasattr(run.estimator, "estimate_memory")}
        run_bytes = max((estimator.estimate_memory(dataset) for estimator, dataset in pairs), default=0)
        limit = max(1, get_available_memory() // (WORKER_BYTES + run_bytes))
        if limit < min(self.concurrency, len(runs)):
            logger.info("The available memory is enough for %d runs at once. --jobs overrides this.", limit)
            self.concurrency = limit

    def _resize_pool(self, worker_count: int) -> None:
        for index in [index for index in self._workers if index >= worker_count]:
            self._workers.pop(index).stop()
        for index in range(worker_count):
            if index not in self._workers:
                self._workers[index] = Worker(self._devices[index])

    def _execute_in_workers(
        self, runs: Sequence[Any], report_progress: transfer.ProgressCallback
    ) -> Generator[tuple[Any, Any], None, list[Any]]:
        """Yield each run with its outcome. Return the runs that no worker could load."""
        waiting, refused_runs = deque(runs), []
        while waiting or any(worker.run is not None for worker in self._workers.values()):
            if waiting:
                self._resize_pool(min(self.concurrency, len(runs)))
            indices = {worker.connection: index for index, worker in self._workers.items()}
            for connection in wait(list(indices), PROGRESS_INTERVAL_S):  # on Windows, Ctrl-C ends no wait
                worker = self._workers[indices[connection]]
                kind, value = worker.receive_message()
                if kind == "progress":
                    report_progress(worker.run, value)
                    continue
                if kind == "log":
                    transfer.emit_record(value)
                    continue
                run, worker.run = worker.run, None
                if kind == "exit":
                    self._workers.pop(indices[connection]).stop()
                    if run is None and waiting:  # or workers that cannot start would be replaced forever
                        run = waiting.popleft()
                if kind == "refusal":
                    refused_runs.append(_log_refusal(run, value))
                elif run is not None:
                    yield run, value
                while kind != "exit" and waiting and worker.run is None:
                    try:
                        worker.submit_run(run := waiting.popleft())
                    except Exception as error:
                        refused_runs.append(_log_refusal(run, repr(error)))
        return refused_runs


def _log_refusal(run: Any, reason: str) -> Any:
    logger.warning("%s cannot be sent to a worker, and will run in this process (%s).", run, reason)
    return run

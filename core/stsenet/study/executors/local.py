"""Execute runs on this machine: one single-threaded run for each core, or several for each GPU."""

import logging
import math
import multiprocessing
import time
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import loky

from stsenet.devices import choose_device, list_cuda_devices
from stsenet.memory import get_available_memory
from stsenet.study.executors.dispatcher import Dispatcher, WorkerFactory
from stsenet.study.executors.executor import (
    Executable,
    Executor,
    Outcome,
    Outcomes,
    ProgressCallback,
    RunCancelled,
)
from stsenet.study.executors.threads import limit_threads
from stsenet.study.executors.workers import ProcessWorker, ThreadWorker
from stsenet.training.streams import MAX_STREAMS

RUNS_PER_GPU = 8
WORKER_BYTES = 500 * 2**20  # a process with its libraries, before it allocates anything for a run
WORKER_START_S = 4.0

logger = logging.getLogger(__name__)


class LocalExecutor(Executor):
    """The executor for one machine. `create_executor` describes `jobs` and `device`."""

    def __init__(self, jobs: int | None, device: str) -> None:
        super().__init__()
        self.local_device, self._jobs = choose_device(device), jobs
        can_start_processes = not multiprocessing.current_process().daemon
        if self.device_kind == "cuda":
            uses_all = self.local_device == "cuda" and can_start_processes
            self._devices = list_cuda_devices()[:jobs] if uses_all else [self.local_device]
            self._concurrency = min(
                jobs or RUNS_PER_GPU * len(self._devices), MAX_STREAMS * len(self._devices)
            )
        else:
            core_count = loky.cpu_count() if self.device_kind == "cpu" and can_start_processes else 1
            self._concurrency = min(jobs or core_count, core_count)

    @property
    def device_kind(self) -> str:
        return self.local_device.partition(":")[0]

    @property
    def concurrency(self) -> int:
        return self._concurrency

    def _iterate_outcomes(self, runs: Sequence[Executable], report_progress: ProgressCallback) -> Outcomes:
        with limit_threads(1):
            if self._jobs is None and self.device_kind == "cpu":
                self._limit_concurrency_by_memory(runs)
                runs = yield from self._execute_short_study(runs, report_progress)
            if min(self.concurrency, len(runs)) > 1:
                dispatcher = Dispatcher(self._list_worker_factories(len(runs)), runs, report_progress)
                runs = yield from dispatcher.iterate_outcomes()
            for run in runs:
                report_progress(run, 0)
                yield run, run.execute(self.local_device, partial(report_progress, run))

    def _list_worker_factories(self, run_count: int) -> list[WorkerFactory]:
        slot_count = min(self.concurrency, run_count)
        if self.device_kind != "cuda":
            return [partial(ProcessWorker, self.local_device, 1)] * slot_count
        devices = self._devices[:slot_count]
        # One process could not launch the work of several GPUs fast enough.
        worker_type = ThreadWorker if len(devices) == 1 else ProcessWorker
        return [
            partial(worker_type, device, len(range(index, slot_count, len(devices))))
            for index, device in enumerate(devices)
        ]

    def _limit_concurrency_by_memory(self, runs: Sequence[Executable]) -> None:
        pairs = {(run.estimator, run.dataset) for run in runs if hasattr(run.estimator, "estimate_memory")}
        run_bytes = max((estimator.estimate_memory(dataset) for estimator, dataset in pairs), default=0)
        limit = max(1, get_available_memory() // (WORKER_BYTES + run_bytes))
        if limit < min(self.concurrency, len(runs)):
            logger.info("The available memory is enough for %d runs at once. --jobs overrides this.", limit)
            self._concurrency = limit

    def _execute_short_study(
        self, runs: Sequence[Executable], report_progress: ProgressCallback
    ) -> Generator[tuple[Any, Outcome], None, Sequence[Executable]]:
        """Execute runs here until workers would save more time than their start costs. Return the rest."""
        start_time = time.monotonic()

        def check_progress(run_index: int, fraction: float) -> None:
            report_progress(runs[run_index], fraction)
            elapsed_s, completed_count = time.monotonic() - start_time, run_index + fraction
            if elapsed_s > WORKER_START_S / 2 and completed_count > 0 and fraction < 1:
                run_s, remaining_count = elapsed_s / completed_count, len(runs) - run_index
                serial_s = run_s * (remaining_count - fraction)
                parallel_s = run_s * math.ceil(remaining_count / self.concurrency)
                if parallel_s + WORKER_START_S < serial_s:
                    raise RunCancelled

        for index, run in enumerate(runs):
            try:
                check_progress(index, 0)
                outcome = run.execute(self.local_device, partial(check_progress, index))
            except RunCancelled:
                return runs[index:]
            yield run, outcome
        return []

"""Execute runs on a Dask cluster."""

import logging
import os
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from stsenet.devices import choose_device
from stsenet.study.executors.executor import Executable, Executor, Outcome, Outcomes, ProgressCallback
from stsenet.study.executors.threads import limit_threads
from stsenet.study.executors.transfer import (
    describe_error,
    deserialize_run,
    emit_record,
    forward_log,
    serialize_run,
)
from stsenet.training.estimator import ignore_progress

CONNECT_TIMEOUT_S = 10
MIN_SUBMITTED_RUNS = 256
"""Each submitted run occupies the scheduler's memory, and an adaptive cluster scales by their count."""

logger = logging.getLogger(__name__)


class DaskExecutor(Executor):
    """Submits runs to the scheduler at `address`, which gives the runs of a lost worker to another."""

    local_device = "cpu"

    def __init__(self, address: str, device: str) -> None:
        super().__init__()
        if device.partition(":")[0] not in ("auto", "cpu", "cuda", "mps"):
            raise ValueError(f"There is no device {device!r}. The choices are: auto, cpu, cuda, mps.")
        try:
            from distributed import Client
        except ImportError as error:
            raise ValueError("A scheduler needs Dask: pip install 'stsenet[dask]'.") from error
        try:
            client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, RuntimeError, ValueError) as error:
            raise ValueError(
                f"No Dask scheduler answers at {address}. Check its address. ({error})"
            ) from error
        self._client, self._requested_device = client, device
        self._exit_stack.callback(client.close)

    @property
    def device_kind(self) -> str:
        return self._device.partition(":")[0]

    @property
    def concurrency(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    @cached_property
    def _device(self) -> str:
        """One worker resolves ``auto`` for all, as the kind of device is part of a run's key."""
        if self._requested_device != "auto":
            return self._requested_device
        if not self._client.nthreads():
            logger.info("Waiting for a Dask worker.")
        return self._client.submit(choose_device, "auto", pure=False).result()

    def _iterate_outcomes(self, runs: Sequence[Executable], report_progress: ProgressCallback) -> Outcomes:
        from distributed import as_completed

        if self.device_kind == "cpu" and max(self._client.nthreads().values(), default=1) > 1:
            logger.warning(
                "A Dask worker trains one model at a time on a CPU. Start a process for each core."
            )
        waiting, completed = deque(runs), as_completed(loop=self._client.loop)
        submitted: dict[Any, Executable] = {}
        while waiting or submitted:
            limit = max(MIN_SUBMITTED_RUNS, 2 * self.concurrency)
            while waiting and len(submitted) < limit:
                run = waiting.popleft()
                try:
                    future = self._client.submit(_execute_run, serialize_run(run), self._device, pure=False)
                except Exception as error:
                    yield run, f"It cannot be sent to a worker ({describe_error(error)})."
                else:
                    submitted[future] = run
                    completed.add(future)
            if submitted:
                future = next(completed)
                yield submitted.pop(future), _receive_outcome(future)


def _receive_outcome(future: Any) -> Outcome:
    try:
        outcome, records = future.result()
    except Exception as error:
        return f"Its worker died or could not take it ({describe_error(error)})."
    for record in records:
        emit_record(record)
    return outcome


def _execute_run(payload: bytes, device: str) -> tuple[Outcome, list[logging.LogRecord]]:
    # Dask sets MKL_NUM_THREADS=1 in a worker's environment, which torch would prefer to OMP_NUM_THREADS.
    thread_count = int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0] or 1)
    records: list[logging.LogRecord] = []
    with forward_log(records.append), limit_threads(thread_count):
        outcome = deserialize_run(payload).execute(choose_device(device), ignore_progress)
    return outcome, records

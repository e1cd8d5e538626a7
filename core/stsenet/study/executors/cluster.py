"""Execute runs on a Dask cluster."""

import logging
import os
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from stsenet.devices import choose_device
from stsenet.study.executors import transfer

CONNECT_TIMEOUT_S = 10
MIN_SUBMITTED_RUNS = 256
"""Each submitted run occupies the scheduler's memory, and an adaptive cluster scales by their count."""

logger = logging.getLogger(__name__)
_run_lock = threading.Lock()  # a worker's threads share the global random generators


class DaskExecutor(ExitStack):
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
        self.callback(client.close)

    @property
    def device_kind(self) -> str:
        return self._device.partition(":")[0]

    @property
    def concurrency(self) -> int:
        return max(1, len(self._client.nthreads()))

    @cached_property
    def _device(self) -> str:
        """One worker resolves ``auto`` for all, as the kind of device is part of a run's key."""
        if self._requested_device != "auto":
            return self._requested_device
        if not self._client.nthreads():
            logger.info("Waiting for a Dask worker.")
        return self._client.submit(choose_device, "auto", pure=False).result()

    def execute(self, runs: Sequence[Any], report_progress: transfer.ProgressCallback) -> transfer.Outcomes:
        """Yield each run with its outcome, in the order in which they finish."""
        from distributed import as_completed

        if max(self._client.nthreads().values(), default=1) > 1:
            logger.warning("A Dask worker trains one model at a time. Start a process for each core or GPU.")
        completed, submitted = as_completed(loop=self._client.loop), {}
        for run in runs:
            try:
                payload = transfer.serialize_run(run)
            except Exception as error:
                yield run, f"It cannot be sent to a worker ({error!r})."
                continue
            completed.add(future := self._client.submit(_execute_run, payload, self._device, pure=False))
            submitted[future] = run
            while len(submitted) >= MIN_SUBMITTED_RUNS and len(submitted) >= 2 * self.concurrency:
                yield submitted.pop(future := next(completed)), _receive_outcome(future)
        for future in completed:
            yield submitted.pop(future), _receive_outcome(future)


def _receive_outcome(future: Any) -> Any:
    try:
        outcome, records = future.result()
    except Exception as error:
        return f"Its worker died or could not take it ({error!r})."
    for record in records:
        transfer.emit_record(record)
    return outcome


def _execute_run(payload: bytes, device: str) -> tuple[Any, list[logging.LogRecord]]:
    # Dask sets MKL_NUM_THREADS=1 in a worker's environment, which torch would prefer to OMP_NUM_THREADS.
    thread_count = int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0] or 1)
    records: list[logging.LogRecord] = []
    with _run_lock, transfer.forward_log(records.append), transfer.limit_threads(thread_count):
        outcome = transfer.deserialize_run(payload).execute(choose_device(device), lambda fraction: None)
    return outcome, [record for record in records if record.thread == threading.get_ident()]

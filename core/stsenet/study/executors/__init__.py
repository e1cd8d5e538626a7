"""Execute a study's runs: in this process, in worker processes, or on a Dask cluster."""

from stsenet.study.executors.cluster import DaskExecutor
from stsenet.study.executors.local import LocalExecutor

__all__ = ["Executor", "create_executor"]

Executor = LocalExecutor | DaskExecutor
"""`execute` yields each run with its result or its error's text, as the runs finish. `concurrency` is the
most runs at once, `device_kind` is where they compute, and `local_device` is where this process may."""


def create_executor(jobs: int | None, scheduler: str | None, device: str) -> Executor:
    """Return the executor for these options. Use it as a context manager, which stops all that it started.

    `jobs` is the most runs at once on this machine: None is one for each core or GPU, within the available
    memory, and 1 executes them in this process. With the address of a Dask `scheduler`, `jobs` has no effect.
    `device` is as in `stsenet.devices.choose_device`, and ``cuda`` uses every visible GPU.
    """
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs is {jobs}, and must be 1 or more.")
    return DaskExecutor(scheduler, device) if scheduler else LocalExecutor(jobs, device)

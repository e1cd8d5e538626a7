"""Execute a study's runs: in this process, in several, or on a Dask cluster."""

from stsenet.study.executors.executor import Executor
from stsenet.study.executors.local import LocalExecutor

__all__ = ["Executor", "create_executor"]


def create_executor(jobs: int | None, scheduler: str | None, device: str) -> Executor:
    """Return the executor for these options. Use it as a context manager.

    Parameters
    ----------
    jobs : int or None
        The most runs at once on this machine. None is one for each core or several for each GPU, within the
        available memory.
    scheduler : str or None
        The address of a Dask scheduler. Its workers then execute the runs, and `jobs` has no effect.
    device : str
        As in `stsenet.devices.choose_device`. ``cuda`` uses every visible GPU.
    """
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs is {jobs}, and must be 1 or more.")
    if not scheduler:
        return LocalExecutor(jobs, device)
    from stsenet.study.executors.cluster import DaskExecutor

    return DaskExecutor(scheduler, device)

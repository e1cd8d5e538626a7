"""Move a run to another process, and its log messages back."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler
from types import SimpleNamespace

import cloudpickle
import torch

from stsenet.plugin import KINDS
from stsenet.registry.discovery import LOCAL, get_registry
from stsenet.study.executors.executor import Executable


def serialize_run(run: Executable) -> bytes:
    """Pickle `run` with what it may need of this process. Classes of a notebook or script go by value."""
    components = []
    for kind in KINDS:
        for name, component in get_registry().get_components(kind).items():
            if name.startswith(f"{LOCAL}:"):
                with suppress(Exception):  # it need not concern this run
                    components.append(cloudpickle.dumps(component))
    return cloudpickle.dumps((run, components, torch.get_default_dtype()))


def deserialize_run(payload: bytes) -> Executable:
    """Undo `serialize_run`, and register the components that its process had registered."""
    run, components, dtype = cloudpickle.loads(payload)
    torch.set_default_dtype(dtype)
    for component in components:
        with suppress(Exception):
            get_registry().register_component(cloudpickle.loads(component))
    return run


@contextmanager
def forward_log(send_record: Callable[[logging.LogRecord], None]) -> Iterator[None]:
    """Pass this thread's log records to `send_record`, in picklable form. The package's start at INFO."""
    handler, thread_id = QueueHandler(SimpleNamespace(put_nowait=send_record)), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread_id)
    logging.getLogger("stsenet").setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def emit_record(record: logging.LogRecord) -> None:
    """Log a forwarded record as if it had arisen in this process."""
    logger = logging.getLogger(record.name)
    if logger.isEnabledFor(record.levelno):
        logger.handle(record)


def describe_error(error: BaseException) -> str:
    """Return the type of `error` and the first line of its message."""
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"

"""Move a run to another process, and give it the same conditions there."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from logging.handlers import QueueHandler
from types import SimpleNamespace
from typing import Any

import cloudpickle
import torch
from threadpoolctl import ThreadpoolController

from stsenet.plugin import KINDS
from stsenet.registry.discovery import LOCAL, get_registry

ProgressCallback = Callable[[Any, float], None]
"""Receives a run and its completed fraction."""
Outcomes = Generator[tuple[Any, Any], None, None]
"""Each run with its result, or with the text of its error."""


def serialize_run(run: Any) -> bytes:
    """Pickle `run` with what it may need of this process. Classes of a notebook or script go by value."""
    components = []
    for kind in KINDS:
        for name, component in get_registry().get_components(kind).items():
            if name.startswith(f"{LOCAL}:"):
                with suppress(Exception):  # it need not concern this run
                    components.append(cloudpickle.dumps(component))
    return cloudpickle.dumps((run, components, torch.get_default_dtype()))


def deserialize_run(payload: bytes) -> Any:
    """Undo `serialize_run`, and register the components that its process had registered."""
    run, components, dtype = cloudpickle.loads(payload)
    torch.set_default_dtype(dtype)
    for component in components:
        with suppress(Exception):
            get_registry().register_component(cloudpickle.loads(component))
    return run


@contextmanager
def forward_log(send_record: Callable[[logging.LogRecord], None]) -> Iterator[None]:
    """Pass log records to `send_record`, in picklable form. The package's start at INFO."""
    handler = QueueHandler(SimpleNamespace(put_nowait=send_record))
    logging.getLogger("stsenet").setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def emit_record(record: logging.LogRecord) -> None:
    """Log a forwarded record as if it had arisen in this process."""
    if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
        logger.handle(record)


@contextmanager
def limit_threads(thread_count: int) -> Iterator[None]:
    """Compute with `thread_count` threads in torch, BLAS and OpenMP. The count affects rounding."""
    outer_count = torch.get_num_threads()
    try:
        with _get_controller().limit(limits=thread_count):
            torch.set_num_threads(thread_count)
            yield
    finally:
        torch.set_num_threads(outer_count)


@cache
def _get_controller() -> ThreadpoolController:
    """Search the loaded libraries only once, as the search can deadlock with an import in another thread."""
    import sklearn  # noqa: F401  # loads its OpenMP and SciPy's BLAS

    return ThreadpoolController()

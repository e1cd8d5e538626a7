"""Show the package's log and a progress bar on the error stream."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from stsenet.errors import escape_control_codes


class _StandardErrorHandler(logging.StreamHandler):
    def format(self, record: logging.LogRecord) -> str:
        self.stream = sys.stderr  # a live progress bar redirects the stream
        return escape_control_codes(record.getMessage())


@contextmanager
def show_log(enabled: bool) -> Iterator[None]:
    """Print the messages of the logger ``stsenet`` from the level INFO up, if `enabled`."""
    logger = logging.getLogger("stsenet")
    handler, level = _StandardErrorHandler() if enabled else logging.NullHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if enabled else level)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def show_progress(description: str, total: float, enabled: bool) -> Iterator[Callable[..., None]]:
    """Yield a function that takes `advance` or `completed`, and `description`. Only a terminal shows it."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    progress = Progress(
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=3600,
    )
    task = progress.add_task(description, total=total)
    with progress if enabled and (console.is_terminal or console.is_jupyter) else nullcontext():
        yield partial(progress.update, task)


def format_duration(seconds: float) -> str:
    """Return a duration in seconds, minutes or hours."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

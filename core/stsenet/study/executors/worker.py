"""A child process that executes runs on one device, and ends when its parent does."""

import os
import signal
import threading
import time
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any

from loky.backend import get_context

from stsenet.study.executors import transfer

PROGRESS_INTERVAL_S = 0.2
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Worker:
    """loky starts the process without importing the main module, so a script needs no ``__main__`` guard.

    Its first message is ``ready``. It answers a run with ``progress`` and ``log`` messages, and then with
    ``outcome``, or with ``refusal`` if it cannot unpickle the run.
    """

    def __init__(self, device: str) -> None:
        context = get_context("loky")
        self.run: Any = None
        self.connection, child_connection = context.Pipe()
        self._process = context.Process(
            target=_serve_runs, args=(child_connection, device), env=dict.fromkeys(THREAD_VARIABLES, "1")
        )
        with child_connection, ExitStack() as stack:
            # The child inherits SIG_IGN, so that Ctrl-C prints no traceback while it imports its libraries.
            if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT):
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
            self._process.start()

    def submit_run(self, run: Any) -> None:
        """Start `run`. Raise if it cannot be pickled."""
        payload, self.run = transfer.serialize_run(run), run
        with suppress(OSError):  # the process has died, and the message ``exit`` follows
            self.connection.send_bytes(payload)

    def receive_message(self) -> tuple[str, Any]:
        """Return the kind and the value of the next message, or ``exit`` and the text of an error."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self._process.join()
            status = self._process.exitcode
            return "exit", f"Its process died with the status {status}. If memory ran out, lower --jobs."

    def stop(self) -> None:
        """End the process, and wait until it has ended."""
        self.connection.close()
        self._process.terminate()
        self._process.join()


def _serve_runs(connection: Any, device: str) -> None:
    """The main function of the child process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # a program that a component starts must not keep the connection open
        os.set_inheritable(connection.fileno(), False)
    payloads: SimpleQueue[bytes] = SimpleQueue()
    send_lock, next_report_time = threading.Lock(), 0.0

    def receive_payloads() -> None:
        with suppress(EOFError, OSError):
            while True:
                payloads.put(connection.recv_bytes())
        os._exit(0)  # the parent has ended

    def send_message(kind: str, value: Any) -> None:
        with send_lock, suppress(OSError):
            connection.send((kind, value))

    def report_progress(fraction: float) -> None:
        nonlocal next_report_time
        if time.monotonic() >= next_report_time:
            next_report_time = time.monotonic() + PROGRESS_INTERVAL_S
            send_message("progress", fraction)

    threading.Thread(target=receive_payloads, daemon=True).start()
    with transfer.forward_log(lambda record: send_message("log", record)), transfer.limit_threads(1):
        send_message("ready", None)
        while True:
            try:
                run = transfer.deserialize_run(payloads.get())
            except Exception as error:
                send_message("refusal", repr(error))
            else:
                send_message("outcome", run.execute(device, report_progress))

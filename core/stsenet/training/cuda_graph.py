"""Capture CUDA graphs while other threads replay theirs."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch

from stsenet.training.scope import FitScope
from stsenet.training.streams import wait_for_stream


class CudaGraphRecorder:
    """Captures the graphs of one fit on the current stream. Call its methods inside `scope`.

    The graphs share their memory, so they must not run at the same time, or leave results in new tensors.
    """

    def __init__(self, scope: FitScope) -> None:
        self._scope = scope
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self._pool = torch.cuda.graph_pool_handle()

    @contextmanager
    def forbid_synchronization(self) -> Iterator[None]:
        """Make an operation that waits for the GPU raise, before it could abort a capture."""
        outer_mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(action="ignore"):  # torch calls the mode a prototype
            torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(outer_mode)

    def capture_graph(self, function: Callable[[], None]) -> Callable[[], None]:
        """Record the kernels that `function` launches, and return a function that replays them."""
        device, graph = self._scope.device, torch.cuda.CUDAGraph()
        free_bytes, total_bytes = torch.cuda.mem_get_info(device)
        if free_bytes < total_bytes / 2:  # during a capture, torch cannot reclaim the pools of earlier fits
            torch.cuda.empty_cache()
        self._graphs.append(graph)  # `release_graphs` must also reset a graph whose capture fails
        # `torch.cuda.graph` would first wait for the work of all other fits on the device.
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            with self.forbid_synchronization():
                function()
        finally:
            try:
                graph.capture_end()
            except RuntimeError:
                self._recover_from_aborted_capture()
                raise
        return graph.replay

    def release_graphs(self) -> None:
        """Destroy all graphs now, while this fit still owns its stream.

        Destroying a graph frees the cuBLAS workspace of its stream. In a later garbage collection, that would
        be the workspace of another fit's graphs.
        """
        wait_for_stream(self._scope.device)
        while self._graphs:
            self._graphs.pop().reset()

    def _recover_from_aborted_capture(self) -> None:
        """When CUDA aborts a capture, torch leaves its generator and its allocator in capture mode."""
        self._scope.renew_cuda_generator()
        with suppress(AttributeError, RuntimeError):
            torch._C._cuda_endAllocateToPool(self._scope.device.index, self._pool)

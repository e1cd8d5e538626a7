"""Warm up and capture a CUDA graph on the current device, as torch's manual does."""

import os
import warnings
from collections.abc import Callable
from functools import cache

import torch


def is_capture_enabled(device: torch.device) -> bool:
    """Return whether steps on `device` are captured. ``STSENET_CUDA_GRAPHS=0`` turns that off."""
    return device.type == "cuda" and os.environ.get("STSENET_CUDA_GRAPHS") != "0"


def warm_up_function(function: Callable[[], None]) -> None:
    """Call `function` on the capture's stream. If it waits for the GPU, which aborts a capture, it raises."""
    stream, outer_mode = _get_side_stream(torch.cuda.current_device()), torch.cuda.get_sync_debug_mode()
    stream.wait_stream(torch.cuda.current_stream())
    try:
        with warnings.catch_warnings(action="ignore"):  # torch calls the mode a prototype
            torch.cuda.set_sync_debug_mode("error")
        with torch.cuda.stream(stream):
            function()
    finally:
        torch.cuda.set_sync_debug_mode(outer_mode)
        torch.cuda.current_stream().wait_stream(stream)


def capture_graph(function: Callable[[], None]) -> Callable[[], None]:
    """Record the kernels that `function` launches, and return a function that replays them."""
    device_index, graph = torch.cuda.current_device(), torch.cuda.CUDAGraph()
    stream = _get_side_stream(device_index)
    try:
        # After an aborted capture, `torch.cuda.graph` neither restores the current stream ...
        with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
            function()
    except Exception:
        generator = torch.cuda.default_generators[device_index]  # ... nor ends the generator's capture mode.
        generator.graphsafe_set_state(generator.clone_state())
        raise
    return graph.replay


@cache
def _get_side_stream(device_index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device_index)

"""The forms of a whole training step that gpu.py times: the plain baseline's, and stsenet's trainer."""

import statistics
import time
from contextlib import ExitStack

import numpy as np
import torch
import torch.nn.functional as F

from reference import plain

ROUND_COUNT = 3


def time_baseline(shape, device, timing_turn, *, graph=False, compiled=False, nhwc=False, bf16=False):
    """Return the seconds of a step. It gets cuDNN's autotuner, and a batch that is already loaded."""
    batch_size, channel_count, sfreq, n_times = shape
    torch.backends.cudnn.benchmark, is_cuda = True, device == "cuda"
    module = torch.get_device_module(device)

    def create_step():
        model = plain.Plain(plain.random_weights(sfreq, channel_count)).to(device)
        model.to(memory_format=torch.channels_last if nhwc else torch.contiguous_format)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True, capturable=graph and is_cuda)
        forward = torch.compile(model, dynamic=False, disable=not (compiled and is_cuda))
        inputs = torch.randn(batch_size, 1, channel_count, n_times, device=device)
        targets, stream = torch.randint(2, (batch_size,), device=device), module.Stream()

        def step():
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=bf16, cache_enabled=False):
                loss = F.cross_entropy(forward(inputs).float(), targets)
            loss.backward()
            optimizer.step()

        module.synchronize()
        with module.stream(stream):
            for _ in range(3):
                step()
        if not (graph and is_cuda):
            return step, stream, step
        with torch.cuda.graph(cuda_graph := torch.cuda.CUDAGraph(), stream=stream):
            step()
        return cuda_graph.replay, stream, step  # `step` keeps the graph's tensors alive

    (run_step, stream, _eager_step), durations, step_count = create_step(), [], 8 if is_cuda else 1
    module.synchronize()
    with timing_turn, module.stream(stream):
        for _ in range(1 + ROUND_COUNT):
            start = time.perf_counter()
            for _ in range(step_count):
                run_step()
            module.synchronize()
            durations.append((time.perf_counter() - start) / step_count)
    return statistics.median(durations[1:])


def time_trainer(shape, device, timing_turn):
    """Return the seconds of a step, from epochs of real fits, with shuffling and loading."""
    import pandas as pd

    from stsenet.data.windows.dataset import WindowDataset
    from stsenet.objectives import restore_objective
    from stsenet.registry.variants import resolve_variant
    from stsenet.training.estimator import FitContext, TrainingSet
    from stsenet.training.settings import TrainingSettings
    from stsenet.training.variant_estimator import create_estimator

    batch_size, channel_count, sfreq, n_times = shape
    step_count, warm_up_epochs = 18 if device == "cuda" else 1, 2
    indices = np.arange(step_count * batch_size)
    windows = np.random.default_rng(0).standard_normal((len(indices), channel_count, n_times), np.float32)
    dataset = WindowDataset(windows, pd.DataFrame(index=indices), sfreq, restore_objective(("a", "b")))
    training_set = TrainingSet(dataset, indices, indices % 2, indices)
    settings = TrainingSettings(epochs=warm_up_epochs + ROUND_COUNT + 1, batch_size=batch_size, lr=1e-4)
    estimator, timestamps = create_estimator(resolve_variant("paper"), settings), []

    def report_progress(fraction):
        if warm_up_epochs - 1 <= round(fraction * settings.epochs) < settings.epochs:
            if not timestamps:
                exit_stack.enter_context(timing_turn)
            timestamps.append(time.perf_counter())

    with ExitStack() as exit_stack:
        estimator.fit(training_set, FitContext(0, device, report_progress))
    return statistics.median(np.diff(timestamps)[1:]) / step_count

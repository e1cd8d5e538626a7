"""Time `recommended` through `Classifier`, in CPU seconds on one thread.

    python tests/benchmarks/recommended.py

The windows are simulated noise of 4 s at 128 Hz. A time is the least of three.
"""

import time
from functools import partial

import numpy as np
import torch

import stsenet


def measure_seconds(function):
    durations = []
    for _ in range(3):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def create_windows(window_count, channel_count):
    rng = np.random.default_rng(0)
    mixing = np.eye(channel_count) + rng.normal(0, channel_count**-0.5, (channel_count, channel_count))
    windows = mixing.astype("f") @ rng.standard_normal((window_count, channel_count, 512), "f")
    return 20 * windows, np.arange(window_count) % 2, np.arange(window_count) // 20


def run_fold(variant, windows, labels, groups):
    split = len(windows) * 3 // 4
    classifier = stsenet.Classifier(variant, sfreq=128).fit(windows[:split], labels[:split], groups[:split])
    classifier.predict_proba(windows[split:])


if __name__ == "__main__":
    torch.set_num_threads(1)
    data = create_windows(360, 19)
    ours, other = (measure_seconds(partial(run_fold, name, *data)) for name in ("recommended", "riemann"))
    print(
        f"a fold of 360 windows, 19 channels: {ours:.2f} s; riemann {other:.2f} s; {other / ours:.1f} times"
    )
    fit = stsenet.Classifier("recommended", sfreq=128).fit
    few, many = (measure_seconds(partial(fit, *create_windows(count, 19))) for count in (400, 4000))
    print(f"fitting 400 and 4,000 windows: {few:.2f} and {many:.2f} s; {many / few:.1f} times")
    for channel_count in (128, 256):
        data = create_windows(60, channel_count)
        seconds = measure_seconds(partial(fit(*data).predict_proba, data[0]))
        print(f"a prediction at {channel_count} channels: {seconds / 60 * 1000:.1f} ms")

"""Write a dataset's windows to one file, from which every run reads them as it needs them."""

import hashlib
import os
import uuid
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.plan import DatasetPlan
from stsenet.data.windows.windowing import Windowing


def write_dataset(
    plan: DatasetPlan,
    windowing: Windowing,
    cache_directory: Path | None,
    report_windows: Callable[[int], None] = lambda count: None,
) -> WindowDataset:
    """Read, preprocess and store the windows of a plan. The digest covers exactly the samples stored.

    `windowing` is the plan's, with any preprocessing steps added. Without `cache_directory` the samples are
    validated and hashed, and not kept. `report_windows` receives the number of windows in each block.
    """
    shape = (len(plan.metadata), len(windowing.output_channels), windowing.n_times)
    path = cache_directory.absolute() / f"{uuid.uuid4().hex}.npy" if cache_directory else Path(os.devnull)
    digest, window_count = hashlib.sha256(repr(shape).encode()), 0
    with path.open("wb") as file:
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for recording, sources in groupby(plan.sources, key=itemgetter(0)):
            for _, block in windowing.read(recording, [span for _, span in sources]):
                windows = block[plan.is_usable[window_count : window_count + len(block)]]
                digest.update(windows)
                file.write(windows.data)
                window_count += len(block)
                report_windows(len(windows))
    assert window_count == len(plan.is_usable), "the windows must be those that the headers promised"
    return WindowDataset(
        path, plan.metadata, windowing.sfreq, plan.objective, windowing, plan.attributes, digest.hexdigest()
    )

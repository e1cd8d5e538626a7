"""Score `align: subject` on a window set of two classes, as the test subjects' classes become unbalanced.

    python tests/benchmarks/alignment.py WINDOWS.npz

Every other subject is tested, and then the rest. A test subject keeps only a share of its second class.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import stsenet

arrays = dict(np.load(sys.argv[1]))
subjects, labels = pd.factorize(arrays["groups"])[0], arrays["y"]
ranks = pd.Series(labels).groupby([subjects, labels]).rank(method="first", pct=True).to_numpy()
variants = ["recommended", {"name": "aligned", "extends": "recommended", "align": "subject"}]
for share in (1, 1 / 3, 1 / 7):
    scores = []
    for half in (0, 1):
        is_test = subjects % 2 == half
        is_kept = ~is_test | (labels == labels.min()) | (ranks <= share)
        subset = {key: arrays[key][is_kept] for key in ("X", "y", "groups")}
        with TemporaryDirectory() as directory:
            path = Path(directory) / "windows.npz"
            np.savez(path, **arrays | subset, split=np.where(is_test, "test", "train")[is_kept])
            summary = stsenet.ablate(
                {"data": {"path": str(path)}, "variants": variants}, jobs=1, progress=False
            )
        scores.append(summary.balanced_accuracy[:2])
    print(f"share {share:.2f}: recommended and aligned", np.mean(scores, axis=0).round(3), flush=True)

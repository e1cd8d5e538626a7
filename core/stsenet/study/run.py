"""A run: one estimator on one fold with one seed."""

import hashlib
import json
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.windows.dataset import WindowDataset
from stsenet.metrics.records import RunResult, format_run_name
from stsenet.model.assembly import ComponentError
from stsenet.splits.splitter import Fold
from stsenet.tasks.task import Task
from stsenet.training.estimator import Estimator, FitContext, ignore_progress
from stsenet.training.permutation import predict_with_removals

FORMAT = 2
"""Of a stored run. It is part of the key, so raise it whenever the same run would give other numbers."""


@dataclass(frozen=True, eq=False)
class Run:
    """It pickles without samples, so that any process which can read the dataset's file can execute it."""

    task: Task[Any]
    estimator: Estimator
    dataset: WindowDataset
    dataset_name: str
    fold: Fold
    fold_number: int
    seed: int
    device_kind: str
    removals: tuple[str, ...] = ()

    def __str__(self) -> str:
        return format_run_name(self.estimator.name, self.dataset_name, self.fold_number, self.seed)

    @property
    def fold_seed(self) -> int:
        """Variants share it. It differs between folds, or one initialisation would bias all of them alike."""
        identity = ({"patient": self.dataset_name} if self.dataset_name else {}) | {"fold": self.fold_number}
        entropy = [self.seed, zlib.crc32(json.dumps(identity).encode())]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    @cached_property
    def key(self) -> str:
        """A hash of what decides the predictions. The names of variants, files and subjects do not."""
        dataset, fold = self.dataset, self.fold
        assert dataset.windowing is not None
        inputs = [
            [FORMAT, self.estimator.fingerprint, self.fold_seed, self.device_kind],
            [dataset.digest, dataset.sfreq, dataset.windowing.output_channels],
            [fold.train, fold.test, self.task.get_fingerprint(dataset, fold)],
        ]
        return hashlib.sha256(json.dumps(inputs, default=_hash_array).encode()).hexdigest()[:32]

    def execute(
        self, device: str, report_progress: Callable[[float], None] = ignore_progress
    ) -> RunResult | str:
        """Fit, and predict the held-out windows. Return the result, or the text of any error."""
        dataset, fold, seed = self.dataset, self.fold, self.fold_seed
        if not Path(str(dataset.source)).exists():
            return f"{dataset.source} is missing. Workers must share the output directory."
        try:
            start_time = time.perf_counter()
            predictor = self.task.fit_fold(
                self.estimator, dataset, fold, FitContext(seed, device, report_progress)
            )
            timing = {"train_seconds": round(time.perf_counter() - start_time, 3)}
            result = self.task.predict_fold(predictor, dataset, fold)
            removals = predict_with_removals(predictor, dataset, fold, self.removals, seed)
            if not all(np.isfinite(outputs).all() for outputs in (result.outputs, *removals.values())):
                return "The model's output is not finite."
            details = json.loads(json.dumps({**result.details, **timing}))
            return replace(result, arrays={**result.arrays, **removals}, details=details)
        except (Exception, SystemExit) as error:
            is_explained = type(error) in (ValueError, ComponentError)
            return str(error) if is_explained else f"{type(error).__name__}: {error}"


def _hash_array(value: np.ndarray | np.generic) -> str:
    return hashlib.sha256(np.ascontiguousarray(value, np.float64).data).hexdigest()

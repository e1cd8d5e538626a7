"""A run: one estimator on one fold with one seed."""

import hashlib
import json
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from stsenet.data.windows.dataset import WindowDataset
from stsenet.errors import ComponentError
from stsenet.interfaces.splitter import Fold
from stsenet.metrics.records import RunResult, format_run_name
from stsenet.model.provenance import get_versions
from stsenet.training.estimator import Estimator, FitContext, ignore_progress
from stsenet.training.fit import assign_groups, fit_model
from stsenet.training.permutation import predict_with_removals
from stsenet.training.postprocessor import Postprocessor

FORMAT = 3
"""Of a stored run. It is part of the key, so raise it whenever the same run would give other numbers."""


@dataclass(frozen=True, eq=False)
class Run:
    """It pickles without samples, so that any process which can read the dataset's file can execute it."""

    estimator: Estimator
    postprocessor: Postprocessor
    dataset: WindowDataset
    dataset_name: str
    fold: Fold
    fold_number: int
    seed: int
    device_kind: str
    removals: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    study_name: str = ""
    """The name of the data set, in a study with several. It has no effect on the result."""

    def __str__(self) -> str:
        dataset_name = f"{self.study_name} {self.dataset_name}".strip()
        return format_run_name(self.estimator.name, dataset_name, self.fold_number, self.seed)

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
        rows = dataset.metadata.iloc[fold.train]
        groups = assign_groups(rows.subject, rows.stratum.to_numpy())
        inputs = [
            [FORMAT, self.estimator.fingerprint, self.fold_seed, self.device_kind],
            [dataset.digest, dataset.sfreq, dataset.windowing.output_channels],
            [fold.train, fold.test, len(dataset.objective.labels), rows.target.to_numpy(), groups],
            self.postprocessor.get_fingerprint(dataset),
            *self.estimator.describe_inputs(dataset.metadata),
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
            context = FitContext(seed, device, report_progress)
            fitted = fit_model(self.estimator, self.postprocessor, dataset, fold.train, context)
            timing = {"train_seconds": round(time.perf_counter() - start_time, 3)}
            result = self.postprocessor.predict(fitted, dataset, fold.test)
            removals = predict_with_removals(fitted.predictor, dataset, fold, self.removals, seed)
            if not all(np.isfinite(outputs).all() for outputs in (result.outputs, *removals.values())):
                return "The model's output is not finite."
            details = {**fitted.predictor.get_details(), **fitted.details, **result.details, **timing}
            details = json.loads(json.dumps(details | {"versions": get_versions(self.libraries)}))
            return replace(result, arrays={**result.arrays, **removals}, details=details)
        except (Exception, SystemExit) as error:
            is_explained = type(error) in (ValueError, ComponentError)
            return str(error) if is_explained else f"{type(error).__name__}: {error}"


def _hash_array(value: np.ndarray | np.generic) -> str:
    return hashlib.sha256(np.ascontiguousarray(value, np.float64).data).hexdigest()

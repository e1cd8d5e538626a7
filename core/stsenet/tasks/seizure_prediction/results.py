"""Store a fold's predictions as a `RunResult`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from stsenet.metrics.records import RunResult
from stsenet.seizures.scoring import FoldPredictions


def encode_result(predictions: FoldPredictions, details: Mapping[str, Any]) -> RunResult:
    """Return what a run stores. `details` are those of its predictor."""
    probabilities = predictions.test_probabilities
    return RunResult(
        predictions.test_indices,
        np.column_stack([1 - probabilities, probabilities]),
        {
            "control_indices": predictions.controls.indices.astype(np.int32),
            "control_periods": predictions.controls.periods,
            "control_probabilities": predictions.control_probabilities,
        },
        {**details, "held_out": list(predictions.seizure), "alarm": asdict(predictions.rule)},
    )

"""Convert between a fold's predictions and the `RunResult` that stores them."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.evaluation.records import DatasetRecord, RunResult
from stsenet.seizures.alarms import AlarmRule, AlarmStream
from stsenet.seizures.controls import Controls
from stsenet.seizures.labels import Labels
from stsenet.seizures.protocol import Protocol
from stsenet.seizures.scoring import FoldPredictions, FoldScorer

CLASS_NAMES = ("interictal", "preictal")


def create_labels(metadata: pd.DataFrame, attributes: Mapping[str, Any], protocol: Protocol) -> Labels:
    """Label a patient's windows, from the metadata and the attributes of the dataset."""
    seizures = [Seizure(*seizure) for seizure in attributes["seizures"]]
    return Labels(seizures, metadata["time"].to_numpy(), attributes["window_s"], protocol)


@lru_cache(maxsize=1)  # a patient's runs are consecutive
def _create_stored_labels(dataset: DatasetRecord, protocol: Protocol) -> Labels:
    return create_labels(dataset.metadata, dataset.attributes, protocol)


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


def create_fold_scorer(dataset: DatasetRecord, result: RunResult, protocol: Protocol) -> FoldScorer:
    """Return the scorer of a result of `encode_result`."""
    predictions = FoldPredictions(
        Seizure(*result.details["held_out"]),
        AlarmRule(**result.details["alarm"]),
        result.indices,
        result.outputs[:, 1],
        Controls(result.arrays["control_indices"], result.arrays["control_periods"]),
        result.arrays["control_probabilities"],
    )
    return FoldScorer(_create_stored_labels(dataset, protocol), predictions)


def tabulate_windows(dataset: DatasetRecord, result: RunResult, protocol: Protocol) -> pd.DataFrame:
    """Return the columns of ``predictions.csv`` from ``label`` on, a row for each test window."""
    scorer = create_fold_scorer(dataset, result, protocol)
    alarms = AlarmStream(scorer.rule).push(scorer.times, result.outputs[:, 1])
    codes = np.select([scorer.is_interictal, scorer.is_preictal], [0, 1], 2)
    return pd.DataFrame(
        {
            "label": np.array([*CLASS_NAMES, "other"], object)[codes],
            **{f"p_{name}": outputs for name, outputs in zip(CLASS_NAMES, result.outputs.T, strict=True)},
            "duration_s": _create_stored_labels(dataset, protocol).durations[result.indices].round(6),
            "time_to_seizure_s": (scorer.seizure.onset - scorer.times).round(6),
            "score": alarms.score.astype(np.float32),
            **{name: getattr(alarms, name).astype(np.int8) for name in ("alarm", "warning", "refractory")},
        }
    )

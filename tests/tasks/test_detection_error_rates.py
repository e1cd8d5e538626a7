"""How often a fitted detector is said to beat random alarms when it cannot."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.windowing import Windowing
from stsenet.metrics.detection.runs import create_traces
from stsenet.metrics.detection.scoring import compute_shift_p_value, list_stretches
from stsenet.objectives import Classes
from stsenet.seizures.detections import DetectionRule
from stsenet.tasks.seizure_detection.postprocessor import DetectionPostprocessor
from stsenet.tasks.seizure_detection.settings import DetectionSettings
from stsenet.training.references import FunctionPredictor

PATHS, SECONDS, SEIZURE_S = [f"{patient}{number}" for patient in "abc" for number in range(3)], 1200, 40
RULES = {"smoothing_s": 14, "threshold": [0.5, 0.7, 0.9], "min_duration_s": 0}
POSTPROCESSOR = DetectionPostprocessor(DetectionSettings(data={"path": ""}, detection=RULES))


def simulate_p_value(rng, strength, is_shifted):
    """Hold out each of three patients, whose windows have two slowly varying features."""
    table = pd.DataFrame(
        [(path[0], path, index) for index, path in enumerate(PATHS)], columns=["subject", "path", "recording"]
    )
    table = table.merge(pd.DataFrame({"onset": np.arange(0, SECONDS - 2, 2.0)}), how="cross")
    true_onsets, random_onsets = rng.integers(0, SECONDS - SEIZURE_S, (2, len(PATHS)))
    onsets = random_onsets if is_shifted else true_onsets
    table["target"] = (table.onset + 2 - onsets[table.recording]).between(0, SEIZURE_S - 1) * 1
    features = lfilter([0.3], [1, -0.95], rng.normal(size=(2, len(table)))).T
    features[(table.onset + 2 - true_onsets[table.recording]).between(0, SEIZURE_S - 1)] += strength
    attributes = {
        "seizures": {path: [[onset, onset + SEIZURE_S]] for path, onset in zip(PATHS, onsets, strict=True)},
        "durations": dict.fromkeys(PATHS, SECONDS),
        "subjects": {path: path[0] for path in PATHS},
    }
    dataset = WindowDataset(features, table, 1, Classes(("a", "b")), Windowing(("C3",), 1, 4, 2), attributes)

    def learn(indices, targets):
        background, seizure = (features[indices[targets == target]].mean(axis=0) for target in (0, 1))
        logits = features @ (seizure - background) / np.linalg.norm(seizure - background) - 1
        return FunctionPredictor(lambda _, rows: expit(np.outer(logits[rows], [-1, 1])))

    traces = []
    for is_test in (table.subject == patient for patient in "abc"):
        fitted, test = POSTPROCESSOR.fit(learn, dataset, np.flatnonzero(~is_test), 0), np.flatnonzero(is_test)
        rule, probabilities = (
            DetectionRule(**fitted.rule["detection"]),
            fitted.predictor.predict(dataset, test)[:, 1],
        )
        traces += create_traces(rule, table, list_stretches(table, attributes, test), probabilities)
    return compute_shift_p_value(
        [trace.stretch for trace in traces], [[trace.find_events()] for trace in traces]
    )


@pytest.mark.parametrize(("strength", "is_shifted"), [(0, False), (4, True)], ids=["nothing", "shifted"])
def test_at_most_5_percent_of_studies_beat_random_alarms(strength, is_shifted):
    rng = np.random.default_rng(0)
    assert np.mean([simulate_p_value(rng, strength, is_shifted) < 0.05 for _ in range(60)]) <= 0.05


def test_real_seizures_beat_random_alarms():
    assert simulate_p_value(np.random.default_rng(0), 4, False) < 0.001

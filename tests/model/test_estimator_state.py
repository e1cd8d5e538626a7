"""A scikit-learn model is saved without pickle, and works wherever a trained model does."""

import json
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import stsenet
from stsenet.interfaces.model import Model
from stsenet.testing import check_component

LABELS = np.resize(["a", "b", "c"], 45)
WINDOWS = np.random.default_rng(0).normal(0, 1e-5, (45, 3, 64))
WINDOWS[np.arange(45), np.arange(45) % 3] *= 1.5


class InnerScaler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.scaler_ = MinMaxScaler().fit(X)
        return self

    def transform(self, X):
        return self.scaler_.transform(X)


class LabelCounter(InnerScaler):
    def fit(self, X, y=None):
        self.counts_ = Counter(y.tolist())
        return super().fit(X)


def define_model(create_steps, fitted_types=()):
    class Features(Model):
        def build(self):
            features = FunctionTransformer(lambda x: x.var(2)), FunctionTransformer(lambda x: np.log1p(x))
            return make_pipeline(*features, *create_steps())

    Features.fitted_types = fitted_types
    return Features


def fit_classifier(create_steps, fitted_types=(), **options):
    stsenet.register(define_model(create_steps, fitted_types), "features")
    return stsenet.Classifier({"model": "features"}, sfreq=64, **options).fit(WINDOWS, LABELS)


ESTIMATORS = {
    "logistic": lambda: [StandardScaler(), PCA(2), LogisticRegression(class_weight={0: 2, 1: 1, 2: 1})],
    "lda": lambda: [LinearDiscriminantAnalysis()],
    "svc": lambda: [CalibratedClassifierCV(SVC(), cv=2, ensemble=False)],
    "forest": lambda: [RandomForestClassifier(5)],
    "inner": lambda: [InnerScaler(), LogisticRegression()],
}


@pytest.mark.parametrize("ica", [False, True])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_estimator_gives_the_same_probabilities(name, ica, tmp_path):
    classifier = fit_classifier(ESTIMATORS[name], (MinMaxScaler,) if name == "inner" else (), ica=ica)
    stsenet.save(classifier, tmp_path)
    model, expected = stsenet.load(tmp_path), classifier.predict_proba(WINDOWS)
    np.testing.assert_array_equal(model.predict_proba(WINDOWS), expected)
    np.testing.assert_allclose(model(torch.tensor(WINDOWS)).softmax(1), expected, atol=1e-6)
    assert (model.predict(WINDOWS) == LABELS).mean() > (0.4 if ica else 0.8)
    with pytest.raises(ValueError, match="unit"):
        model.predict(1e6 * WINDOWS)


@pytest.mark.parametrize(
    ("step_class", "fitted_types", "message"),
    [
        (InnerScaler, (), "MinMaxScaler, which is not in `fitted_types`"),
        (LabelCounter, (MinMaxScaler, Counter), "Counter, whose state is not its attributes"),
    ],
)
def test_a_state_that_cannot_be_stored_is_refused(step_class, fitted_types, message, tmp_path):
    def create_steps():
        return [step_class(), LogisticRegression()]

    with pytest.raises(ValueError, match=f"cannot be saved: .*{message}"):
        stsenet.save(fit_classifier(create_steps, fitted_types), tmp_path / "model")
    assert not (tmp_path / "model").exists()
    with pytest.raises(AssertionError, match=f"save_and_load: .*{message}"):
        check_component(define_model(create_steps, fitted_types))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        ({"object": ["this.Zen", {"tuple": []}, None]}, "has no part like"),
        ({"object": ["SVC", {"tuple": []}, None]}, "has no part like"),
        ({"parameter": "print"}, "has no part like"),
        ({"tuple": []}, "another kind of estimator"),
        ({"array": "absent"}, "damaged"),
    ],
)
def test_a_file_selects_only_among_the_parts_of_the_installed_plugin(estimator, message, tmp_path):
    stsenet.save(fit_classifier(ESTIMATORS["lda"]), tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"estimator": estimator}))
    with pytest.raises(ValueError, match=message):
        stsenet.load(tmp_path)
    assert "this" not in sys.modules


def test_riemann_is_trained_and_used_like_any_model(table, tmp_path, run_cli):
    study, model = {"data": {"path": str(table)}, "variants": ["riemann"]}, tmp_path / "model"
    trained = stsenet.train(study, model, progress=False)
    row = pd.read_csv(table).iloc[0]
    recording = table.parent / row.path
    predictions = stsenet.predict(model, recording)
    pd.testing.assert_frame_equal(predictions, stsenet.predict(trained, recording))
    assert (predictions[f"p_{row.label}"] > 0.5).all()
    assert stsenet.describe(model)["input"] == [3, 256]

    signal = np.random.default_rng(0).normal(0, 20, (3, 512))
    streamed = stsenet.StreamingPredictor(model, sfreq=64).push(signal)
    expected = trained.predict_proba(np.stack(np.split(signal, 2, axis=1)))
    np.testing.assert_allclose(pd.DataFrame(streamed)[["p_rest", "p_task"]], expected, atol=1e-5)

    run_cli("export", model, "--out", tmp_path / "model.onnx", expected_error="has no ONNX graph")
    run_cli("embed", model, recording, "--out", tmp_path / "features.npz", expected_error="has no front-end")
    with pytest.raises(ValueError, match="no stages or weights to fine-tune"):
        stsenet.train(study, initial_model=model, progress=False)

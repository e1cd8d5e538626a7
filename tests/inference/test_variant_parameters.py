import pickle
from copy import deepcopy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import stsenet
from helpers import VARIANTS, create_tiny_variant
from stsenet.registry.variants import resolve_variant

Y = np.arange(32) % 2
X = np.random.default_rng(0).normal(0, 10, (32, 2, 128)) + 20 * Y[:, None, None] * np.sin(np.arange(128))
POOLINGS = [{"use": "spectrum", "loading": 0.1}, {"use": "segments", "loading": 0.2, "count": 4}]
RIDGE = create_tiny_variant(spectral="broadband", pooling=POOLINGS, head="ridge")


@pytest.mark.parametrize("estimator_type", [stsenet.Classifier, stsenet.Regressor])
def test_a_parallel_search_in_a_pipeline_reaches_the_options(estimator_type):
    def sum_fitted_options(pipeline, X, y):  # local, as the workers cannot import this module
        parts = pipeline[0].network_.variant.list_components()
        return sum(
            part.options.get(key, 0) for part in parts for key in ("penalty", "count", "regularization")
        )

    pipeline = make_pipeline(estimator_type(sfreq=64, epochs=1))
    prefix = f"{estimator_type.__name__.lower()}__variant"
    grid = [
        {prefix: [RIDGE], f"{prefix}__head__penalty": np.array([1, 50]), f"{prefix}__pooling__count": [8]},
        {prefix: [RIDGE], f"{prefix}__head": ["linear"]},
        {prefix: ["riemann"], f"{prefix}__model__regularization": [0.5]},
    ]
    options = {"cv": 2, "n_jobs": 2, "error_score": "raise", "refit": lambda results: 1}  # the second point
    search = GridSearchCV(pipeline, grid, scoring=sum_fitted_options, **options).fit(X, Y)
    assert search.cv_results_["mean_test_score"].tolist() == [1 + 8, 50 + 8, 4, 0.5]
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert restored.get_params()[f"{prefix}__head__penalty"] == 50
    np.testing.assert_array_equal(restored.predict(X), search.predict(X))
    assert pipeline[0].variant is None


def test_an_option_changes_the_predictions_as_in_a_mapping():
    def predict(variant, **parameters):
        classifier = stsenet.Classifier(variant, sfreq=64, epochs=1).set_params(**parameters)
        return clone(classifier).fit(X, Y).predict_proba(X)

    actual = predict(RIDGE, variant__head__penalty=50)
    np.testing.assert_array_equal(actual, predict(RIDGE | {"head": {"use": "ridge", "penalty": 50}}))
    assert not np.allclose(actual, predict(RIDGE))


@pytest.mark.parametrize("key", ["variant__head", "variant__head__use"])
def test_components_are_set_before_options_and_the_argument_is_not_modified(key):
    variant = create_tiny_variant()
    parameters = {"variant__head__penalty": 7, key: "ridge", "variant": variant}
    original = deepcopy(variant)
    assert stsenet.Classifier("riemann").set_params(**parameters).get_params()["variant__head__penalty"] == 7
    assert variant == original


def test_an_option_of_a_list_is_listed_if_its_members_agree():
    classifier = stsenet.Classifier(RIDGE)
    assert classifier.get_params()["variant__pooling__count"] == 4
    assert [member["loading"] for member in classifier.get_params()["variant__pooling"]] == [0.1, 0.2]
    assert "variant__pooling__loading" not in classifier.get_params()
    assert (
        classifier.set_params(variant__pooling__loading=0.5).get_params()["variant__pooling__loading"] == 0.5
    )
    assert not any("__" in key for key in classifier.get_params(deep=False))


@pytest.mark.parametrize("variant", [*VARIANTS, "detector", "riemann", RIDGE | {"preprocess": ["bipolar"]}])
def test_setting_the_listed_parameters_changes_nothing(variant):
    classifier = stsenet.Classifier().set_params(**stsenet.Classifier(variant).get_params())
    assert resolve_variant(classifier.variant).to_dict() == resolve_variant(variant).to_dict()


@pytest.mark.parametrize(
    ("variant", "key", "value", "message"),
    [
        (RIDGE, "variant__haed", "linear", "Did you mean 'head'"),
        (RIDGE, "variant__extends", "paper", "no component under 'extends'"),
        (RIDGE, "variant__head", "rige", "Did you mean 'ridge'"),
        (RIDGE, "variant__head__penality", 1, "Did you mean 'penalty'"),
        (RIDGE, "variant__head__penalty", "high", "expected number"),
        (RIDGE, "variant__pooling__depth", 1, "none of the inherited poolings"),
        (RIDGE, "variant__model__bands", None, "no component under 'model'"),
        ("riemann", "variant__head__penalty", 1, "The choices are: model"),
    ],
)
def test_an_invalid_key_or_value_is_named(variant, key, value, message):
    with pytest.raises(ValueError, match=f"Cannot set {key} in the variant .*{message}"):
        stsenet.Classifier(variant).set_params(**{key: value})


def test_an_invalid_variant_is_reported_by_fit():
    classifier = stsenet.Classifier("recomended", sfreq=64)
    assert classifier.get_params() == classifier.get_params(deep=False)
    with pytest.raises(ValueError, match="Did you mean 'recommended'"):
        classifier.fit(X, Y)

import pickle

import mne
import numpy as np
import pytest
import torch
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import stsenet
from helpers import create_tiny_variant

Y = np.resize(["rest", "task"], 48)
X = np.random.default_rng(0).normal(0, 10, (48, 3, 128))
X[Y == "task"] += 20 * np.sin(np.arange(128))
FILTERED = create_tiny_variant(
    preprocess=[{"use": "bandpass", "low_hz": 4}, {"use": "select-channels", "exclude": ["Ch2"]}]
)


@pytest.fixture
def classifier():
    return stsenet.Classifier(create_tiny_variant(), sfreq=64, epochs=6)


def create_epochs(names=("C3", "Cz", "C4"), data=X, sfreq=64):
    events = np.column_stack([np.arange(48) * 200, np.zeros(48, int), 1 + (Y == "task")])
    info = mne.create_info(list(names), sfreq, "eeg")
    return mne.EpochsArray(data * 1e-6, info, events, event_id={"rest": 1, "task": 2}, verbose="error")


class TabularMixin:
    """scikit-learn's checks pass 2-D data, so each feature becomes the amplitude of a tone in a channel."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags

    def fit(self, X, y=None):
        return super().fit(self.create_windows(X), y)

    def create_windows(self, X):
        return (1.5 + np.tanh(check_array(X)[..., None] / 2)) * np.sin(np.arange(16))


class TabularClassifier(TabularMixin, stsenet.Classifier):
    def predict_proba(self, X):
        return super().predict_proba(self.create_windows(X))


class TabularRegressor(TabularMixin, stsenet.Regressor):
    def fit(self, X, y):
        # check_methods_subset_invariance allows 1e-7, and float32 rounding depends on the batch size.
        super().fit(X, y).network_.double()
        return self

    def predict(self, X):
        return super().predict(self.create_windows(X))


@parametrize_with_checks(
    [
        TabularClassifier(create_tiny_variant(), sfreq=8, epochs=3, lr=0.03, batch_size=64),
        TabularRegressor(create_tiny_variant(), sfreq=8, epochs=10, lr=0.03, batch_size=64),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["Classifier", "Regressor"])
def test_tags(name):
    tags = get_tags(getattr(stsenet, name)())
    assert tags.estimator_type == name.lower()
    assert (tags.input_tags.two_d_array, tags.input_tags.three_d_array) == (False, True)


def test_grid_search_pickle_and_save(classifier, tmp_path):
    pipeline = make_pipeline(FunctionTransformer(), clone(classifier).set_params(variant=FILTERED))
    search = GridSearchCV(pipeline, {"classifier__lr": np.array([1e-9, 1e-2])}, cv=2).fit(X, Y)
    assert (search.best_params_["classifier__lr"], search.best_score_) == (1e-2, 1)
    assert (pickle.loads(pickle.dumps(search)).predict(X) == Y).all()
    stsenet.save(search.best_estimator_[-1], tmp_path)
    np.testing.assert_array_equal(stsenet.load(tmp_path).predict_proba(X), search.predict_proba(X))
    assert (stsenet.load(tmp_path).predict(X) == Y).all()
    with pytest.raises(ValueError, match="fitted on arrays"):
        stsenet.load(tmp_path).predict(create_epochs())


@pytest.mark.parametrize("variant", [create_tiny_variant(), FILTERED, "riemann", "eegnet"])
def test_any_unit_works_if_it_stays_the_same(classifier, variant):
    random_state, classifier = torch.get_rng_state(), classifier.set_params(variant=variant, epochs=15)
    expected = clone(classifier).fit(X, Y).predict_proba(X)
    assert ((expected[:, 1] > 0.5) == (Y == "task")).mean() > 0.9
    for converted in (1e-6 * X + 0.03, 1e-14 * X):
        np.testing.assert_allclose(classifier.fit(converted, Y).predict_proba(converted), expected, atol=5e-3)
        with pytest.raises(ValueError, match="unit"):
            classifier.predict(X)
    assert random_state.equal(torch.get_rng_state())


def test_a_scikit_learn_variant_is_pickled_and_saved(tmp_path):
    fitted = stsenet.Classifier("riemann").fit(create_epochs())
    assert (pickle.loads(pickle.dumps(fitted)).predict(create_epochs()) == Y).all()
    stsenet.save(fitted, tmp_path)
    assert (stsenet.load(tmp_path).predict(create_epochs()) == Y).all()


def test_a_loaded_model_treats_epochs_as_the_classifier_does(classifier, tmp_path):
    variant = create_tiny_variant(preprocess=[{"use": "notch", "hz": 20}])
    epochs, reordered = create_epochs(sfreq=50), create_epochs(("c4", "CZ", "C3"), X[:, ::-1], sfreq=50)
    fitted = classifier.set_params(variant=variant, sfreq=None).fit(epochs)
    assert (fitted.predict(epochs) == Y).all()
    stsenet.save(fitted, tmp_path)
    model, expected = stsenet.load(tmp_path), fitted.predict_proba(epochs)
    for actual in (fitted.predict_proba(reordered), model.predict_proba(reordered)):
        np.testing.assert_array_equal(actual, expected)
    np.testing.assert_allclose(stsenet.predict(model, reordered)[["p_rest", "p_task"]], expected, atol=1e-6)
    for data in (X[..., :100], np.tile(X, 2)):
        with pytest.raises(ValueError, match=r"windows last 2\.56 s"):
            model.predict(create_epochs(data=data, sfreq=50))
    with pytest.raises(ValueError, match="give it Epochs"):
        fitted.predict(X)


def test_cross_validation_on_epochs(classifier):
    assert cross_val_score(classifier.set_params(epochs=20), create_epochs(), Y, cv=2).min() > 0.9


@pytest.mark.parametrize("as_epochs", [False, True])
def test_a_strong_tone_outside_the_named_bands_gives_chance(as_epochs):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    tones = 300 * np.sin(2 * np.pi * 20 * np.arange(256) / 128 + rng.uniform(0, 7, (400, 2, 1)))
    data = rng.normal(0, 10, tones.shape) + y[:, None, None] * tones
    if as_epochs:
        data = mne.EpochsArray(1e-6 * data, mne.create_info(["C3", "C4"], 128, "eeg"), verbose="error")

    def score_bands(**bands):
        variant = create_tiny_variant(spectral={"use": "fir", "bands": bands}, temporal="strided-conv")
        return stsenet.Classifier(variant, 128, epochs=5).fit(data[:160], y[:160]).score(data[160:], y[160:])

    assert score_bands(beta=[13, 30]) == 1
    assert abs(score_bands(alpha=[8, 13], gamma=[32, 45]) - 0.5) < 0.1


def test_early_stopping_keeps_groups_whole(classifier):
    noise = np.random.default_rng(1).normal(size=X.shape)
    history = classifier.set_params(epochs=100, patience=2).fit(noise, Y, groups=np.arange(48) // 8).history_
    assert 2 < len(history["valid_loss"]) == len(history["train_loss"]) < 100
    with pytest.raises(ValueError, match="too few"):
        classifier.fit(noise, Y, groups=Y)


def test_cross_validation_passes_groups_to_fit(classifier):
    classifier.set_params(patience=1)
    with pytest.raises(ValueError, match="too few"):
        cross_val_score(classifier, X, Y, cv=2, params={"groups": Y}, error_score="raise")
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(classifier.set_fit_request(groups=True), {}, cv=2, error_score="raise")
        with pytest.raises(ValueError, match="too few"):
            search.fit(X, Y, groups=Y)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[:, 0], Y, "windows, channels, time"),
        (X, Y[:5], "each of the 48"),
        (X, np.zeros(48), "one class"),
        (np.where(X[7, 1, 9] == X, np.nan, X), Y, "window 7, channel 1, sample 9"),
    ],
)
def test_invalid_input(classifier, x, y, message):
    with pytest.raises(ValueError, match=message):
        classifier.fit(x, y)


@pytest.mark.parametrize("variant", [create_tiny_variant(), "recommended", "riemann"])
@pytest.mark.parametrize("as_epochs", [False, True])
def test_a_regressor_learns_and_is_pickled_and_saved(variant, as_epochs, tmp_path):
    amplitudes = np.random.default_rng(1).uniform(10, 40, 48)
    data = np.random.default_rng(0).normal(0, 5, X.shape) + amplitudes[:, None, None] * np.sin(np.arange(128))
    data, y = create_epochs(data=data) if as_epochs else data, 1000 + amplitudes
    regressor = stsenet.Regressor(variant, sfreq=64, epochs=30, lr=0.03).fit(data[:36], y[:36])
    assert regressor.score(data[36:], y[36:]) > 0.7
    stsenet.save(regressor, tmp_path)
    for restored in (stsenet.load(tmp_path), pickle.loads(pickle.dumps(regressor))):
        np.testing.assert_array_equal(restored.predict(data), regressor.predict(data))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "Regressor requires y"),
        (Y, "could not convert string"),
        (np.ones(48), "labels that differ"),
        (np.r_[np.nan, 1:48], "y contains NaN"),
        (np.eye(48, 2), "1d array"),
    ],
)
def test_invalid_regression_labels(y, message):
    with pytest.raises(ValueError, match=message):
        stsenet.Regressor(create_tiny_variant()).fit(create_epochs(), y)

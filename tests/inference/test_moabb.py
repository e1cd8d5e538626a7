import pickle

import numpy as np
import pytest
from moabb.analysis.results import get_digest
from moabb.datasets.fake import FakeDataset
from moabb.evaluations import CrossSessionEvaluation, CrossSubjectEvaluation, WithinSessionEvaluation
from moabb.paradigms import LeftRightImagery, MotorImagery
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import stsenet
from helpers import create_tiny_variant
from stsenet.interfaces.model import Model

pytestmark = pytest.mark.filterwarnings("ignore:Montage name", "ignore:Creating a dataset without")
SFREQ = 250  # no power of two, so the variant needs resampling


class ToneDataset(FakeDataset):
    """Has a tone of 12 Hz in the first channel during each trial of the first class."""

    def __init__(self):
        options = {"n_subjects": 2, "n_runs": 1, "n_events": 10, "duration": 40, "sfreq": SFREQ, "seed": 0}
        super().__init__(["left_hand", "right_hand"], code="ToneDataset", **options)

    def _generate_raw(self, n_events, duration):
        raw = super()._generate_raw(n_events, duration)
        for onset in self._generate_events(n_events, duration)[::2, 0]:
            trial = 0, slice(onset, onset + 3 * SFREQ)
            raw[trial] = raw[trial][0] + 5e-5 * np.sin(2 * np.pi * 12 * np.arange(3 * SFREQ) / SFREQ)
        return raw


@pytest.fixture
def classifier():
    return stsenet.Classifier(create_tiny_variant(head="ridge"), sfreq=SFREQ, epochs=1)


@pytest.mark.parametrize("return_epochs", [False, True])
@pytest.mark.parametrize(
    "evaluation_type", [WithinSessionEvaluation, CrossSessionEvaluation, CrossSubjectEvaluation]
)
def test_an_evaluation_scores_and_pickles_the_classifier(
    classifier, evaluation_type, return_epochs, tmp_path
):
    paradigm, dataset = LeftRightImagery(), ToneDataset()
    classifier.set_params(sfreq=None if return_epochs else SFREQ)
    options = {"return_epochs": return_epochs, "hdf5_path": tmp_path, "save_model": True, "random_state": 0}
    results = evaluation_type(paradigm, [dataset], **options).process({"stsenet": classifier})
    assert (paradigm.scoring, results.score.tolist()) == ("roc_auc", [1] * 4)
    X, labels, _ = paradigm.get_data(dataset, [1], return_epochs=return_epochs)
    restored = pickle.loads(min(tmp_path.rglob("*.pkl")).read_bytes())
    assert restored.score(X, labels == "right_hand") == 1


def test_an_evaluation_searches_a_grid_in_a_pipeline(classifier, tmp_path):
    paradigm, classifier = MotorImagery(resample=128), classifier.set_params(sfreq=128)
    evaluation = CrossSessionEvaluation(paradigm, [ToneDataset()], hdf5_path=tmp_path, random_state=0)
    grid = {"stsenet": {"classifier__variant__head__penalty": [1, 10]}}
    assert evaluation.process({"stsenet": make_pipeline(classifier)}, grid).score.tolist() == [1] * 4


def test_class_weights_reach_a_pipeline_although_moabb_enables_metadata_routing(tmp_path):
    class LogPower(Model):
        def build(self):
            return make_pipeline(FunctionTransformer(lambda x: np.log(x.var(2))), LogisticRegression())

    stsenet.register(LogPower, "log-power-model")
    evaluation = CrossSessionEvaluation(LeftRightImagery(), [ToneDataset()], hdf5_path=tmp_path)
    results = evaluation.process({"stsenet": stsenet.Classifier({"model": "log-power-model"}, SFREQ)})
    assert results.score.tolist() == [1] * 4


def test_the_key_of_cached_results_follows_the_content_of_a_variant_file(tmp_path):
    (path := tmp_path / "variant.yaml").write_text("head: {use: ridge, penalty: 1}")
    classifier = stsenet.Classifier(path)
    digest = get_digest(classifier)
    assert get_digest(clone(classifier)) == digest
    path.write_text("head: {use: ridge, penalty: 2}")
    assert get_digest(classifier) != digest

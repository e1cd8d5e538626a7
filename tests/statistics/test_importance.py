import numpy as np
import pytest

from benchmarks.error_rates import ACCURACY, TrainedClassifiers
from metrics.study_records import (
    create_balanced_metadata,
    create_classifier,
    create_metadata,
    create_regressor,
    create_study,
    describe_study,
    evaluate_study,
)
from stsenet.statistics.comparison import Design
from stsenet.statistics.importance import estimate_importance

REMOVALS = ["band:alpha", "band:beta", "channel:C4", "channel:a:b", *(f"channel:E{i}" for i in range(60))]


def add_removals(intact, impaired, relied_on):
    return lambda *targets: (
        intact(*targets),
        {name: (impaired if name in relied_on else intact)(*targets) for name in REMOVALS},
    )


@pytest.mark.parametrize("split", ["cross-subject", "within-subject"])
def test_only_the_planted_band_and_channel_are_named_among_many(split):
    rng = np.random.default_rng(0)
    predict = add_removals(create_classifier(rng, 4), create_classifier(rng, 0), ["band:beta", "channel:C4"])
    study = create_study(
        create_balanced_metadata(8, 48), {"net": predict}, split=split, fold_count=8, seeds=(0, 1)
    )
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    table = evaluation.tables["importance.csv"].set_index("name")
    assert answer.endswith("net clearly relies on the band beta, and on the channel C4.")
    assert list(table.index[table.significant]) == ["beta", "C4"]
    assert table.ci_low["C4"] < 0.5 < table.ci_high["C4"] < 0.6
    assert table.kind["a:b"] == "channel"


def test_the_decrease_of_a_regression_is_the_increase_of_its_error():
    rng = np.random.default_rng(0)
    predict = add_removals(create_regressor(rng, 0), lambda _, targets: targets[:, None] + 3, ["band:alpha"])
    study = create_study(create_metadata(rng.normal(size=(8, 5))), {"net": predict}, ())
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    assert evaluation.tables["importance.csv"].decrease[:2].tolist() == pytest.approx([3, 0], abs=1e-6)
    assert answer.endswith("net clearly relies on the band alpha.")


def test_nothing_is_named_if_nothing_matters():
    predict = create_classifier(np.random.default_rng(0), 1)
    study = create_study(create_balanced_metadata(12), {"net": add_removals(predict, None, [])})
    answer = describe_study(study).answer
    assert answer.endswith("There is no single band or channel on which net clearly relies.")


@pytest.mark.parametrize("patient_count", [0, 12])
def test_channels_that_a_classifier_learned_by_chance_are_rarely_named(patient_count):
    setting, folds = (
        TrainedClassifiers(variant_count=10, feature_count=1, patient_count=patient_count),
        np.arange(24) % 10,
    )
    decreases = setting.simulate(np.random.default_rng(0), 1000, folds, 1)[:, :, 0] - 0.5
    columns = estimate_importance(decreases, Design(folds, np.ones(24), has_overlap=True), ACCURACY)
    assert columns["significant"].any(axis=1).mean() <= 0.05

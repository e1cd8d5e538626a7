import numpy as np
import pytest

from metrics.study_records import (
    create_balanced_metadata,
    create_classifier,
    create_metadata,
    create_regressor,
    create_study,
    describe_study,
    evaluate_study,
)
from stsenet.statistics.selection import correct_best_score

FOLDS, WEIGHTS = np.arange(24) % 8, np.ones(24)


def test_the_best_of_equal_points_is_corrected_to_their_true_score():
    rng = np.random.default_rng(0)
    studies = rng.normal(0.7, 0.08, (200, 30, 24)) + rng.normal(0, 0.04, (200, 30, 8))[..., FOLDS]
    assert studies.mean(axis=2).max(axis=1).mean() > 0.74
    assert np.mean([correct_best_score(study, FOLDS, WEIGHTS) for study in studies]) == pytest.approx(
        0.7, abs=0.004
    )


@pytest.mark.parametrize("clusters", [FOLDS, np.zeros(24)])
def test_a_clear_winner_keeps_its_score(clusters):
    values = np.random.default_rng(0).normal(0.6, 0.02, (5, 24))
    values[3] += 0.2
    assert correct_best_score(values, clusters, WEIGHTS) == pytest.approx(values[3].mean())


@pytest.mark.parametrize("name", ["balanced_accuracy", "mae"])
def test_the_summary_and_the_answer_give_the_corrected_score(name):
    rng, points = np.random.default_rng(0), [f"point {i}" for i in range(30)]
    if name == "mae":
        metadata, labels, predict, sign = (
            create_metadata(rng.normal(size=(12, 10))),
            (),
            create_regressor(rng, 1),
            -1,
        )
    else:
        metadata, labels, predict, sign = (
            create_balanced_metadata(12),
            ("a", "b"),
            create_classifier(rng, 1),
            1,
        )
    study = create_study(metadata, dict.fromkeys(points, predict), labels, grids={points[0]: points})
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    [(_, best)] = evaluation.summary.dropna(subset=f"corrected_{name}").iterrows()
    corrected = best[f"corrected_{name}"]
    assert sign * corrected < sign * best[name] == (sign * evaluation.summary[name][:30]).max()
    assert best[f"corrected_{name}_ci_low"] < corrected < best[f"corrected_{name}_ci_high"]
    assert f"The best of the 30 points in the grid of point 0 is {best.variant}" in answer
    assert f"it is {corrected:{evaluation.score.format_spec}}." in answer

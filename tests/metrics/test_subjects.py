import numpy as np
import pytest
from scipy import stats

from metrics.study_records import (
    create_balanced_metadata,
    create_classifier,
    create_metadata,
    create_regressor,
    create_study,
    describe_study,
    evaluate_study,
    split_metadata,
    summarize_study,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_tables_keep_the_columns_of_the_first_release(rng):
    predictors = {name: create_classifier(rng, 2) for name in ("first", "second", "band-power")}
    evaluation = evaluate_study(create_study(create_balanced_metadata(8), predictors, seeds=(3, 1)))
    assert (
        " ".join(evaluation.results)
        == "variant fold seed balanced_accuracy auc parameters train_seconds error"
    )
    assert " ".join(evaluation.units) == "variant unit cluster balanced_accuracy weight"
    expected = "balanced_accuracy auc parameters train_seconds failed_runs "
    expected += "difference ci_low ci_high p_value p_holm verdict"
    assert set(expected.split()) < set(evaluation.summary)
    assert len(evaluation.results) == 2 * 4 * 2
    assert list(evaluation.units.cluster[:8]) == [0, 1, 2, 3] * 2
    assert list(evaluation.summary.variant) == ["first", "second", "band-power", "chance"]
    assert evaluation.summary.loc[0, ["parameters", "train_seconds", "verdict"]].tolist() == [7, 1.5, ""]
    assert evaluation.summary.loc[3, ["balanced_accuracy", "auc", "kappa"]].tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("has_one_label", [False, True])
@pytest.mark.parametrize("fold_count", [2, 3, 5, 6])
def test_a_perfect_classifier_on_six_subjects_beats_chance(rng, has_one_label, fold_count):
    metadata = (
        create_metadata([[i // 3] * 10 for i in range(6)]) if has_one_label else create_balanced_metadata(6)
    )
    predictors = {"perfect": create_classifier(rng, 50), "other": create_classifier(rng, 1)}
    predictors["band-power"] = create_classifier(rng, 50)
    study = create_study(metadata, predictors, fold_count=fold_count)
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    assert "beats chance" in answer
    assert evaluation.summary.p_holm.iloc[-1] == 2**-5
    assert (
        0.5
        < evaluation.summary.balanced_accuracy_ci_low[0]
        < evaluation.summary.balanced_accuracy_ci_high[0]
        == 1
    )


def test_a_perfect_regressor_on_six_subjects_beats_chance(rng):
    metadata = create_metadata([[age] * 5 for age in (20.0, 21, 22, 23, 24, 80)])
    study = create_study(metadata, {"perfect": create_regressor(rng, 0)}, labels=(), fold_count=6)
    assert "on 6 held-out subjects, and beats chance" in describe_study(study).answer


def test_five_subjects_are_too_few(rng):
    study = create_study(create_balanced_metadata(5), {"first": create_classifier(rng, 50)})
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    assert "There are too few subjects" in answer
    assert evaluation.summary.verdict[1] == "too few units"


def test_the_answer_names_better_and_worse_variants(rng):
    predictors = {
        name: create_classifier(rng, signal) for name, signal in {"first": 1.5, "good": 4, "bad": 0}.items()
    }
    answer = describe_study(create_study(create_balanced_metadata(24), predictors, fold_count=8)).answer
    assert answer.startswith("good (+0.")
    assert "beats first (balanced accuracy 0.8" in answer
    assert answer.endswith("is worse. first beats chance (0.500).")


def test_no_clear_difference_states_what_was_detectable(rng):
    predictors = {name: create_classifier(rng, 1.5) for name in ("first", "same")}
    study = create_study(create_balanced_metadata(24), predictors)
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    row = evaluation.summary.iloc[1]
    assert row.detectable_difference > (row.ci_high - row.ci_low) / 2
    assert answer.startswith("No variant differs clearly from first")
    assert answer.endswith(
        f"is {row.detectable_difference:.3f}. More subjects, folds or seeds would narrow it."
    )


@pytest.mark.parametrize(
    ("signal", "expected"), [(50, "the same for every subject"), (1, "too small to detect")]
)
def test_no_detectable_difference_is_stated_where_there_is_none(rng, signal, expected):
    predictors = {name: create_classifier(rng, signal) for name in "abc"}
    metadata = create_balanced_metadata(12 if signal > 1 else 6)
    assert expected in describe_study(create_study(metadata, predictors)).answer


def test_a_score_below_chance_is_no_finding_across_subjects(rng):
    predictors = {"first": create_classifier(rng, -2)}
    assert "is below chance" in describe_study(create_study(create_balanced_metadata(12), predictors)).answer
    study = create_study(create_balanced_metadata(12), predictors, split="within-subject")
    assert "loses to chance" in describe_study(study).answer


def test_a_lower_error_is_better(rng):
    metadata = create_metadata(rng.normal(50, 10, (16, 10)))
    predictors = {name: create_regressor(rng, sd) for name, sd in {"first": 4, "good": 1, "bad": 12}.items()}
    study = create_study(metadata, predictors, labels=(), fold_count=8)
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    assert list(evaluation.summary.verdict) == ["", "better", "worse", "worse"]
    assert answer.startswith("good (-2.")
    assert not evaluation.score.higher_is_better


def test_predicting_the_median_of_skewed_labels_does_not_beat_chance(rng):
    predictors = {"median": lambda training, targets: np.full((len(targets), 1), np.median(training))}
    summary = summarize_study(
        create_study(create_metadata(rng.lognormal(size=(24, 50))), predictors, labels=())
    )
    assert summary.ci_low["chance"] > 0
    assert summary.verdict["chance"] == "no clear difference"


@pytest.mark.parametrize("failing", ["first", "second", "band-power"])
def test_a_variant_with_a_failed_run_has_no_score(rng, failing):
    predictors = {name: create_classifier(rng, 2) for name in ("first", "second", "band-power")}
    failures, predict = iter([True]), predictors[failing]
    predictors[failing] = lambda *targets: None if next(failures, False) else predict(*targets)
    study = create_study(create_balanced_metadata(8), predictors, grids={"first": ["first", "second"]})
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    row = evaluation.summary.set_index("variant").loc[failing]
    assert (row.verdict, row.failed_runs) == ("failed", 1)
    assert row.drop(["verdict", "failed_runs"]).isna().all()
    assert f"Runs of {failing} failed" in answer
    assert (evaluation.units.variant == failing).sum() == 6
    assert list(evaluation.results.error.dropna()) == ["diverged"] * (failing != "band-power")


def test_a_study_whose_every_run_failed_has_tables():
    study = create_study(create_balanced_metadata(8), {"first": lambda *_: None})
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    assert answer.startswith("Runs of first failed")
    assert list(evaluation.results.error) == ["diverged"] * 4


@pytest.mark.parametrize("split", ["within-subject", "cross-session"])
def test_subjects_with_their_own_models_get_the_paired_t_test(rng, split):
    predictors = {name: create_classifier(rng, 1) for name in ("first", "second")}
    evaluation = evaluate_study(
        create_study(create_balanced_metadata(9), predictors, split=split, fold_count=3)
    )
    scores = evaluation.units.pivot(index="unit", columns="variant", values="balanced_accuracy")
    assert evaluation.summary.p_value[1] == pytest.approx(
        stats.ttest_rel(scores["first"], scores["second"]).pvalue
    )
    assert evaluation.units.cluster.nunique() == 9


@pytest.mark.parametrize(("split", "subject_count"), [("within-subject", 1), ("predefined", 2)])
@pytest.mark.parametrize("seeds", [(0,), (0, 1)])
def test_one_subject_has_scores_and_no_claim(rng, split, subject_count, seeds):
    predictors = {"first": create_classifier(rng, 50), "second": create_classifier(rng, 0)}
    study = create_study(create_balanced_metadata(subject_count), predictors, split=split, seeds=seeds)
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    assert evaluation.summary.loc[0, ["balanced_accuracy", "auc", "kappa"]].tolist() == [1, 1, 1]
    assert evaluation.summary.filter(like="ci_").isna().all(axis=None)
    assert "1.000 on 1 held-out subject." in answer


def test_one_test_set_needs_seeds_to_compare_variants(rng):
    metadata = create_balanced_metadata(24)
    predictors = {
        name: create_classifier(rng, signal)
        for name, signal in {"first": 1, "good": 4, "band-power": 1}.items()
    }
    study = create_study(metadata, predictors, split="predefined")
    evaluation, answer = evaluate_study(study), describe_study(study).answer
    assert list(evaluation.summary.verdict) == ["", "too few units", "too few units", "worse"]
    assert "Set `seeds" in answer
    assert "first beats chance" in answer
    assert (
        summarize_study(create_study(metadata, predictors, split="predefined", seeds=range(5))).verdict[
            "good"
        ]
        == "better"
    )


def test_folds_that_divide_every_subject_are_one_cluster(rng):
    metadata = create_balanced_metadata(8)
    folds = [
        (np.flatnonzero(metadata.onset % 3 != i), np.flatnonzero(metadata.onset % 3 == i)) for i in range(3)
    ]
    units = evaluate_study(
        create_study(metadata, {"first": create_classifier(rng, 1)}, split="predefined", folds=folds)
    ).units
    assert (len(units), set(units.cluster)) == (16, {0})


@pytest.mark.parametrize("split", ["cross-subject", "within-subject", "predefined"])
def test_random_predictions_have_intervals_that_cover_chance(rng, split):
    metadata = (
        create_metadata([[i % 2] * 6 for i in range(24)])
        if split != "within-subject"
        else create_balanced_metadata(8)
    )
    predictors = {f"v{i}": create_classifier(rng, 0) for i in range(100)}
    summary = summarize_study(create_study(metadata, predictors, split=split, fold_count=3, seeds=(0, 1)))
    for name in summary.filter(like="_ci_low").columns.str.removesuffix("_ci_low"):
        truth = summary[name]["chance"]
        assert ((summary[f"{name}_ci_low"] <= truth) & (truth <= summary[f"{name}_ci_high"])).mean() > 0.88


@pytest.mark.parametrize("split", ["cross-subject", "within-subject", "predefined"])
@pytest.mark.parametrize("labels", [("a", "b"), ()])
def test_a_model_trained_on_shuffled_labels_rarely_beats_chance(rng, split, labels):
    def simulate_verdict():
        metadata = create_metadata(rng.permuted(np.tile(np.arange(24) % 2, (12, 1)), axis=1))
        folds, features = (
            split_metadata(metadata, split, 6 if split == "cross-subject" else 2),
            rng.normal(size=(288, 2)),
        )
        remaining_folds = iter(folds)

        def predict(training_targets, _):
            train, test = next(remaining_folds)
            slopes = np.linalg.lstsq(features[train], training_targets - training_targets.mean())[0]
            predictions = (0.5 if labels else training_targets.mean()) + features[test] @ slopes
            return np.column_stack([1 - predictions, predictions])[:, 0 if labels else 1 :]

        return summarize_study(
            create_study(metadata, {"linear": predict}, labels, split, folds=folds)
        ).verdict["chance"]

    assert [simulate_verdict() for _ in range(60)].count("worse") <= 3


def test_intervals_cover_the_true_scores_of_a_good_model_and_are_not_much_wider(rng):
    classifiers = {f"v{i}": create_classifier(rng, 1.5) for i in range(150)}
    regressors = {f"v{i}": create_regressor(rng, 0.5) for i in range(150)}
    targets = stats.zscore(rng.normal(size=(24, 20)), axis=1)
    accuracy = stats.norm.cdf(1.5 / np.sqrt(2))
    truths = {"balanced_accuracy": accuracy, "auc": stats.norm.cdf(1.5), "kappa": 2 * accuracy - 1}
    for study, expected in [
        (create_study(create_balanced_metadata(24), classifiers, fold_count=8), truths),
        (
            create_study(create_metadata(targets), regressors, (), fold_count=8),
            {"mae": 0.5 * np.sqrt(2 / np.pi), "r2": 0.75},
        ),
    ]:
        summary = summarize_study(study).drop("chance")
        for name, truth in expected.items():
            low, high = summary[f"{name}_ci_low"], summary[f"{name}_ci_high"]
            assert ((low <= truth) & (truth <= high)).mean() > 0.92
            if name != "auc":  # near 1, its interval allows for unseen subjects at chance
                assert (high - low).mean() < 7 * summary[name].std()


def test_the_methods_claim_a_correction_only_for_variants(rng):
    predictors = {name: create_classifier(rng, 1) for name in ("a", "b", "c", "band-power")}
    study = create_study(create_balanced_metadata(12), predictors)
    summary = evaluate_study(study).summary
    assert (summary.p_holm > summary.p_value).any()
    assert summary.p_holm[3:].equals(summary.p_value[3:])
    assert "comparisons with the references were not corrected" in describe_study(study).statistics


def test_the_correction_for_shared_training_data_follows_the_attribute_and_not_the_name_of_the_split():
    def compute_margin(has_overlap):
        predictors = {"first": create_classifier(np.random.default_rng(0), 0)}
        study = create_study(
            create_balanced_metadata(12), predictors, attributes={"has_overlap": has_overlap}
        )
        chance = summarize_study(study).loc["chance"]
        return chance.ci_high - chance.difference

    assert compute_margin(True) == pytest.approx(np.sqrt(2) * compute_margin(False))


def test_classes_that_are_confounded_with_time_keep_their_scores_and_get_no_verdict():
    def create_blocks_study(is_confounded):
        good, blind = (create_classifier(np.random.default_rng(0), signal) for signal in (4, 0))
        predictors = {
            "good": lambda *targets: (good(*targets), {"band:alpha": blind(*targets)}),
            "blind": blind,
        }
        attributes = {"is_confounded_with_time": is_confounded}
        return create_study(
            create_balanced_metadata(8), predictors, split="within-subject", attributes=attributes
        )

    tested, study = evaluate_study(create_blocks_study(False)), create_blocks_study(True)
    assert list(tested.summary.verdict) == ["", "worse", "worse"]
    assert tested.tables["importance.csv"].significant.all()

    evaluation, narrative = evaluate_study(study), describe_study(study)
    test_columns, importance = (
        ["p_value", "p_holm", "detectable_difference"],
        evaluation.tables["importance.csv"],
    )
    assert evaluation.summary[test_columns].isna().all(axis=None)
    assert set(evaluation.summary.verdict) == {""}
    score_columns = evaluation.summary.columns.difference([*test_columns, "verdict"])
    assert evaluation.summary[score_columns].equals(tested.summary[score_columns])
    assert importance.decrease.equals(tested.tables["importance.csv"].decrease)
    assert importance.p_holm.isna().all()
    assert not importance.significant.any()
    assert "drift alone would give such a score. Alternate the classes in time" in narrative.answer
    assert not any(words in narrative.answer for words in ("beats chance", "worse", "relies"))
    assert "Holm" not in narrative.statistics

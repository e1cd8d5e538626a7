"""Studies with several data sets, and window sets as a source."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stsenet
from benchmarks import claim_rates
from helpers import create_tiny_variant, write_window_set
from stsenet.metrics.datasets import compare_datasets
from stsenet.metrics.evaluate import evaluate_regression
from stsenet.metrics.records import DatasetRecord, RunRecord, RunResult, StudyRecord

VARIANTS = [
    {"name": name, "extends": "recommended", "pooling": name, "head": {"landmarks": 16}}
    for name in ("spectrum", "segments")
]


def create_study(*datasets, **keys):
    return {"data": list(datasets), "variants": VARIANTS, "folds": 2, **keys}


@pytest.fixture(scope="module")
def results(tmp_path_factory, table):
    directory = tmp_path_factory.mktemp("datasets")
    windows = write_window_set(directory / "windows.npz", labels=["x", "y", "z"])
    datasets = [{"name": "files", "path": str(table), "window_s": 2}, {"path": windows, "folds": 4}]
    return (
        directory / "out",
        datasets,
        stsenet.ablate(create_study(*datasets), directory / "out", progress=False),
    )


def test_each_data_set_has_the_scores_of_its_own_study(results):
    _, (first, second), summary = results
    scores = summary.pivot(index="variant", columns="dataset", values="balanced_accuracy")
    alone = stsenet.ablate(create_study() | {"data": {"path": second["path"]}, "folds": 4}, progress=False)
    pd.testing.assert_series_equal(
        scores.windows, alone.set_index("variant").balanced_accuracy.sort_index(), check_names=False
    )
    np.testing.assert_allclose(scores["all"], scores[[first["name"], "windows"]].mean(axis=1))
    overall = summary.query("dataset == 'all'").set_index("variant")
    np.testing.assert_allclose(
        overall.mean_rank.sort_index(), (-scores.drop(columns="all")).rank().mean(axis=1)
    )
    assert overall.verdict["segments"] == "worse"
    assert "A claim about other sets takes 6" in summary.attrs["answer"]


def test_every_table_names_the_data_set(results):
    directory, _, _ = results
    for path in directory.glob("*.csv"):
        assert set(pd.read_csv(path).dataset) - {"all"} == {"files", "windows"}, path.name
    predictions = pd.read_csv(directory / "predictions.csv").set_index("dataset")
    assert predictions.p_rest["files"].notna().all()
    assert predictions.p_rest["windows"].isna().all()
    assert predictions.p_z["windows"].notna().all()
    assert (directory / "figures/differences-segments.pdf").exists()
    assert (directory / "figures/windows-confusion.pdf").exists()


def test_adding_a_data_set_runs_only_that_one_and_the_report_rebuilds(results, tmp_path, caplog):
    directory, datasets, _ = results
    page = (directory / "report.html").read_bytes()
    assert stsenet.rebuild_report(directory, progress=False).equals(results[2])
    assert (directory / "report.html").read_bytes() == page
    with caplog.at_level("INFO", "stsenet"):
        third = write_window_set(tmp_path / "third.npz", seed=1)
        stsenet.ablate(create_study(*datasets, third), directory, progress=False)
    assert "8 runs to do, and 24 already done" in caplog.text


def test_the_other_commands_take_the_list(results):
    study = create_study(*results[1])
    assert stsenet.ablate(study, dry_run=True, progress=False).runs_left.tolist() == [2, 2, 4, 4]
    with pytest.raises(ValueError, match="one of the data sets files, windows"):
        stsenet.train(study, progress=False)
    assert stsenet.train(study, overrides={"dataset": "windows"}, progress=False).labels == ["x", "y", "z"]


def test_data_sets_that_share_recordings_count_as_one(table, tmp_path):
    (tmp_path / "link").symlink_to(table.parent)
    paths = [table, tmp_path / "link" / table.name] * 3
    datasets = [
        {"name": f"set {n}", "path": str(path), "window_s": 1 + n / 4} for n, path in enumerate(paths)
    ]
    summary = stsenet.ablate(create_study(*datasets, variants=VARIANTS[:1]), progress=False)
    assert set(summary.query("dataset == 'all'").verdict[1:]) == {"too few units"}
    assert "count as one" in summary.attrs["answer"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("[]", "list 1 to 200 data sets"),
        ("[a.npz, b/a.npz]", "line 1: data: each data set needs a `name` of its own"),
        ("[{name: all, path: a.npz}]", "other than 'all'"),
        ("\n  - {path: a.npz,\n     folds: 1}", "line 3: folds: expected"),
        ("[{name: first, path: a.npz}]", "In the data set first: .*a.npz cannot be read"),
    ],
)
def test_a_bad_list_is_refused(data, message, tmp_path):
    (tmp_path / "study.yaml").write_text(f"data: {data}\nvariants: [recommended]")
    with pytest.raises(ValueError, match=message):
        stsenet.ablate(tmp_path / "study.yaml", progress=False)


def test_with_six_data_sets_the_test_is_scipys_paired_t_test():
    rng = np.random.default_rng(0)
    studies, evaluations = zip(*(claim_rates.evaluate_dataset(rng, (1, 1.2)) for _ in range(7)), strict=True)
    names = list("abcdefg")
    overall = compare_datasets(
        studies[0], dict(zip(names, evaluations, strict=True)), dict(zip(names, range(7), strict=True))
    ).overall
    expected = stats.ttest_rel(*np.array([item.overall.balanced_accuracy[[1, 0]] for item in evaluations]).T)
    assert overall.p_value[1] == pytest.approx(expected.pvalue)
    assert (overall.ci_low[1], overall.ci_high[1]) == pytest.approx(expected.confidence_interval())


def test_equal_variants_rarely_differ_across_data_sets():
    shares = claim_rates.measure_dataset_claims(
        np.random.default_rng(0), claim_rates.SIGNALS["no signal"], [2], 40
    )
    assert shares[2] <= 0.05


def test_a_window_set_gives_the_model_of_its_array(tmp_path):
    arrays = np.load(path := write_window_set(tmp_path / "set.npz", groups=np.repeat(["s2", "s10"], 48)))
    model = stsenet.train({"data": {"path": path}, "variants": [create_tiny_variant()]}, progress=False)
    np.savez(tmp_path / "new.npz", **{key: arrays[key] for key in arrays if key != "y"})
    rows = stsenet.predict(model, tmp_path / "new.npz")
    np.testing.assert_allclose(rows[["p_rest", "p_task"]], model.predict_proba(arrays["X"]), atol=1e-5)
    assert rows.subject.tolist() == arrays["groups"].tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"groups": None}, "has no array 'groups'"),
        ({"y": None}, "has no such column"),
        ({"X": np.ones((96, 128))}, "X has the shape (96, 128)"),
        ({"sfreq": "fast"}, "sfreq is fast"),
        ({"y": np.zeros(5)}, "has 96 windows, and y has the shape (5,)"),
        ({"y": np.arange(96) % 2 + 1}, "y must hold their indices"),
        ({"channels": ["C3"]}, "names 1 channels, and X has 2"),
        ({"groups": np.full(96, np.nan)}, "window 0 has no subject"),
        ({"groups": np.array(["a"] * 96, object)}, "astype(str)"),
        ({"onsets": np.arange(96) / 2}, "must rise by at least a window of 1 s"),
    ],
)
def test_a_bad_window_set_is_refused(changes, message, tmp_path):
    with pytest.raises(ValueError, match=re.escape(message)):
        stsenet.ablate(write_window_set(tmp_path / "set.npz", **changes), progress=False, dry_run=True)


def test_a_constant_near_the_median_does_not_beat_chance_across_data_sets():
    rng, subjects, evaluations = np.random.default_rng(0), np.repeat(np.arange(40), 10), {}
    for name in "ab":
        table = pd.DataFrame({"subject": subjects, "target": rng.lognormal(0, 1.2, 400)})
        runs = [
            RunRecord(
                variant,
                "",
                fold,
                0,
                RunResult(np.flatnonzero(subjects % 10 == fold), np.full((40, 1), value)),
            )
            for variant, value in {"constant": 1.0, "chance": table.target.mean()}.items()
            for fold in range(10)
        ]
        dataset = DatasetRecord(table, [], ["C3"], 128, 4, 4, {"has_overlap": True})
        study = StudyRecord({"seeds": [0], "data": {}}, ["constant"], ["chance"], {"": dataset}, runs)
        evaluations[name] = evaluate_regression(study)
    chance = compare_datasets(study, evaluations, {"a": 0, "b": 1}).overall.iloc[1]
    assert chance.ci_low > 0 and chance.verdict == "no clear difference"


def test_the_answer_across_data_sets_names_a_confound(tmp_path):
    path = write_window_set(tmp_path / "a.npz", site=np.arange(96) % 2)
    study = create_study(
        {"path": path, "confounds": ["site", "Site"]}, write_window_set(tmp_path / "b.npz", seed=1)
    )
    summary = stsenet.ablate(study | {"variants": VARIANTS[:1]}, jobs=1, progress=False)
    assert "On a, spectrum is not shown to tell more than the confounds." in summary.attrs["answer"]
    assert summary.balanced_accuracy_ci_low[0] < summary.balanced_accuracy[0]

"""Confounds, and the clinical scores of subjects with one label."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import recall_score

import stsenet
from benchmarks.claim_rates import claims_more_than_confound
from stsenet.data.checks.confounds import encode_columns, find_confounds
from stsenet.metrics.classification import find_positive_class
from stsenet.statistics.confounds import compute_partial_p_value

SUBJECT_COUNT = 40
VARIANT = {"name": "spectrum", "extends": "recommended", "pooling": "spectrum", "head": {"landmarks": 16}}


def write_sites(path, effect_uv, **changes):
    """The site adds a 20 Hz tone and goes with the label in 90% of subjects. The label adds 6 Hz."""
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(SUBJECT_COUNT), 3)
    targets, times = subjects % 2, np.arange(64) / 64
    sites = targets ^ (subjects < 4)
    tones = np.outer(20 * sites, np.sin(40 * np.pi * times)) + np.outer(
        effect_uv * targets, np.sin(12 * np.pi * times)
    )
    columns = {
        "site": np.array(["north", "south"])[sites],
        "age": rng.uniform(20, 70, SUBJECT_COUNT)[subjects],
    }
    arrays = {
        "y": targets,
        "groups": subjects,
        "sfreq": 64,
        "labels": ["healthy", "AD"],
        **columns,
        **changes,
    }
    np.savez(path, X=rng.normal(0, 10, (len(subjects), 2, 64)) + tones[:, None], **arrays)
    return {"data": {"path": str(path)}, "variants": [VARIANT], "folds": 4}


@pytest.mark.parametrize(("effect_uv", "phrase"), [(0, "is not shown to tell more"), (15, "tells more")])
def test_the_answer_says_whether_a_variant_tells_more(effect_uv, phrase, tmp_path):
    summary = stsenet.ablate(
        write_sites(tmp_path / "a.npz", effect_uv) | {"confounds": ["Site"]}, progress=False
    )
    assert f"spectrum {phrase} than Site alone (0.900)" in summary.attrs["answer"]
    assert summary.balanced_accuracy[0] > 0.8
    assert (summary.p_beyond_confounds[0] < 0.05) == bool(effect_uv)


def test_a_column_that_goes_with_the_label_is_named(tmp_path):
    study = write_sites(tmp_path / "a.npz", 0)
    assert "The label goes with site, which" in stsenet.ablate(study, progress=False).attrs["answer"]
    columns = pd.DataFrame(stsenet.inspect(tmp_path / "a.npz")["further_columns"]).set_index("column")
    labels = np.arange(SUBJECT_COUNT) % 2
    fit = stats.linregress(labels ^ (np.arange(SUBJECT_COUNT) < 4), labels)
    assert columns.explained_share["site"] == pytest.approx(1 - (1 - fit.rvalue**2) * 39 / 38, abs=1e-4)
    assert columns.p_value["age"] > 0.05


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("sites", {}, "no further column 'sites'. Did you mean 'site'"),
        ("y", {}, "no further column 'y'"),
        ("age", {"age": np.repeat([np.nan, *range(39)], 3)}, "the age of subject 0 is missing"),
    ],
)
def test_a_bad_confound_is_refused(name, changes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        stsenet.ablate(write_sites(tmp_path / "a.npz", 0, **changes) | {"confounds": [name]}, progress=False)


def test_a_changed_confound_is_not_taken_from_stored_runs(tmp_path):
    for changes, expected in (({}, 0.9), ({"site": np.repeat(["a", "b"] * 20, 3)}, 1)):
        study = write_sites(tmp_path / "a.npz", 0, **changes) | {"confounds": ["site"]}
        summary = stsenet.ablate(study, tmp_path / "out", progress=False).set_index("variant")
        assert summary.balanced_accuracy["confounds"] == pytest.approx(expected)
    assert summary.p_beyond_confounds["spectrum"] == 1
    assert (tmp_path / "out/figures/roc-ad.pdf").exists()

    rows = pd.read_csv(tmp_path / "out/predictions.csv").query("variant == 'spectrum'")
    means = rows.groupby(["subject", "label"], as_index=False).p_AD.mean()
    expected = recall_score(means.label == "AD", means.p_AD > 0.5, average=None)
    assert summary.loc["spectrum", ["subject_specificity", "subject_sensitivity"]].tolist() == pytest.approx(
        expected
    )
    assert (
        summary.subject_sensitivity_ci_low["confounds"] <= stats.binomtest(20, 20).proportion_ci().low + 1e-9
    )


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [
        (["healthy", "schizophrenia"], None, 1),
        (["AD", "Control"], None, 0),
        (["0", "1"], None, 1),
        (["epilepsy", "no epilepsy"], None, 0),
        (["0", "1"], 0, 0),
    ],
)
def test_the_positive_class(labels, given, expected):
    assert find_positive_class(labels, given) == expected


@pytest.mark.parametrize(("kind", "subject_count"), [("site", 60), ("age", 40), ("session", 60)])
def test_error_rate_and_power(kind, subject_count):
    rng = np.random.default_rng(0)
    assert sum(claims_more_than_confound(rng, kind, subject_count, 0) for _ in range(60)) <= 3
    assert sum(claims_more_than_confound(rng, kind, subject_count, 3) for _ in range(10)) >= 7


@pytest.mark.parametrize("names", [["dose"], ["site", "age"]])
def test_a_skewed_confound_or_one_that_acts_at_one_site_gives_no_claim(names):
    rng, subjects, claim_count = np.random.default_rng(0), np.arange(200), 0
    for _ in range(40):
        values = rng.normal(size=200)
        table = pd.DataFrame(
            {"subject": subjects, "site": subjects % 2, "age": values, "dose": np.exp(1.5 * values)}
        )
        labels, outputs = values * (table.site.to_numpy() if "site" in names else 1) + rng.normal(
            0, 0.5, (2, 200)
        )
        design = encode_columns(table.astype(str), names)
        claim_count += (
            compute_partial_p_value(
                np.tanh(outputs)[:, None], 1.0 * (labels > 0)[:, None], design, subjects, True
            )
            < 0.05
        )
    assert claim_count <= 2


@pytest.mark.parametrize("text", ["#DIV/0!", "about 30", "inf"])
def test_a_stray_text_among_numbers_is_refused(text):
    table = pd.DataFrame({"subject": list("abcdefgh"), "age": [*"2345678", text]})
    with pytest.raises(ValueError, match=f"age holds numbers, but '{text}' for the subject h"):
        find_confounds(table, ["age"], None)

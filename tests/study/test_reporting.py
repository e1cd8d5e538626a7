"""Everything that a study writes follows from its stored predictions."""

import html
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import stsenet
from helpers import copy_table, create_tiny_variant

FORMAT_1 = Path(__file__).with_name("format-1")


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def read_page(directory):
    return html.unescape((directory / "report.html").read_text(encoding="utf-8"))


def test_the_report_is_rebuilt_without_the_recordings(study, table, tmp_path, run_cli):
    study["data"]["path"], out = copy_table(table, tmp_path, lambda rows: rows), tmp_path / "out"
    summary = stsenet.ablate(study | {"importance": ["bands", "channels"]}, out)
    expected = read_files(out)
    assert {"predictions.csv", "confusion.csv", "importance.csv", "summary.tex"} < expected.keys()
    assert expected["figures/differences.pdf"].startswith(b"%PDF")
    shutil.rmtree(tmp_path / "eeg")
    for name in expected:
        if name.endswith((".csv", ".tex", ".pdf", ".html")):
            (out / name).unlink()
    assert set(summary.attrs["answer"].splitlines()) <= set(run_cli("report", out).splitlines())
    assert read_files(out) == expected


def test_predictions_have_a_row_for_each_variant_seed_and_window(study, tmp_path):
    stsenet.ablate(study | {"seeds": [3, 5], "train": {"epochs": 1}}, tmp_path)
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert list(predictions) == [
        "variant",
        "seed",
        "fold",
        "subject",
        "path",
        "onset",
        "label",
        "p_rest",
        "p_task",
    ]
    assert predictions.groupby(["variant", "seed"], sort=False).size().tolist() == [8 * 2 * 8] * 6
    assert not predictions.duplicated(["variant", "seed", "path", "onset"]).any()
    assert all(
        path.endswith(f"{subject}_{label}.edf")
        for path, subject, label in predictions[["path", "subject", "label"]].values
    )


def test_the_page_states_the_data_and_a_study_that_reproduces_it(study, tmp_path):
    study |= {"preprocess": ["average-reference"], "grid": {"train.lr": [0.01]}, "train": {"epochs": 1}}
    stsenet.ablate(study, tmp_path)
    page = read_page(tmp_path)
    assert (
        "128 windows of 2 s from 16 recordings of 8 subjects, with 3 channels (C3, C4, O1) at 64 Hz" in page
    )
    assert "passed through an average reference" in page
    assert f"stsenet {stsenet.__version__}" in page
    filled = yaml.safe_load(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1])
    assert stsenet.ablate(filled, tmp_path, dry_run=True).runs_left.tolist() == [0] * 4


def test_the_page_describes_the_selected_variants_and_how_they_were_fitted(study, tmp_path):
    study |= {
        "variants": [create_tiny_variant()],
        "grid": {"train.lr": [0.1, 0.2]},
        "folds": 2,
        "train": {"epochs": 1},
    }
    study["data"]["step_s"], names = 1, ["tiny [train.lr=0.1]", "riemann"]
    stsenet.ablate(study, tmp_path, jobs=1, overrides={"variants": names})
    page = read_page(tmp_path)
    assert "windows of 2 s, one every 1 s, from" in page
    assert re.search(r"A grid swept .*Of these, only tiny \[train.lr=0.1\] and riemann ran", page)
    assert "riemann needed no epochs" in page
    assert ("Holm (1979)" in page, "Schelter" in page) == (True, False)
    text = re.search("<pre>(.*)</pre>", page, re.DOTALL)[1]
    assert re.findall('--variant "(.*?)"', text) == names
    estimate = stsenet.ablate(yaml.safe_load(text), tmp_path, dry_run=True, overrides={"variants": names})
    assert estimate.runs_left.tolist() == [0, 0]


def test_outputs_that_a_changed_study_lacks_are_archived_and_other_files_stay(study, tmp_path):
    study["variants"] = study["variants"][:1]
    stsenet.ablate(study | {"importance": ["bands"]}, tmp_path)
    (tmp_path / "figures/mine.pdf").write_text("mine")
    runs = read_files(tmp_path / "runs")
    stsenet.ablate(study, tmp_path)
    for name in ("importance.csv", "figures/importance-tiny.pdf"):
        assert (tmp_path / "earlier/1" / name).exists()
        assert not (tmp_path / name).exists()
    assert (tmp_path / "figures/mine.pdf").exists()
    assert read_files(tmp_path / "runs") == runs


def test_a_directory_without_a_study_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no study"):
        stsenet.rebuild_report(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_directory_of_format_1_keeps_its_scores(table, tmp_path, run_cli):
    """Release 0.1.0 wrote the files in format-1, from the recordings that the fixture `table` simulates."""
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    shutil.copytree(table.parent, tmp_path / "simulated")
    out, original = tmp_path / "results", read_files(FORMAT_1 / "results")
    expected = pd.read_csv(out / "summary.csv").set_index("variant")
    assert stsenet.rebuild_report(out).balanced_accuracy.tolist() == expected.balanced_accuracy.tolist()
    assert re.search("predictions.csv.* need a rerun", run_cli("report", out))
    assert read_files(out) == original

    summary = stsenet.ablate(tmp_path / "study.yaml", out).set_index("variant")
    for score in ("balanced_accuracy", "auc"):
        assert summary[score].to_dict() == pytest.approx(expected[score].to_dict(), abs=0.02)
    files = read_files(out)
    del original["stsenet.json"]
    assert all(
        files[name if name.startswith("runs/") else f"earlier/1/{name}"] == original[name]
        for name in original
    )
    assert stsenet.ablate(tmp_path / "filled.yaml", out, dry_run=True).runs_left.tolist() == [0, 0]

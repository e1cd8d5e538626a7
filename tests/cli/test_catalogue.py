"""`list`, `describe` and `check` on preprocessing steps and whole models."""

import json

import pytest

import stsenet
from stsenet.stages import Embedding


def test_list_has_every_kind(run_cli):
    rows = [line.split()[:2] for line in run_cli("list").splitlines()]
    assert all(row in rows for row in (["head", "hgcn"], ["preprocess", "notch"], ["model", "riemann"]))


def test_describe_applies_the_steps_to_the_channels(run_cli, tmp_path):
    (path := tmp_path / "v.yaml").write_text(
        "preprocess: [{use: select-channels, channels: [C3, FC5]}]\npooling: [mean, mean-std]\nhead: linear"
    )
    run_cli("describe", path, expected_error="--channel-names")
    facts = json.loads(run_cli("describe", path, "--channel-names", "c3, Fc5, C4", "--sfreq", 64, "--json"))
    assert facts["input"] == [2, 320]
    assert [step["use"] for step in facts["preprocess"]] == ["stsenet:select-channels"]
    assert [row["use"] for row in facts["stages"] if row["stage"] == "pooling"] == [
        "stsenet:mean",
        "stsenet:mean-std",
    ]


def test_describe_an_estimator(run_cli, tmp_path):
    pytest.importorskip("pyriemann")
    assert "scikit-learn estimator" in run_cli("describe", "riemann")
    run_cli("describe", "riemann", "--plot", tmp_path / "bands.png", expected_error="whole model")


def test_check_takes_options(run_cli):
    assert run_cli("check", "notch", "--option", "hz=[50, 60]").count("passed") == 6
    run_cli("check", "notch", "--option", "hz=many", expected_error="preprocess.hz: expected")
    run_cli("check", "notch", "--option", "50", expected_error="KEY=VALUE")


def test_check_reports_failed_and_skipped_checks(run_cli):
    class Reverse(Embedding):
        skipped_checks = ("autocast",)

        def forward(self, x):
            return x.flip(3)

    stsenet.register(Reverse, "reverse")
    assert "skipped Reverse-autocast" in run_cli(
        "check", "reverse", expected_error="FAILED  Reverse-time_order"
    )

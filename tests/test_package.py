"""The package as it is installed, and the rules on its imports."""

import sys

import pandas as pd

from helpers import ROOT, install_package, run_program


def test_the_wheel_is_whole_and_its_demo_runs(tmp_path):
    site = install_package(ROOT, tmp_path / "site")
    assert {path.name for path in site.iterdir() if "-" not in path.name} == {
        "bin",
        "stsenet",
        "stsenet_plugins",
    }
    for package, directory in (("stsenet", "core"), ("stsenet_plugins", "plugins")):
        sources = [
            path for path in (ROOT / directory / package).rglob("*.*") if "__pycache__" not in path.parts
        ]
        assert all((site / path.relative_to(ROOT / directory)).exists() for path in sources)
    run_program(site / "bin/stsenet", "demo", "--out", "demo", path=site, cwd=tmp_path)
    summary = pd.read_csv(tmp_path / "demo/summary.csv", index_col="variant")
    assert 0.7 < summary.balanced_accuracy["recommended"] < 0.95
    assert summary.verdict[1:4].tolist() == ["worse", "no clear difference", "worse"]
    importance = pd.read_csv(tmp_path / "demo/importance.csv").query("variant == 'recommended'")
    assert set(importance.name[importance.significant]) == {"alpha", "O1", "O2"}


def test_imports_point_one_way():
    lint = "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"
    assert "0 broken" in run_program(sys.executable, "-c", lint, cwd=ROOT).stdout

"""Plugins as third parties write and install them."""

import runpy
import sys

import pytest
import torch

import stsenet
from helpers import COMMAND, ROOT, install_package, run_program
from stsenet.plugin import KINDS
from stsenet.registry.discovery import get_registry
from stsenet.registry.variants import resolve_variant
from stsenet.stages import Pooling

HOOK = "from stsenet.plugin import *\n@hookimpl\ndef {}():\n    return {}\n"
MEAN = "[Component('pooling', '{}', 'stsenet_plugins.pooling.statistics:MeanStd')]"


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Create a distribution's files as pip would. All of them use the same entry-point name."""

    def install_plugin(name, code, variants=None):
        module = f"{name}_{tmp_path.name}"
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (tmp_path / f"{name}-1.0.dist-info/entry_points.txt").write_text(f"[stsenet]\nplugin = {module}\n")
        if variants:
            (tmp_path / f"{name}.yaml").write_text(variants)
            code += HOOK.format("stsenet_variant_files", [str(tmp_path / f"{name}.yaml")])
        (tmp_path / f"{module}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        get_registry.cache_clear()

    yield install_plugin
    get_registry.cache_clear()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import absent_module", "No module named 'absent_module'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def stsenet_components(): pass", "declares nothing"),
        (HOOK.format("stsenet_componets", "[]"), "stsenet_componets"),
        (HOOK.format("stsenet_components", "1 / 0"), "ZeroDivisionError"),
        (HOOK.format("stsenet_components", MEAN.format("x") + " + " + MEAN.format("x")), "twice"),
        (HOOK.format("stsenet_variant_files", "['missing.yaml']"), "missing.yaml"),
    ],
)
def test_a_broken_plugin_is_reported_and_affects_no_other(install_plugin, run_cli, code, message):
    install_plugin("broken", code)
    install_plugin("working", HOOK.format("stsenet_components", MEAN.format("moments")))
    assert message in run_cli("plugins")
    assert "broken failed to load" in run_cli("list")
    assert stsenet.FrontEnd({"pooling": "moments"}).pooling.n_statistics == 2


def test_a_name_conflict_is_an_error_and_paper_is_unchanged(install_plugin, run_cli):
    before = resolve_variant("paper").to_dict()
    variants = "default: own\nvariants: {own: {pooling: mean}, paper: {head: linear}, no-se: {head: linear}}"
    install_plugin("other", HOOK.format("stsenet_components", MEAN.format("mean")), variants)
    assert resolve_variant("paper").to_dict() == resolve_variant(None).to_dict() == before
    assert resolve_variant("own").parts["pooling"].use == "other:mean"
    assert resolve_variant({"pooling": "other:mean"}).parts["pooling"].use == "other:mean"
    for ambiguous in ({"pooling": "mean"}, "no-se"):
        with pytest.raises(ValueError, match=r"Write stsenet:\S+ or other:"):
            resolve_variant(ambiguous)
    assert "stsenet:paper, other:paper" in run_cli("plugins")


def test_a_class_that_fails_to_import_is_named(install_plugin):
    install_plugin(
        "late", HOOK.format("stsenet_components", "[Component('head', 'late', 'absent_module:Head')]")
    )
    with pytest.raises(ValueError, match="absent_module:Head failed to load"):
        resolve_variant({"head": "late"})


def test_a_component_from_a_notebook():
    class Peak(Pooling):
        def __init__(self, spec, *, copy: float = 1.0):
            super().__init__(spec)
            self.gain = copy

        def forward(self, bands):
            return [self.gain * x.amax(3, keepdim=True) for x in bands]

    stsenet.register(Peak, "peak")
    stsenet.register(Peak, "peak")  # a cell is run again
    front = stsenet.FrontEnd({"pooling": {"use": "peak", "copy": 0}}, 2, 64)
    assert front(torch.randn(2, 2, 64)).equal(torch.zeros(2, 128, 1, 2))
    with pytest.raises(ValueError, match="Subclass one of"):
        stsenet.register(torch.nn.Linear, "plain")


def test_a_new_plugin_installs_is_listed_and_passes_its_tests(tmp_path, run_cli):
    run_cli("new-plugin", tmp_path / "My Filters")
    run_cli("new-plugin", tmp_path / "My Filters", expected_error="already exists")
    run_cli("new-plugin", tmp_path / "json", expected_error="taken")
    run_cli("new-plugin", tmp_path / "other", "--kind", "modle", expected_error="Did you mean 'model'")
    site = install_package(tmp_path / "My Filters", tmp_path / "site")
    assert run_program(*COMMAND, "list", path=site).stdout.count("my-filters") == 2
    assert (
        "14 passed"
        in run_program(sys.executable, "-m", "pytest", path=site, cwd=tmp_path / "My Filters").stdout
    )


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "spectral"])
def test_a_new_plugin_of_each_kind_passes_its_tests(tmp_path, monkeypatch, run_cli, install_plugin, kind):
    run_cli("new-plugin", tmp_path / f"my-{kind}", "--kind", kind)
    monkeypatch.syspath_prepend(tmp_path / f"my-{kind}")
    install_plugin("example", f"from my_{kind} import *")
    assert f"my-{kind}" in run_cli("list")
    assert "FAILED" not in run_cli("check", f"my-{kind}")
    tests = runpy.run_path(tmp_path / f"my-{kind}/tests/test_my_{kind}.py")
    if kind == "reader":
        assert "C4" in run_cli("inspect", tmp_path / "my-reader/my_reader/example.my_reader")
    elif kind in ("splitter", "metric"):
        assert run_cli("check", f"my-{kind}").count("passed") == 3
    else:
        tests["test_the_variant_builds"]()


def test_the_tutorials_package_installs_and_trains(tmp_path, table):
    site = install_package(ROOT / "docs/examples/stsenet-morlet", tmp_path / "site")
    assert run_program(*COMMAND, "check", "morlet", path=site).stdout.count("passed") == 13
    run_program(
        *COMMAND, "train", table, "--variant", "morlet", "--epochs", 1, "--out", tmp_path / "model", path=site
    )
    with pytest.raises(ValueError, match="Install the plugin 'stsenet-morlet'"):
        stsenet.load(tmp_path / "model")

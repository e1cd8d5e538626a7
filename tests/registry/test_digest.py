"""An edit to a component's code changes its digest, and nothing else does."""

import sys
from importlib import import_module

import pytest

import stsenet
from helpers import run_program
from stsenet.registry import digest
from stsenet.registry.variants import resolve_variant

NOTEBOOK = """
import numpy as np, torch
from stsenet.stages import Embedding

GAIN, UNUSED, NAMES, TAPS = 2, 0, {"a", "b", "c"}, np.ones(3)

def amplify(x, depth=1):
    return amplify(GAIN * x, depth - 1) if depth else x

class Helper(torch.nn.Module):
    @property
    def offset(self):
        return 5

class Mine(Embedding):
    @torch.no_grad()
    def forward(self, x):
        return [amplify(x) + Helper().offset + TAPS[0] for _ in NAMES][0] * 7
"""


def compute_digest(kind, factory):
    stsenet.register(factory, "mine")
    return digest.compute_variant_digest(
        resolve_variant({kind: ["mine"] if kind == "preprocess" else "mine"})
    )


def compute_notebook_digest(source):
    exec(source, namespace := {"__name__": "__main__"})
    return compute_digest("embedding", namespace["Mine"])


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("* 7", "* 8", True),
        ("= 2, 0", "= 3, 0", True),
        ("depth=1", "depth=2", True),
        ("return 5", "return 6", True),
        ("np.ones", "np.zeros", True),
        ("= 2, 0", "= 2, 1", False),
        ("class Mine", "\n# a comment\nclass Mine", False),
    ],
)
def test_an_edit_in_a_notebook(old, new, changes):
    assert (
        compute_notebook_digest(NOTEBOOK.replace(old, new)) != compute_notebook_digest(NOTEBOOK)
    ) == changes


def test_another_process_computes_the_same_digest():
    report = """
import stsenet, stsenet.registry.digest as digest, stsenet.registry.variants as variants
stsenet.register(Mine, "mine")
print(digest.compute_variant_digest(variants.resolve_variant({"embedding": "mine"})))"""
    assert run_program(sys.executable, "-c", NOTEBOOK + report).stdout.strip() == str(
        compute_notebook_digest(NOTEBOOK)
    )


@pytest.mark.parametrize(
    ("kind", "base"),
    [
        ("head", "stages.Head"),
        ("model", "interfaces.model.Model"),
        ("preprocess", "interfaces.transform.Transform"),
    ],
)
def test_an_edit_anywhere_in_a_package(tmp_path, monkeypatch, kind, base):
    (package := tmp_path / f"lab_{kind}").mkdir()
    source = f"import stsenet.{base.rpartition('.')[0]}\nclass Mine(stsenet.{base}): pass"
    (package / "__init__.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    before = compute_digest(kind, factory := import_module(package.name).Mine)
    (package / "helpers.py").write_text("GAIN = 2")
    assert compute_digest(kind, factory) != before


@pytest.mark.parametrize("is_editable", [True, False])
def test_built_in_code_counts_only_in_an_editable_install(tmp_path, monkeypatch, is_editable):
    variant, source = resolve_variant("paper"), tmp_path / "__init__.py"
    monkeypatch.setattr(sys.modules["stsenet_plugins"], "__file__", str(source))
    monkeypatch.setattr(digest, "LIBRARY_DIRECTORIES", () if is_editable else (str(tmp_path),))
    digests = []
    for text in ("GAIN = 1", "GAIN = 2"):
        source.write_text(text)
        digests.append(digest.compute_variant_digest(variant))
    assert (digests[0] != digests[1]) == is_editable

"""An edit to a component's code changes its digest, and nothing else does."""

import sys
from importlib import import_module, reload

import pytest

import stsenet
from stsenet.registry import digest
from stsenet.registry.variants import resolve_variant
from stsenet.stages import Embedding


def compute_digest(kind, factory):
    stsenet.register(factory, "mine")
    return digest.compute_variant_digest(
        resolve_variant({kind: ["mine"] if kind == "preprocess" else "mine"})
    )


def test_a_class_without_a_source_file_never_has_the_same_digest(monkeypatch):
    class InFunction(Embedding):
        pass

    in_notebook = type("InNotebook", (Embedding,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "InNotebook", in_notebook, raising=False)
    for factory in (InFunction, in_notebook, type("Generated", (Embedding,), {})):
        assert compute_digest("embedding", factory) != compute_digest("embedding", factory)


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
    module = import_module(package.name)
    before = compute_digest(kind, module.Mine)
    assert compute_digest(kind, reload(module).Mine) == before
    (package / "helpers.py").write_text("GAIN = 2")
    stale = compute_digest(kind, module.Mine)
    after = compute_digest(kind, reload(module).Mine)
    assert before != after != stale != before
    assert compute_digest(kind, module.Mine) == after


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

"""The manual says what the product does."""

import doctest
import re
import runpy
import shlex
import shutil
import sys

import numpy as np
import pytest
import torch
import yaml

import stsenet
from helpers import ROOT, run_program
from stsenet.registry.variants import resolve_variant
from stsenet.study.config import load_studies

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def list_blocks(page, *languages):
    """Return the language and the text of each code block in one of `languages`."""
    blocks = re.findall(r"```(\w*)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [(language, text) for language, text in blocks if language in languages]


def parametrize_pages(*languages):
    pages = [page for page in PAGES if not languages or list_blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def working_directory(table, tmp_path, monkeypatch):
    """A directory with the files that the examples name."""
    shutil.copytree(table.parent, tmp_path / "eeg")
    rows = table.read_text().splitlines()
    (tmp_path / "recordings.csv").write_text("\n".join([rows[0], *(f"eeg/{row}" for row in rows[1:5])]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    return tmp_path


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generate_pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python docs/generate.py`."


def test_the_manual_builds_and_covers_the_api(tmp_path):
    run_program(sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path)
    documented = re.findall(r'id="stsenet\.([\w.]+)"', (tmp_path / "api.html").read_text(encoding="utf-8"))
    interfaces = ["stages.Spectral", "interfaces.model.Model", "interfaces.transform.Transform"]
    assert {*stsenet.__all__, *interfaces, "interfaces.reader.Reader", "plugin.Component"} <= set(documented)
    tutorial = (tmp_path / "tutorial.html").read_text(encoding="utf-8")
    assert tutorial.count("data:image/png") == 3
    assert re.search(r"no-alpha .* worse", tutorial)


@parametrize_pages()
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@parametrize_pages("yaml")
def test_the_yaml_examples_are_valid(page, tmp_path):
    for _, text in list_blocks(page, "yaml"):
        (path := tmp_path / "example.yaml").write_text(text, encoding="utf-8")
        keys = yaml.safe_load(text)
        if "data" in keys:
            assert all(study.variants for study in load_studies(path).values())
        elif "variants" not in keys:  # a plugin's variant file, which the plugin's tests load
            assert stsenet.describe(path, n_chans=4, sfreq=128)["variant"]


def test_the_examples_of_the_api_print_what_they_show(working_directory):
    stsenet.train(
        {"data": {"path": "eeg/recordings.csv", "window_s": 4}, "variants": ["recommended"]}, "model"
    )
    runner, names = doctest.DocTestRunner(), {"np": np, "torch": torch}
    names |= {name: getattr(stsenet, name) for name in stsenet.__all__}
    tests = [
        doctest.DocTestParser().get_doctest(item.__doc__, names, name, None, 0)
        for name, item in names.items()
    ]
    attempted = {test.name for test in tests[2:] if runner.run(test).attempted}
    assert not runner.failures
    assert attempted >= {
        "ablate",
        "train",
        "predict",
        "inspect",
        "FrontEnd",
        "Classifier",
        "StreamingPredictor",
    }


@pytest.mark.parametrize("name", ["README.md", "docs/trained-models.md", "docs/python.md", "docs/plugins.md"])
def test_the_examples_run_in_order(name, working_directory, run_cli):
    """The commands of the plugin page install a package, and run with that package's tests."""
    namespace, executed_count = {}, 0
    languages = ["python"] if name == "docs/plugins.md" else ["python", "yaml", "sh"]
    for language, text in list_blocks(ROOT / name, *languages):
        if language == "python":
            exec(text, namespace)
            executed_count += 1
        elif language == "yaml":
            (working_directory / "study.yaml").write_text(text, encoding="utf-8")
        for line in re.findall("^stsenet (.*)", text * (language == "sh"), re.MULTILINE):
            command = shlex.split(line, comments=True)
            assert run_cli(*command, *(["--epochs", 1] if command[0] in ("ablate", "train") else []))
            executed_count += 1
    assert executed_count


def test_the_plugin_page_shows_its_package():
    shown = [text for _, text in list_blocks(ROOT / "docs/plugins.md", "python", "yaml")]
    for name in ("components.py", "__init__.py", "variants.yaml"):
        assert (ROOT / "docs/examples/stsenet-morlet/stsenet_morlet" / name).read_text() in shown


def test_the_changelog_gives_the_earlier_recommended():
    [text] = re.findall(r"`(\{extends: recommended.*?)`", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"))
    saved = stsenet.load(ROOT / "tests/model/format-2/recommended").variant
    assert resolve_variant(yaml.safe_load(text)).to_dict() == saved.to_dict()

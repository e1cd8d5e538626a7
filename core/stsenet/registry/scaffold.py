"""Write a new plugin package from the files in `template/`."""

import keyword
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from stsenet.errors import suggest_choice
from stsenet.files import write_atomically
from stsenet.plugin import KINDS
from stsenet.registry.discovery import LOCAL, get_registry, get_short_name

TEMPLATE_DIRECTORY = Path(__file__).with_name("template")
KINDS_WITHOUT_VARIANT = ("reader", "splitter", "metric")


def write_plugin(output_directory: Path, kind: str = "spectral") -> str:
    """Write a package with one working component and, if its `kind` belongs in one, a variant that uses it.

    `output_directory` is new or empty. Its name gives that of the package, the component and the variant,
    which is returned.
    """
    if kind not in KINDS:
        raise ValueError(f"There is no kind of component {kind!r}. {suggest_choice(kind, KINDS)}")
    output_directory = output_directory.resolve()
    name = _derive_package_name(output_directory, kind)
    module = name.replace("-", "_")
    templates = {  # path in the package -> its template
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/components.py": f"components/{kind}.py",
    }
    prefix = "component-" if kind in KINDS_WITHOUT_VARIANT else ""
    templates[f"{module}/__init__.py"] = f"{prefix}hooks.py"
    templates[f"tests/test_{module}.py"] = f"{prefix}tests.py"
    if kind not in KINDS_WITHOUT_VARIANT:
        templates[f"{module}/variants.yaml"] = "variants.yaml"
    if kind == "reader":
        templates[f"{module}/example.{module}"] = "reader-example"
    example = (TEMPLATE_DIRECTORY / f"components/{kind}.py.txt").read_text(encoding="utf-8")
    class_name, summary = re.findall(r"\nclass (\w+)", example)[0], example.partition(".")[0].lstrip('"')
    values = {"name": name, "module": module, "kind": kind, "class_name": class_name, "summary": summary}
    values["setting"] = f'["{name}"]' if kind == "preprocess" else f'"{name}"'
    for path, template in templates.items():
        text = (TEMPLATE_DIRECTORY / f"{template}.txt").read_text(encoding="utf-8")
        with write_atomically(output_directory / path) as temporary_path:
            temporary_path.write_text(Template(text).substitute(values), encoding="utf-8")
    return name


def _derive_package_name(directory: Path, kind: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", directory.name.lower()).strip("-")
    module = name.replace("-", "_")
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise ValueError(f"{directory} already exists. Name a new or empty directory.")
    if not module.isidentifier() or keyword.iskeyword(module):
        raise ValueError(
            f"{directory.name!r} is not a valid package name. Start it with a letter, as in stsenet-gabor."
        )
    existing = [*get_registry().get_variants(), *get_registry().get_components(kind), LOCAL, "tests"]
    if name in map(get_short_name, existing) or getattr(find_spec(module), "origin", None):
        raise ValueError(f"The name {name!r} is taken by a module, component or variant. Choose another.")
    return name

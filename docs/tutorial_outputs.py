"""A Sphinx extension that runs the tutorial on simulated recordings, and inserts each step's results."""

import io
import re
import shlex
import textwrap
from base64 import b64encode
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stsenet import cli
from stsenet.data.simulate import simulate_recordings

MAX_LINE_LENGTH = 100


def setup(app: Any) -> None:
    app.connect("source-read", insert_outputs)


def insert_outputs(app: Any, page_name: str, source: list[str]) -> None:
    if page_name == "tutorial":
        with TemporaryDirectory() as directory, chdir(directory):
            simulate_recordings("eeg")
            namespace: dict[str, Any] = {}
            source[0] = re.sub(
                r"(?s)```(\w+)\n(.*?)```",
                lambda block: block[0] + run_block(*block.groups(), namespace),
                source[0],
            )


def run_block(language: str, code: str, namespace: dict[str, Any]) -> str:
    """Return what the block prints and the PNG files that it writes, as Markdown."""
    earlier_images = set(Path().glob("*.png"))
    with redirect_stdout(io.StringIO()) as output:
        if language == "python":
            exec(code, namespace)
        elif language == "yaml":
            Path("study.yaml").write_text(code, encoding="utf-8")
        for line in code.splitlines() if language == "sh" else ():
            cli.app(shlex.split(line)[1:], standalone_mode=False)
    lines = (
        textwrap.fill(line.rstrip(), MAX_LINE_LENGTH) for line in output.getvalue().strip("\n").splitlines()
    )
    text = "\n\n```text\n{}\n```".format("\n".join(lines)) if output.tell() else ""
    for path in sorted(set(Path().glob("*.png")) - earlier_images):
        text += f"\n\n![{path.name}](data:image/png;base64,{b64encode(path.read_bytes()).decode()})"
    return text

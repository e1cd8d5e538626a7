import io
import json
import sys

import pytest

from helpers import COMMAND, run_program
from stsenet.cli import main


def list_imports(*args):
    lines = run_program(sys.executable, "-X", "importtime", "-m", "stsenet", *args).stderr.splitlines()
    return {line.split("|")[-1].strip() for line in lines}


@pytest.mark.parametrize("command", ["--help", "list", "plugins"])
def test_the_quick_commands_import_nothing_heavy(command):
    assert not {"torch", "numpy"} & list_imports(command)


def test_inspecting_a_table_imports_no_torch(table):
    assert "torch" not in list_imports("inspect", table)


def test_a_cp1252_stream_takes_tables_and_greek_letters(table, monkeypatch, tmp_path):
    (tmp_path / "table.csv").write_text(
        f"path,subject,label\n{table.parent}/s01_rest.edf,τ,é", encoding="utf-8"
    )
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "argv", ["stsenet", "inspect", str(tmp_path / "table.csv")])
    with pytest.raises(SystemExit) as exit_info:
        main()
    text = stream.buffer.getvalue().decode("cp1252")
    assert (exit_info.value.code, "\\u03c4" in text, "é" in text, "\\u2500" in text) == (0, True, True, False)


def test_describe(run_cli, tmp_path):
    text = run_cli("describe", "paper", "--n-chans", 18, "--plot", tmp_path / "bands.png")
    assert "340,645 trainable parameters, 53,770 in the front-end" in text
    assert (tmp_path / "bands.png").stat().st_size > 10_000
    stages = json.loads(run_cli("describe", "--json"))["stages"]
    assert stages[1]["outputs"] == [[9, 19, n] for n in (320, 160, 80, 40, 40)]
    run_cli("describe", "--sfreq", 200, expected_error="Resample to 256 Hz")


def test_inspect(run_cli, table):
    assert json.loads(run_cli("inspect", table, "--json"))["windows"] == 8 * 2 * 4
    assert "C3" in run_cli("inspect", table.with_name("s01_rest.edf"))
    assert "s08" in run_cli("inspect", table)


def test_check(run_cli):
    assert run_cli("check", "none", "--stage", "gcse").count("passed") == 12
    run_cli("check", "sinnc", expected_error="Did you mean 'sinc'")


def test_bad_input_gives_a_message_and_no_traceback(tmp_path):
    result = run_program(*COMMAND, "inspect", tmp_path / "lost\x1b[2J.edf", check=False)
    assert (result.returncode, result.stderr) == (
        1,
        f"Error: {tmp_path / 'lost'}\\x1b[2J.edf does not exist.\n",
    )

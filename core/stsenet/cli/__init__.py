"""The command. It parses and prints, and each subcommand imports what it needs when it runs."""

import errno
import io
import os
import sys

import typer

import stsenet
from stsenet.cli import catalogue, models, studies
from stsenet.errors import escape_control_codes

app = typer.Typer(
    help="Assemble spectral EEG networks from plugins, and find out which parts matter.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _commands in (studies, models, catalogue):
    app.add_typer(_commands.app)


@app.callback(invoke_without_command=True)
def _print_version(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        typer.echo(stsenet.__version__)


def main() -> None:
    """Bad input and a full disk end in a message. STSENET_DEBUG=1 shows the traceback."""
    for stream in (sys.stdout, sys.stderr):  # a redirected stream on Windows is cp1252, which lacks τ
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        if os.environ.get("STSENET_DEBUG"):
            raise
        hint = " Nothing that was finished is lost." if getattr(error, "errno", None) == errno.ENOSPC else ""
        sys.exit(escape_control_codes(f"Error: {str(error) or 'out of memory.'}{hint}"))

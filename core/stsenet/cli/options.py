"""The options that several subcommands share."""

from typing import Annotated

from typer import Option

Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
ArrayRate = Annotated[float | None, Option("--sfreq", help="The rate of files that state none, in Hz.")]
Unit = Annotated[str | None, Option(help="The unit of files that state none: V, mV or uV.")]
WindowS = Annotated[float | None, Option(help="The length of a window, in seconds.")]

"""The subcommands that take a trained model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import stsenet
from stsenet.cli.options import ArrayRate, Device, Overwrite, Unit
from stsenet.cli.printing import print_text
from stsenet.files import check_output_path, write_atomically

app = Typer()
Model = Annotated[Path, Argument(help="The directory that `train` wrote.")]
Files = Annotated[list[Path], Argument(help="Recordings.")]
StepS = Annotated[float | None, Option(help="Seconds between sliding windows. By default, as in training.")]
Out = Annotated[Path, Option(help="The file to write.")]


@app.command()
def predict(
    model: Model,
    files: Files,
    out: Out,
    sfreq: ArrayRate = None,
    unit: Unit = None,
    step_s: StepS = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write each window's probabilities or predicted value, and any alarms, as CSV or TSV."""
    from stsenet.report.csv_text import encode_csv

    check_output_path(out, overwrite)
    table = stsenet.predict(model, files, sfreq=sfreq, unit=unit, step_s=step_s, device=device, progress=True)
    with write_atomically(out) as path:
        path.write_bytes(encode_csv(table, separator="\t" if out.suffix.lower() == ".tsv" else ","))
    alarms = f", with {table.alarm.sum()} alarms" if "alarm" in table else ""
    print_text(f"{len(table)} windows are in {out}{alarms}.")
    if unscored_count := table.iloc[:, 2].isna().sum():
        print_text(
            f"{unscored_count} of them have no score: a channel is flat, saturated or dead, or the "
            "amplitude is far from that in training. `stsenet inspect` on a file names such channels."
        )


@app.command()
def embed(
    model: Model,
    files: Files,
    out: Out,
    sfreq: ArrayRate = None,
    unit: Unit = None,
    step_s: StepS = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write the front-end's features for each window, as NPZ."""
    import numpy as np

    check_output_path(out, overwrite)
    arrays = stsenet.embed(model, files, sfreq=sfreq, unit=unit, step_s=step_s, device=device, progress=True)
    with write_atomically(out) as path, path.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
    print_text(f"Features of the shape {arrays['features'].shape} are in {out}.")


@app.command()
def export(
    model: Model,
    out: Out,
    n_times: Annotated[
        int | None, Option(help="Samples in a window, if not those it was trained on.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as ONNX, with a free batch size."""
    stsenet.export(model, out, n_times=n_times, overwrite=overwrite)
    print_text(f"{out} is written, and agrees with the model in ONNX Runtime.")

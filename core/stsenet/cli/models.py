"""The subcommands that take a trained model."""

from pathlib import Path
from typing import Annotated, Any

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
    out: Annotated[Path | None, Option(help="The CSV or TSV file for the windows.")] = None,
    events: Annotated[
        Path | None, Option(help="A detector's events as SzCORE's TSV. With several recordings, a directory.")
    ] = None,
    plot: Annotated[Path | None, Option(help="A picture of a detector's score and events.")] = None,
    sfreq: ArrayRate = None,
    unit: Unit = None,
    step_s: StepS = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write each window's probabilities or predicted value, any alarms, and a detector's events."""
    from stsenet.report.csv_text import encode_csv
    from stsenet.report.data import format_count

    targets = [path.resolve() for path in (out, events, plot) if path]
    if not targets or len(set(targets)) < len(targets):
        raise ValueError("Give at least one of --out, --events and --plot, each with a different path.")
    if out:
        check_output_path(out, overwrite)
    options: dict[str, Any] = {"sfreq": sfreq, "unit": unit, "step_s": step_s, "device": device}
    table = stsenet.predict(
        model, files, progress=True, events=events, plot=plot, overwrite=overwrite, **options
    )
    if out:
        with write_atomically(out) as path:
            path.write_bytes(encode_csv(table, separator="\t" if out.suffix.lower() == ".tsv" else ","))
        alarms = f", with {table.alarm.sum()} alarms" if "alarm" in table else ""
        print_text(f"{len(table)} windows are in {out}{alarms}.")
    if "events" in table.attrs:
        locations = " and ".join(str(path) for path in (events or out, plot) if path)
        print_text(f"The model found {format_count(len(table.attrs['events']), 'event')}: see {locations}.")
    if unscored_count := table.iloc[:, 2].isna().sum():
        print_text(
            f"{unscored_count} of {len(table)} windows have no score: a channel is flat, saturated or dead, "
            "or the amplitude is far from that in training. `stsenet inspect` on a file names such channels."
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

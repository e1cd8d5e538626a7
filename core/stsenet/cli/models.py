"""The subcommands that take a trained model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import stsenet
from stsenet.cli.options import ArrayRate, Device, Overwrite, Unit
from stsenet.cli.printing import print_table, print_text
from stsenet.files import check_output_path, write_atomically

app = Typer()
Model = Annotated[Path, Argument(help="The directory that `train` wrote.")]
Files = Annotated[list[Path], Argument(help="Recordings, a directory, a table or a study file.")]
StepS = Annotated[float | None, Option(help="Seconds between sliding windows. By default, as in training.")]
Out = Annotated[Path, Option(help="The file to write.")]


@app.command()
def predict(
    model: Model,
    files: Files,
    out: Annotated[Path | None, Option(help="The CSV or TSV file for the windows.")] = None,
    events: Annotated[
        Path | None,
        Option(help="A detector's events, or runs of one class (.txt or .tsv). For several, a directory."),
    ] = None,
    subjects: Annotated[Path | None, Option(help="The CSV file for each subject's prediction.")] = None,
    plot: Annotated[Path | None, Option(help="A picture of the outputs over time.")] = None,
    sfreq: ArrayRate = None,
    unit: Unit = None,
    step_s: StepS = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Predict each window, event or subject. If the input has labels, print the scores."""
    from stsenet.report.csv_text import write_table
    from stsenet.report.data import format_count

    targets = [path for path in (out, events, subjects, plot) if path]
    if len({path.resolve() for path in targets}) < len(targets):
        raise ValueError("Give --out, --events, --subjects and --plot each a different path.")
    if out:
        check_output_path(out, overwrite)
    options: dict[str, Any] = {"sfreq": sfreq, "unit": unit, "step_s": step_s, "device": device}
    options |= {"events": events, "subjects": subjects, "plot": plot, "overwrite": overwrite}
    table = stsenet.predict(model, files, progress=True, **options)
    if scores := table.attrs.get("scores"):
        rows = [
            [row["score"], *(f"{row[key]:.3f}".replace("nan", "") for key in list(row)[1:4])]
            for row in scores
        ]
        print_table(
            [["score", "value", "95% interval from", "to"], *rows],
            f"On {format_count(scores[0]['subjects'], 'subject')}",
        )
    if out:
        write_table(table, out)
    counts = [format_count(len(table), "window")]
    counts += [format_count(table.alarm.sum(), "alarm")] if "alarm" in table else []
    counts += [format_count(len(table.attrs["events"]), "event")] if "events" in table.attrs else []
    destination = (
        f"see {', '.join(map(str, targets))}" if targets else "write them with --out, --events or --subjects"
    )
    print_text(f"{', with '.join(counts)}: {destination}.")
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

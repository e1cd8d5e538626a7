"""The subcommands that take recordings and variants."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import stsenet
from stsenet.cli.options import ArrayRate, Device, Json, Overwrite, Unit, WindowS
from stsenet.cli.printing import print_facts, print_table, print_text

SUMMARY_WIDTH = 100

app = Typer()
StudyPath = Annotated[
    Path, Argument(help="A study file, a recordings table, a window set or a patient directory.")
]
Epochs = Annotated[int | None, Option(help="In place of the study's train.epochs.")]
Variants = Annotated[
    list[str] | None,
    Option("--variant", help="Run only this: one of the study's, a name or a file. Repeatable."),
]


@app.command()
def demo(
    out: Annotated[Path, Option(help="The directory for the study and its results.")] = Path("stsenet-demo"),
    task: Annotated[
        str, Option(help="classification, seizure-detection or seizure-prediction.")
    ] = "classification",
) -> None:
    """Run a small ablation on simulated EEG."""
    from stsenet.study.demo import write_demo
    from stsenet.study.output_directory import check_output_directory

    check_output_directory(out)
    study = write_demo(out, task)
    print_text(f"The data are simulated. The study is {study}.")
    ablate(study, out)


@app.command()
def ablate(
    study: StudyPath,
    out: Annotated[
        Path | None, Option(help="The directory for the results. Finished runs in it are reused.")
    ] = None,
    variant: Variants = None,
    epochs: Epochs = None,
    window_s: WindowS = None,
    folds: Annotated[int | None, Option(help="In place of the study's folds.")] = None,
    jobs: Annotated[
        int | None, Option(help="How many runs execute at once. By default, as many as the machine allows.")
    ] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")] = None,
    device: Device = "auto",
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything and estimate the time.")] = False,
) -> None:
    """Compare variants. Without a study file, leave out each stage in turn."""
    if out is None and not dry_run:
        raise ValueError("Say where the results go, as in --out results.")
    overrides = _collect_overrides(variant, epochs, window_s, folds)
    summary = stsenet.ablate(
        study, out, jobs=jobs, scheduler=scheduler, device=device, dry_run=dry_run, overrides=overrides
    )
    _print_summary(summary)
    if out is not None and not dry_run:
        print_text(f"The report is {out / 'report.html'}.")
        if summary.failed_runs.any():
            print_text(f"Some runs failed: see {out / 'results.csv'}. The same command tries them again.")
            raise Exit(1)


@app.command()
def report(directory: Annotated[Path, Argument(help="The output directory of `ablate`.")]) -> None:
    """Rebuild a study's tables and figures from its stored predictions."""
    _print_summary(stsenet.rebuild_report(directory))
    print_text(f"The report is {directory / 'report.html'}.")


@app.command()
def train(
    study: StudyPath,
    out: Annotated[Path, Option(help="The directory for the model.")],
    variant: Annotated[str | None, Option(help="In place of the study's first variant.")] = None,
    dataset: Annotated[str | None, Option(help="The one to train on, if the study has several.")] = None,
    initial_model: Annotated[Path | None, Option("--from", help="A saved model to fine-tune.")] = None,
    freeze: Annotated[
        list[str] | None, Option(help="With --from, a stage that keeps its weights. Repeatable.")
    ] = None,
    epochs: Epochs = None,
    window_s: WindowS = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Fit a study's first variant on all its data, or fine-tune a saved model."""
    model = stsenet.train(
        study,
        out,
        device=device,
        overwrite=overwrite,
        overrides=_collect_overrides([variant] if variant else None, epochs, window_s) | {"dataset": dataset},
        initial_model=initial_model,
        freeze=[stage.strip() for stages in freeze or () for stage in stages.split(",")],
    )
    classes = f" Its classes are: {', '.join(model.labels)}." if model.labels else ""
    print_text(f"{model.variant.name} is saved in {out}.{classes}")


@app.command()
def inspect(
    path: Annotated[Path, Argument(help="A recording, a table, a patient directory or a study file.")],
    as_json: Json = False,
    window_s: WindowS = None,
    sfreq: ArrayRate = None,
    unit: Unit = None,
) -> None:
    """Show what a path holds, and what would be left out and why."""
    facts = stsenet.inspect(path, window_s=window_s, sfreq=sfreq, unit=unit)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        print_facts(facts)


def _print_summary(summary: Any) -> None:
    finding, _, notes = summary.attrs["answer"].partition("\n")
    print_text(f"\n{finding}\n")
    for rows in summary.attrs["tables"]:
        print_table(rows, max_width=SUMMARY_WIDTH)
    if notes:
        print_text(notes)


def _collect_overrides(
    variants: list[str] | None, epochs: int | None, window_s: float | None, folds: int | None = None
) -> dict[str, Any]:
    given = {"variants": variants or None, "train.epochs": epochs, "data.window_s": window_s, "folds": folds}
    return {key: value for key, value in given.items() if value is not None}

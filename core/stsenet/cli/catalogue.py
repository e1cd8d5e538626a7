"""The subcommands about components, variants and plugins."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import stsenet
from stsenet.cli.options import Json, Overwrite, WindowS
from stsenet.cli.printing import print_facts, print_table, print_text
from stsenet.files import check_output_path
from stsenet.plugin import KINDS
from stsenet.registry.discovery import BUILT_IN, get_display_name, get_registry
from stsenet.registry.yamlfile import parse_yaml

app = Typer()


@app.command("list")
def list_catalogue() -> None:
    """List the components and the named variants."""
    registry = get_registry()
    components = [
        (kind, get_display_name(name, registry.get_components(kind)), component.summary)
        for kind in KINDS
        for name, component in registry.get_components(kind).items()
    ]
    print_table([("kind", "component", "summary"), *components])
    definitions, default = registry.get_variants(), registry.get_setting("default")
    variants = [
        (
            f"{default} (default)"
            if name == f"{BUILT_IN}:{default}"
            else get_display_name(name, definitions),
            definition.settings.get("summary"),
        )
        for name, definition in definitions.items()
    ]
    print_table([("variant", "summary"), *variants])
    if failed := [plugin.distribution for plugin in registry.plugins if plugin.error]:
        print_text(f"{', '.join(failed)} failed to load. `stsenet plugins` shows the error.")


@app.command("describe")
def describe_variant(
    variant: Annotated[str | None, Argument(help="A name, a YAML file or a saved model.")] = None,
    n_chans: Annotated[int, Option("--n-chans", "--channels", help="The number of channels.")] = 19,
    channel_names: Annotated[str, Option(help="Their names, such as C3,C4, for steps that name some.")] = "",
    sfreq: Annotated[float, Option(help="The sampling rate, in Hz.")] = 256,
    window_s: WindowS = None,
    plot: Annotated[Path | None, Option(help="Draw each band's frequency response into this file.")] = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Show a variant's steps, shapes, bands, parameters and cost, and what a model was trained on."""
    names = [name.strip() for name in channel_names.split(",") if name.strip()]
    facts = stsenet.describe(variant, n_chans=n_chans, sfreq=sfreq, window_s=window_s, channel_names=names)
    if plot:
        check_output_path(plot, overwrite)
        stsenet.plot_bands(variant, plot, n_chans=facts["input"][0], sfreq=sfreq)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        _print_description(facts)


def _print_description(facts: dict[str, Any]) -> None:
    print_text(": ".join(filter(None, (facts["variant"], facts["summary"]))))
    if "training" in facts:
        print_facts(facts["training"])
    if steps := [_format_component(step) for step in facts["preprocess"]]:
        print_text()
        print_table([("preprocessing step", "options"), *steps])
    print_text(f"For one window of {' × '.join(map(str, facts['input']))} at {facts['sfreq']:g} Hz:\n")
    stages = [
        (
            row["stage"],
            *_format_component(row),
            _format_shapes(row["outputs"]) if row["outputs"] else "",
            "" if row["parameters"] is None else f"{row['parameters']:,}",
        )
        for row in facts["stages"]
    ]
    print_table([("stage", "component", "options", "output", "parameters"), *stages])
    if bands := [
        (b["name"], f"{b['low_hz']:.4g}", f"{b['high_hz']:.4g}", b["stride"]) for b in facts["bands"]
    ]:
        print_table([("band", "from Hz", "to Hz", "stride"), *bands])
    if facts["parameters"] is None:
        return print_text("It is a scikit-learn estimator, whose parameters are not counted here.")
    in_frontend = f", {facts['frontend_parameters']:,} in the front-end" if bands else ""
    print_text(f"{facts['parameters']:,} trainable parameters{in_frontend}.")
    print_text(f"One window takes {facts['mflop']:g} MFLOP, and {facts['milliseconds']:g} ms here.")


def _format_component(row: dict[str, Any]) -> tuple[str, str]:
    options = ", ".join(f"{key}={value}" for key, value in row["options"].items() if value is not None)
    return row["use"].removeprefix(f"{BUILT_IN}:"), options


def _format_shapes(shapes: list[list[int]]) -> str:
    """The bands' shapes differ only in their last axis."""
    lengths = [str(shape[-1]) for shape in shapes]
    last_axis = ", ".join(lengths) if len(set(lengths)) > 1 else lengths[0]
    return " × ".join([*map(str, shapes[0][:-1]), last_axis])


@app.command("plugins")
def list_plugins() -> None:
    """List the installed plugins, with the error of any that failed to load."""
    registry = get_registry()
    rows = [
        (
            p.distribution,
            p.version,
            p.module,
            len(p.components),
            len(p.variants),
            "failed" if p.error else "loaded",
        )
        for p in registry.plugins
    ]
    print_table([("plugin", "version", "module", "components", "variants", "state"), *rows])
    for plugin in (plugin for plugin in registry.plugins if plugin.error):
        print_text(f"{plugin.distribution} failed to load: {plugin.error}")
    for names in registry.list_name_conflicts():
        print_text(f"These share a short name, so write them in full: {', '.join(names)}")


@app.command("new-plugin")
def create_plugin(
    directory: Annotated[Path, Argument(help="A new directory. Its name becomes the package's.")],
    kind: Annotated[str, Option(help=f"The kind of component: {', '.join(KINDS)}.")] = "spectral",
) -> None:
    """Start a plugin package, with one working component and a variant that uses it."""
    from stsenet.registry.scaffold import write_plugin

    name = write_plugin(directory, kind)
    print_text(f"The plugin is in {directory}. Next:\n")
    print_text(f'  pip install -e "{directory.absolute()}[test]"\n  stsenet check {name}')


@app.command("check")
def run_checks(
    name: Annotated[str, Argument(help="A component, as `list` shows it.")],
    kind: Annotated[
        str | None, Option("--kind", "--stage", help="Its kind, if several have that name.")
    ] = None,
    option: Annotated[
        list[str] | None, Option(help="KEY=VALUE, an option of the component. A reader takes path=FILE.")
    ] = None,
) -> None:
    """Run the conformance checks on a component."""
    from stsenet.testing import component_checks

    checks, failure_count = component_checks(name, kind, **dict(map(_parse_option, option or ()))), 0
    for check in checks:
        try:
            check()
            print_text(f"passed  {check}")
        except AssertionError as error:
            print_text(f"FAILED  {check}: {error}")
            failure_count += 1
    for factory in dict.fromkeys(check.subject.factory for check in checks):
        for skipped in getattr(factory, "skipped_checks", ()):
            print_text(f"skipped {factory.__name__}-{skipped}, which it declares not to apply")
    raise Exit(1 if failure_count else 0)


def _parse_option(text: str) -> tuple[str, Any]:
    key, separator, value = text.partition("=")
    if not separator:
        raise ValueError(f"--option takes KEY=VALUE, such as hz=50, and not {text!r}.")
    return key, parse_yaml(value.encode(), f"--option {key}")

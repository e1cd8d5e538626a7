from pathlib import Path

from stsenet.plugin import Component, hookimpl


@hookimpl
def stsenet_components() -> list[Component]:
    return [Component("spectral", "morlet", "stsenet_morlet.components:Morlet", "Morlet wavelet envelopes")]


@hookimpl
def stsenet_variant_files() -> list[Path]:
    return [Path(__file__).with_name("variants.yaml")]

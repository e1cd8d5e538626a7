"""The built-in components and variants, declared as any other plugin declares its own."""

from pathlib import Path

from stsenet.plugin import Component, hookimpl
from stsenet_plugins import (
    context,
    embedding,
    gcse,
    head,
    models,
    pooling,
    preprocess,
    spectral,
    splitters,
    temporal,
)

# kind -> (name, class relative to this package, summary)
CATALOGUE = {
    "embedding": embedding.COMPONENTS,
    "spectral": spectral.COMPONENTS,
    "temporal": temporal.COMPONENTS,
    "gcse": gcse.COMPONENTS,
    "pooling": pooling.COMPONENTS,
    "head": head.COMPONENTS,
    "context": context.COMPONENTS,
    "preprocess": preprocess.COMPONENTS,
    "model": models.COMPONENTS,
    "splitter": splitters.COMPONENTS,
}


@hookimpl
def stsenet_components() -> list[Component]:
    return [
        Component(kind, name, f"{__name__}.{target}", summary)
        for kind, rows in CATALOGUE.items()
        for name, target, summary in rows
    ]


@hookimpl
def stsenet_variant_files() -> list[Path]:
    """A wheel holds `registry.yaml` in this package, and an editable install at the repository's root."""
    packaged = Path(__file__).with_name("registry.yaml")
    networks = packaged if packaged.exists() else packaged.parents[2] / packaged.name
    return [networks, Path(models.__file__).with_name("variants.yaml")]


@hookimpl
def stsenet_checkpoint_converters() -> list[str]:
    return [f"{__name__}.original:convert_checkpoint"]

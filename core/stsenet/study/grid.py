"""Sweep a study's variants over a grid of components, options, preprocessing and training settings."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from stsenet.data.windows.windowing import Windowing
from stsenet.errors import suggest_choice
from stsenet.registry.discovery import get_short_name
from stsenet.registry.parts import Part, resolve_part
from stsenet.registry.schema import validate_settings
from stsenet.registry.variants import PART_KINDS, Variant, resolve_steps, resolve_variant
from stsenet.registry.yamlfile import get_location
from stsenet.training.estimator import Estimator
from stsenet.training.settings import TrainingSettings

MAX_VARIANTS = 1000
AXES = (*PART_KINDS, "align", "model", "preprocess", "train")


@dataclass(frozen=True)
class VariantConfig:
    """A variant with the training settings and the study's steps that apply to it.

    `grid_base` is the name of the variant that a grid derived it from, if any.
    """

    variant: Variant
    training: TrainingSettings
    study_steps: tuple[Part, ...]
    grid_base: str = ""

    @property
    def name(self) -> str:
        return self.variant.name

    def merge_steps(self) -> Variant:
        """Return the variant with the study's steps in front of its own."""
        return replace(self.variant, preprocess=(*self.study_steps, *self.variant.preprocess))

    def list_declared(self, attribute: str) -> tuple[str, ...]:
        """Return the `libraries` or the `citations` that the components declare."""
        factories = (part.factory for part in self.merge_steps().list_components())
        return tuple(item for factory in factories for item in getattr(factory, attribute, ()))

    def add_steps(self, windowing: Windowing, *, causal: bool) -> Windowing:
        """Append the study's steps, the variant's, and those that its components ask for."""
        from stsenet.model.preprocess import add_variant_steps  # `inspect` on a table needs no torch

        return add_variant_steps(windowing, self.merge_steps(), causal=causal)

    def create_estimator(self, ica: bool | None, **fine_tuning: Any) -> Estimator:
        """Return the estimator that trains the variant, with the options of `create_estimator`."""
        from stsenet.training.variant_estimator import create_estimator

        ica = self.variant.uses_ica(ica)
        return create_estimator(self.merge_steps(), self.training, ica=ica, **fine_tuning)

    def measure_context_reach(self, windowing: Windowing) -> tuple[float, float]:
        """Return the most seconds from a window to one that its context reads: any, and the nearest."""
        if "context" not in self.variant.parts:
            return 0.0, 0.0
        from stsenet.model.network import Network

        shape = len(windowing.output_channels), windowing.sfreq
        context = Network(self.variant, *shape, n_times=windowing.n_times).context
        return context.reach_s, min(context.reach_s, context.max_spacing_s)

    def serialize(self) -> str:
        """Return text that is equal for two configurations if they differ in their names alone."""
        return json.dumps([self.merge_steps().to_dict(), self.training.model_dump()])


def expand_grid(bases: Sequence[VariantConfig], grid: Mapping[str, Sequence[Any]]) -> list[VariantConfig]:
    """Return the bases, and then each base at every point of the grid that makes a new variant.

    Parameters
    ----------
    bases : sequence of VariantConfig
        The study's variants.
    grid : mapping
        Lists of values under ``stage``, ``stage.option``, ``model``, ``model.option``, ``train.setting``,
        ``preprocess``, ``preprocess.option`` or ``preprocess.step.option``. An option is swept in the
        variants that have it.
    """
    _check_grid(grid, len(bases))
    keys = sorted(grid, key=lambda key: key.partition(".")[2] not in ("", "use"))  # components come first
    configs, applied_keys = {base.serialize(): base for base in bases}, set()
    points = []
    for base, values in product(bases, product(*(grid[key] for key in keys))):
        config, labels = base, []
        for key, value in zip(keys, values, strict=True):
            if changed := _apply_value(config, key, value, get_location(grid, key)):
                config = changed
                labels.append(f"{key}={value if isinstance(value, str) else json.dumps(value)}")
                applied_keys.add(key)
        if configs.setdefault(config.serialize(), config) is config and config is not base:
            variant = replace(config.variant, name=f"{base.name} [{', '.join(labels)}]", summary="")
            points.append(replace(config, variant=variant, grid_base=base.name))
    for key in (key for key in keys if key not in applied_keys):
        _apply_value(bases[0], key, grid[key][0], get_location(grid, key), force=True)
        raise ValueError(f"{get_location(grid, key)}grid: no variant has {key}. Add its component first.")
    return [*bases, *points]


def _check_grid(grid: Mapping[str, Sequence[Any]], base_count: int) -> None:
    if grid and (variant_count := base_count * math.prod(map(len, grid.values()))) > MAX_VARIANTS:
        raise ValueError(
            f"{get_location(grid, next(iter(grid)))}the grid makes {variant_count:,} variants, and the limit "
            f"is {MAX_VARIANTS:,}. Sweep fewer values, or split the study."
        )
    for key in grid:
        if (axis := key.partition(".")[0]) not in AXES or key == "train":
            raise ValueError(
                f"{get_location(grid, key)}grid: {key!r} is no stage, stage.option or train.setting. "
                + suggest_choice(axis, AXES)
            )


def _apply_value(
    config: VariantConfig, key: str, value: Any, where: str, force: bool = False
) -> VariantConfig | None:
    """Return None if the variant lacks the option, or with `force` raise the error that explains why."""
    axis, _, option = key.partition(".")
    variant = config.variant
    try:
        if axis == "train":
            settings = validate_settings(TrainingSettings, {**dict(config.training), option: value}, "train.")
            return replace(config, training=settings)
        if axis == "preprocess":
            return _apply_to_steps(config, option, value)
        part = variant.model if axis == "model" else variant.parts.get(axis)
        can_add = key == "model" or (key in ("context", "context.use", "align") and not variant.model)
        applies = (option in ("", "use") or part.has_option(option)) if part else can_add
        if not applies and not force:
            return None
        change = {"name": variant.name, "extends": variant, axis: {option: value} if option else value}
        return replace(config, variant=resolve_variant(change))
    except ValueError as error:
        raise ValueError(f"{where}grid: {error}") from None


def _apply_to_steps(config: VariantConfig, dotted_option: str, value: Any) -> VariantConfig | None:
    """Replace the variant's own steps, or set an option in every step that has it, the study's too."""
    if not dotted_option:
        steps = value if isinstance(value, list | tuple) else [] if value in (None, "none") else [value]
        return replace(config, variant=replace(config.variant, preprocess=resolve_steps(steps)))
    step_name, _, option = dotted_option.rpartition(".")

    def has_option(step: Part) -> bool:
        return step_name in ("", get_short_name(step.use)) and step.has_option(option)

    def set_option(steps: Sequence[Part]) -> tuple[Part, ...]:
        return tuple(
            resolve_part("preprocess", {option: value}, base=step) if has_option(step) else step
            for step in steps
        )

    if not any(map(has_option, config.merge_steps().preprocess)):
        return None
    variant = replace(config.variant, preprocess=set_option(config.variant.preprocess))
    return replace(config, variant=variant, study_steps=set_option(config.study_steps))

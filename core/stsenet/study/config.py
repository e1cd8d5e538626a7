"""Validate all of a study, and fill in the defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from stsenet.data.ingestion import Labeler
from stsenet.errors import collect_errors, suggest_choice
from stsenet.registry.discovery import BUILT_IN, get_registry
from stsenet.registry.parts import Part, resolve_part, resolve_part_list
from stsenet.registry.schema import STRICT, validate_settings
from stsenet.registry.variants import Variant, resolve_steps, resolve_variant
from stsenet.registry.yamlfile import LocatedDict, get_location, update_mapping
from stsenet.statistics.comparison import CHANCE
from stsenet.study.grid import MAX_VARIANTS, VariantConfig, expand_grid
from stsenet.study.study_file import StudyFile, StudyLike, read_study_files
from stsenet.tasks.catalogue import get_task, validate_task_settings
from stsenet.tasks.task import Task
from stsenet.training.estimator import Estimator
from stsenet.training.postprocessor import Postprocessor


class ComparisonSettings(BaseModel):
    """The keys that say what is compared. Their items are validated as variants and grid axes."""

    model_config = STRICT

    variants: list[Any] | None = Field(default=None, min_length=1, max_length=MAX_VARIANTS)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


@dataclass(frozen=True)
class StudyConfig:
    """A validated study.

    Attributes
    ----------
    task : Task
    settings : TaskSettings
        The keys of the task.
    data_path : pathlib.Path
        The table or directory of the recordings.
    preprocess, metrics : tuple of Part
        The steps that all variants and references share, and the further scores.
    variants : tuple of VariantConfig
        With the grid expanded. The first is the baseline.
    comparison : dict
        The keys ``preprocess``, ``variants`` and ``grid`` as JSON data, with every option filled in.
    is_selection : bool
        Whether `variants` are only some of those that `comparison` defines.
    """

    task: Task
    settings: Any
    data_path: Path
    preprocess: tuple[Part, ...]
    metrics: tuple[Part, ...]
    variants: tuple[VariantConfig, ...]
    comparison: dict[str, Any]
    is_selection: bool

    @property
    def labeler(self) -> Labeler:
        return self.task.labeler(self.settings, self.task.objective)

    @property
    def references(self) -> list[Estimator]:
        return [*self.settings.references, *self.task.references]

    @property
    def postprocessor(self) -> Postprocessor:
        return self.task.postprocessor(self.settings)


def load_study(source: StudyLike, overrides: Mapping[str, Any] | None = None, **options: bool) -> StudyConfig:
    """As `load_studies`, for a study with one data set."""
    configs = load_studies(source, overrides, **options)
    if len(configs) > 1:
        raise ValueError(
            f"This takes one of the data sets {', '.join(configs)}. Give its path or, to `train`, --dataset."
        )
    return next(iter(configs.values()))


def load_studies(
    source: StudyLike, overrides: Mapping[str, Any] | None = None, *, default_variants: bool = True
) -> dict[str, StudyConfig]:
    """Validate a study, as one for each data set by name. All errors of a data set are reported at once.

    Parameters
    ----------
    source : path or mapping
        A study file, its content, a recordings table or a patient directory.
    overrides : mapping, optional
        Values that replace the study's, under keys such as ``"train.epochs"``. ``"variants"`` selects
        among the study's own variants first, and then among the registered ones. ``"dataset"`` selects
        one of the data sets.
    default_variants : bool
        Whether a study without variants gets the default ones, which import torch.
    """
    overrides = dict(overrides or {})
    selection, name = overrides.pop("variants", None), overrides.pop("dataset", None)
    studies = read_study_files(source, overrides)
    if name is not None and name not in studies:
        raise ValueError(f"The study has no data set {name!r}. {suggest_choice(name, filter(None, studies))}")
    studies = studies if name is None else {"": studies[name]}
    configs = {name: _validate_study(study, selection, default_variants) for name, study in studies.items()}
    if len({tuple(variant.name for variant in config.variants) for config in configs.values()}) > 1:
        raise ValueError("The grid gives the data sets different variants. Sweep only steps that all have.")
    return configs


def _validate_study(study: StudyFile, selection: Any, default_variants: bool) -> StudyConfig:
    content = study.content
    has_variants = default_variants or content.keys() & {"variants", "grid"}
    task = get_task(content)
    settings, _, steps, (variants, grid) = collect_errors(
        lambda: validate_task_settings(content, study.location),
        lambda: (
            content.get("split")
            and resolve_part("splitter", content["split"], get_location(content, "split"))
        ),
        lambda: resolve_steps(content.get("preprocess", []), get_location(content, "preprocess")),
        lambda: _resolve_comparison(content, study.directory, task) if has_variants else ([], {}),
    )
    metrics = resolve_part_list("metric", content.get("metrics", []), get_location(content, "metrics"))
    configs = expand_grid([VariantConfig(variant, settings.train, steps) for variant in variants], grid)
    if selection:
        defined = {config.name: config for config in configs} if content.get("variants") or grid else {}
        configs = [
            defined.get(str(item)) or VariantConfig(resolve_variant(item), settings.train, steps)
            for item in (selection if isinstance(selection, list | tuple) else [selection])
        ]
        if any(config.grid_base for config in configs):  # a point exists only through the study's grid
            variants += [config.variant for config in configs if config.name not in defined]
        else:
            variants, grid = [config.variant for config in configs], {}
    names = {CHANCE, *(reference.name for reference in (*task.references, *settings.references))}
    for config in configs:
        if config.name in names:
            raise ValueError(
                f"{get_location(content, 'variants')}the name {config.name!r} is taken. Give each its own."
            )
        names.add(config.name)
    comparison = {
        "preprocess": [step.to_dict() for step in steps],
        "variants": [{"name": variant.name, **variant.to_dict()} for variant in variants],
        "grid": grid,
    }
    is_selection = bool(selection and grid)
    # The path may have been written on another operating system.
    data_path = study.directory / Path(settings.data.path.replace("\\", "/")).expanduser()
    return StudyConfig(task, settings, data_path, steps, metrics, tuple(configs), comparison, is_selection)


def _resolve_comparison(
    study: LocatedDict, base_directory: Path, task: Task
) -> tuple[list[Variant], LocatedDict]:
    """Return the variants, and the grid as JSON data."""
    items, grid = study.get("variants"), study.get("grid", {})
    outline = LocatedDict(variants=[""] * len(items) if isinstance(items, list | tuple) else items, grid=grid)
    outline.locations = study.locations
    grid = update_mapping(grid, validate_settings(ComparisonSettings, outline).grid)
    if items is None:
        registry = get_registry()
        names = [registry.get_setting("default"), *([] if grid else registry.get_setting("ablations"))]
        return [
            replace(resolve_variant(f"{BUILT_IN}:{name}"), name=name)
            for name in task.default_variants or names
        ], grid
    variants: list[Variant] = []

    def append_variant(index: int) -> None:
        item, known = items[index], {variant.name: variant for variant in variants}
        if isinstance(item, Mapping) and "name" not in item:
            item = update_mapping(item, {"name": f"variant {index + 1}"})
        location = get_location(study, "variants", index)
        variants.append(resolve_variant(item or "", base_directory, known, location))

    collect_errors(*(partial(append_variant, index) for index in range(len(items))))
    return variants, grid

"""Conformance checks for a component of any kind, as one call or as pytest parameters.

::

    check_component("my-decomposer")

    @pytest.mark.parametrize("check", component_checks(MyDecomposer, order=4), ids=str)
    def test_conformance(check):
        check()

A component may refuse a sampling rate with a ``ValueError``, as long as it takes one of those that are tried.
It lists the checks that do not apply to it in the class attribute ``skipped_checks``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from stsenet.errors import suggest_choice
from stsenet.plugin import KINDS, STAGES
from stsenet.registry.discovery import get_component_kind, get_registry, get_short_name, load_class
from stsenet.registry.options import validate_options
from stsenet.testing import contexts, models, modules, readers, stages, structure, tables, transforms
from stsenet.testing.subject import Subject, require

__all__ = ["Check", "check_component", "component_checks"]

CheckFunction = Callable[[Any], None]

STAGE_CHECKS: dict[CheckFunction, Sequence[str]] = {  # the stages that each applies to
    stages.check_shapes: STAGES,
    modules.check_finite: STAGES,
    modules.check_gradients: STAGES,
    modules.check_batch_independence: STAGES,
    modules.check_save_and_load: STAGES,
    stages.check_float64: STAGES,
    stages.check_autocast: STAGES,
    modules.check_device: STAGES,
    structure.check_channels: STAGES,
    structure.check_axes: ("embedding", "spectral", "temporal", "gcse", "pooling"),
    structure.check_time_order: ("embedding", "spectral", "temporal", "gcse"),
    structure.check_sampling_rate: ("spectral", "gcse", "pooling"),
    structure.check_tones: ("spectral",),
}
OTHER_KINDS: dict[str, tuple[type[Subject], Sequence[CheckFunction]]] = {
    "context": (contexts.ContextSubject, contexts.CHECKS),
    "preprocess": (transforms.TransformSubject, transforms.CHECKS),
    "model": (models.ModelSubject, models.MODULE_CHECKS),
    "reader": (readers.ReaderSubject, readers.CHECKS),
    "splitter": (tables.SplitterSubject, tables.CHECKS),
    "metric": (tables.MetricSubject, tables.CHECKS),
}


@dataclass(frozen=True)
class Check:
    """One check of one component. Calling it raises ``AssertionError`` on any failure."""

    function: CheckFunction
    subject: Subject

    @property
    def name(self) -> str:
        """The name in the manual and in ``skipped_checks``, such as ``"shapes"``."""
        return self.function.__name__.removeprefix("check_")

    def __str__(self) -> str:
        return f"{self.subject.factory.__name__}-{self.name}"

    def __call__(self) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            try:
                self.function(self.subject)
            except AssertionError:
                raise
            except Exception as error:
                raise AssertionError(f"{type(error).__name__}: {error}") from error


def component_checks(component: str | type, stage: str | None = None, **options: Any) -> list[Check]:
    """List the checks that apply to a component.

    Parameters
    ----------
    component : str or type
        A class, or the name of a registered component. A name selects every component that has it.
    stage : str, optional
        The stage or other kind to look for the name in.
    **options
        The component's options, by default its ``example_options``. A reader takes ``path``, a valid file.

    Returns
    -------
    list of Check
        Without those that the component names in ``skipped_checks``.
    """
    if stage not in (None, *KINDS):
        raise ValueError(f"There is no stage or kind {stage!r}. {suggest_choice(stage, KINDS)}")
    kinds = [stage] if stage else KINDS
    factories = _find_classes(component, kinds) if isinstance(component, str) else [component]
    return [check for factory in factories for check in _list_checks(factory, options)]


def check_component(component: str | type, stage: str | None = None, **options: Any) -> None:
    """Run the checks of `component_checks`, which has the same parameters.

    Raises
    ------
    AssertionError
        With one line for each check that failed.
    """
    failures = []
    for check in component_checks(component, stage, **options):
        try:
            check()
        except AssertionError as error:
            failures.append(f"{check}: {error}")
    require(not failures, "\n".join(failures))


def _list_checks(factory: Any, given: dict[str, Any]) -> list[Check]:
    kind, given = get_component_kind(factory), given or getattr(factory, "example_options", {})
    options = given if kind == "reader" else validate_options(factory, given, f"{kind}.")[0]
    stage_checks = [function for function, applicable in STAGE_CHECKS.items() if kind in applicable]
    subject_type, functions = OTHER_KINDS.get(kind, (stages.StageSubject, stage_checks))
    subject = subject_type(kind, factory, options)
    if isinstance(subject, models.ModelSubject) and subject.builds_estimator():
        functions = models.ESTIMATOR_CHECKS
    checks = {check.name: check for check in (Check(function, subject) for function in functions)}
    for name in getattr(factory, "skipped_checks", ()):
        if checks.pop(name, None) is None:
            raise ValueError(
                f"{factory.__name__}.skipped_checks has {name!r}, but must be a tuple of the "
                f"checks of a {kind} component. {suggest_choice(name, checks)}"
            )
    return list(checks.values())


def _find_classes(name: str, kinds: Sequence[str]) -> list[type]:
    registry = get_registry()
    tables = {kind: registry.get_components(kind) for kind in kinds}
    matches = [kind for kind, table in tables.items() if name in table or name in map(get_short_name, table)]
    if not matches:
        hint = suggest_choice(name, (get_short_name(full) for table in tables.values() for full in table))
        raise ValueError(f"There is no component {name!r}. {hint}{registry.describe_load_errors()}")
    return [load_class(tables[kind][registry.find_component(kind, name)]) for kind in matches]

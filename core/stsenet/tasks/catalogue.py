"""The tasks by name."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from stsenet.errors import suggest_choice
from stsenet.registry.schema import validate_settings
from stsenet.registry.yamlfile import get_location, update_mapping
from stsenet.tasks.classification import CLASSIFICATION
from stsenet.tasks.regression import REGRESSION
from stsenet.tasks.seizure_detection import SEIZURE_DETECTION
from stsenet.tasks.seizure_prediction import SEIZURE_PREDICTION
from stsenet.tasks.task import Task

TASKS = {task.name: task for task in (CLASSIFICATION, REGRESSION, SEIZURE_PREDICTION, SEIZURE_DETECTION)}
TABLE_TASK, DIRECTORY_TASK = CLASSIFICATION.name, SEIZURE_PREDICTION.name
"""The task of a study that consists of a table alone, and of a directory alone."""
STUDY_KEYS = ("task", "variants", "grid", "preprocess")
"""The keys of a study file that are not the task's."""


def get_task(study: Mapping[str, Any]) -> Task:
    """Return the task that the content of a study file names."""
    name = study.get("task", TABLE_TASK)
    if not isinstance(name, str) or name not in TASKS:
        raise ValueError(
            f"{get_location(study, 'task')}task: there is no task {name!r:.80}. {suggest_choice(name, TASKS)}"
        )
    return TASKS[name]


def validate_task_settings(study: Mapping[str, Any], location: str = "") -> Any:
    """Validate the keys that belong to a study's task. `location` prefixes an error that has no line."""
    name = get_task(study).name
    settings, errors = update_mapping(study, {}), []
    for key in STUDY_KEYS:
        settings.pop(key, None)
    blocks = {"": settings}
    if isinstance(settings.get("data"), Mapping):
        settings["data"] = blocks["data."] = update_mapping(settings["data"], {})
    for block_name, block in blocks.items():
        for key in list(block):
            owners = [other for other, task in TASKS.items() if block_name + key in _list_keys(task)]
            if owners and name not in owners and block.pop(key) is not None:
                errors.append(
                    f"{get_location(block, key)}{block_name}{key}: it does not apply to the task {name}. "
                    f"Remove it, or write `task: {owners[0]}`."
                )
    try:
        validated = validate_settings(TASKS[name].settings_type, settings, location=location)
    except ValueError as error:
        errors.insert(0, str(error))
    if errors:
        raise ValueError("\n".join(errors))
    return validated


def _list_keys(task: Task) -> list[str]:
    fields = task.settings_type.model_fields
    data_type: type[BaseModel] = fields["data"].annotation  # type: ignore[assignment]
    return [*fields, *(f"data.{key}" for key in data_type.model_fields)]

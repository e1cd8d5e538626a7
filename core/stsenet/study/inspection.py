"""What a recording, a table, a patient directory or a study holds, and what would be left out."""

from pathlib import Path
from typing import Any

from stsenet.data.io.readers import is_recording, open_recording
from stsenet.data.labels.entries import is_recordings_table
from stsenet.data.listing import ExclusionLog
from stsenet.data.overview import describe_recording
from stsenet.files import PathLike


def inspect(
    path: PathLike, *, window_s: float | None = None, sfreq: float | None = None, unit: str | None = None
) -> dict[str, Any]:
    """Describe what was understood of `path`.

    Parameters
    ----------
    path : path
        A recording, a recordings table, a patient directory or a study file.
    window_s : float, optional
        The length of a window in seconds, in place of the study's.
    sfreq : float, optional
        The rate of a recording that states none, in Hz.
    unit : str, optional
        The unit of recordings that state none, such as ``"uV"``.

    Returns
    -------
    dict
        JSON data: channels kept and dropped, rates, gaps, annotations, windows by class and subject,
        and under ``problems`` what a study would refuse.

    Examples
    --------
    >>> inspect("recordings.csv")["subjects"][0]
    {'subject': 's01', 'label': 'rest', 'windows': 4}
    """
    path = Path(path)
    if is_recording(path) and not is_recordings_table(path):
        return describe_recording(open_recording(path, sfreq=sfreq, unit=unit))
    overrides = {"data.window_s": window_s, "data.unit": unit}
    overrides = {key: value for key, value in overrides.items() if value is not None}
    from stsenet.study.config import load_studies  # a single recording does not need it

    configs = load_studies(path, overrides, default_variants=False)
    facts = {name: _inspect_study(config) for name, config in configs.items()}
    return facts.get("") or {"datasets": [{"dataset": name, **item} for name, item in facts.items()]}


def _inspect_study(config: Any) -> dict[str, Any]:
    """Take the steps of `plan_study`, and keep each refusal as a problem."""
    # A single recording needs none of these.
    from stsenet.data.ingestion import Outcome, tabulate_windows
    from stsenet.study import planner

    log, outcomes = ExclusionLog(), []
    estimators = planner.create_estimators(config)
    for cohort in config.labeler.read_cohorts(config.data_path, log):
        outcome = Outcome(cohort, tabulate_windows(cohort))
        try:
            plan, windowings = planner.plan_windows(
                config, cohort, planner.add_steps(config, estimators, cohort.windowing)
            )
            outcome.table = plan.metadata
            dataset = planner.split_dataset(config, plan, windowings)
            planner.check_estimators(estimators, [dataset])
            planner.read_datasets([dataset], None, progress=False)
            outcome.fold_count = len(dataset.folds)
        except ValueError as error:
            outcome.problem = str(error)
        outcomes.append(outcome)
    return config.labeler.describe(outcomes, log)

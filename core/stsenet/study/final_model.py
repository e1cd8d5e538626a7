"""Fit one model on all of a study's data, from scratch or from a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stsenet.data.ingestion import Cohort
from stsenet.data.listing import ExclusionLog, log_exclusions
from stsenet.data.signals.channels import normalize_channel_name
from stsenet.data.windows.windowing import Windowing
from stsenet.devices import choose_device
from stsenet.files import PathLike, check_output_path
from stsenet.interfaces.splitter import Fold, find_test_rows
from stsenet.model.provenance import list_training_hashes
from stsenet.model.saving import DESCRIPTION, open_model, save
from stsenet.model.trained import TrainedModel
from stsenet.progress import show_log, show_progress
from stsenet.study.config import StudyConfig, load_study
from stsenet.study.output_directory import open_output_directory
from stsenet.study.planner import finish_folds, plan_windows, read_datasets
from stsenet.study.study_file import StudyLike
from stsenet.training.estimator import FitContext
from stsenet.training.fit import fit_model

LABEL_KEYS = {
    "events",
    "tmin_s",
    "step_s",
    "label_column",
    "positive_label",
    "seizure_labels",
    "ignored_labels",
}


def train(
    study: StudyLike,
    out: PathLike | None = None,
    *,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = True,
    overrides: Mapping[str, Any] | None = None,
    initial_model: Any = None,
    freeze: Sequence[str] = (),
) -> TrainedModel:
    """Fit a study's first variant on all its data, with its first seed.

    Rows whose ``split`` is ``test`` are never trained on, whatever the study's `split` is.

    Parameters
    ----------
    study : path or mapping
        As in `ablate`.
    out : path, optional
        The directory in which the model is saved.
    device, progress, overrides
        As in `ablate`.
    overwrite : bool
        Replace a model in `out`.
    initial_model : path or trained model, optional
        The model to fine-tune. It decides the variant, the channels, the rate and the preprocessing.
        If the classes differ, its last layer is replaced.
    freeze : sequence of str
        The stages of `initial_model` that keep their weights, such as ``["embedding", "spectral"]``.

    Returns
    -------
    torch.nn.Module
        The trained model, with ``predict`` and ``predict_proba``.

    Examples
    --------
    >>> train("recordings.csv", overrides={"variants": ["recommended"]}).labels
    ['rest', 'task']
    """
    config, device = load_study(study, overrides), choose_device(device)
    if out is not None:
        check_output_path(Path(out) / DESCRIPTION, overwrite=True)
        check_output_path(out, overwrite)
    if initial_model is not None:
        initial_model, overrides = open_model(initial_model), dict(overrides or {})
        config = load_study(study, overrides | _get_model_settings(initial_model, config, overrides))
    elif freeze:
        raise ValueError("Freezing stages needs a trained model. Give one with --from (initial_model).")

    with show_log(progress), open_output_directory(None) as cache_directory:
        first, cohort = config.variants[0], _read_cohort(config)
        if initial_model is None:
            windowing = first.add_steps(cohort.windowing, causal=config.task.requires_causal_filters)
        else:
            first = replace(first, variant=initial_model.variant, study_steps=())
            placement = {
                key: getattr(cohort.windowing, key) for key in ("window_s", "step_s", "events", "tmin_s")
            }
            windowing = replace(initial_model.windowing, **placement)
        stages = [freeze] if isinstance(freeze, str) else freeze
        estimator = first.create_estimator(
            config.settings.data.ica, initial_model=initial_model, frozen_stages=stages
        )

        plan, windowings = plan_windows(config, cohort, [windowing])
        is_test = find_test_rows(plan.metadata)
        for path in plan.metadata.path[is_test].unique():
            cohort.log.add(Path(path).name, "its split is test")
        log_exclusions(cohort.log.list_exclusions())
        split = finish_folds(
            config, plan, [Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))], windowings
        )
        estimator.check_fit(windowings[0], plan.objective)
        [dataset], rows = read_datasets([split], cache_directory, progress).values(), split.folds[0].train

        with show_progress(f"Training {first.name}", 1, progress) as update:
            context = FitContext(
                config.settings.seeds[0], device, lambda fraction: update(completed=fraction)
            )
            predictor = fit_model(estimator, config.postprocessor, dataset, rows, context).predictor
        predictor.predict(dataset, rows[:1])  # raises if the model has diverged
        table = plan.metadata.iloc[rows]
        hashes = set(initial_model.provenance.get("recording_hashes", ())) if initial_model else set()
        paths = set(table.path)
        recordings = [item for item in cohort.recordings if item.name in paths]
        predictor.model.provenance |= {
            "subjects": table.subject.nunique(),
            "recordings": len(recordings),
            "data": config.settings.data.model_dump(include=LABEL_KEYS),
            "recording_hashes": sorted(hashes | list_training_hashes(recordings, windowing.channels)),
        }
    if out is not None:
        save(predictor.model, out, overwrite=overwrite)
    return predictor.model


def _read_cohort(config: StudyConfig) -> Cohort:
    log = ExclusionLog()
    cohorts = config.labeler.read_cohorts(config.data_path, log)
    names = [*(cohort.name for cohort in cohorts), *(item for item, _ in log.list_exclusions())]
    if len(names) > 1:
        raise ValueError(
            f"This model is trained for one patient, and {config.data_path} holds {len(names)}. "
            f"Choose one, as in `patients: [{names[0]}]` under `data`."
        )
    return cohorts[0]


def _get_model_settings(model: Any, config: StudyConfig, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the overrides that make a study's windows those of `model`. Refuse what contradicts it."""
    windowing: Windowing | None = model.windowing if isinstance(model, TrainedModel) else None
    if windowing is None:
        raise ValueError(
            "This model does not state its channels and windows, so it cannot be fine-tuned on recordings. "
            "Start from one that `stsenet train` wrote."
        )
    data, steps = config.settings.data, [step.to_dict() for step in config.preprocess]
    conflicts = {
        "--variant": bool(overrides.get("variants")),
        "data.sfreq": data.sfreq not in (None, windowing.sfreq),
        "data.channels": set(map(normalize_channel_name, data.channels or ()))
        not in (set(), set(windowing.channels)),
        "preprocess": steps != [step.to_dict() for step in model.variant.preprocess[: len(steps)]],
    }
    if key := next((key for key, has_conflict in conflicts.items() if has_conflict), None):
        raise ValueError(
            f"{key} contradicts the model that is fine-tuned, which decides the variant, the channels, the "
            f"rate and the preprocessing. Remove {key}."
        )
    if config.task.requires_causal_filters and windowing.preprocess and not windowing.causal:
        raise ValueError(
            f"The model's filters use future samples, and the task {config.task.name} needs causal ones. "
            "Start from a model of this task, or from one without preprocessing."
        )
    settings = {"data.channels": list(windowing.channels), "data.sfreq": windowing.sfreq}
    return settings | ({} if "window_s" in data.model_fields_set else {"data.window_s": windowing.window_s})

"""Fit one model on all of a study's data, from scratch or from a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stsenet.data.checks.agreement import check_references
from stsenet.data.signals.channels import normalize_channel_name
from stsenet.data.windows.store import write_dataset
from stsenet.data.windows.windowing import Windowing
from stsenet.devices import choose_device
from stsenet.files import PathLike, check_output_path
from stsenet.model.preprocess import add_variant_steps
from stsenet.model.saving import DESCRIPTION, open_model, save
from stsenet.model.trained import TrainedModel
from stsenet.progress import show_log, show_progress
from stsenet.study.config import StudyConfig, load_study
from stsenet.study.output_directory import open_output_directory
from stsenet.study.study_file import StudyLike
from stsenet.training.estimator import FitContext
from stsenet.training.variant_estimator import create_estimator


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

    Rows whose ``split`` is ``test`` are not trained on.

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

    task, first = config.task, config.variants[0]
    with show_log(progress), open_output_directory(None) as cache_directory:
        plan, _ = split_dataset = task.plan_training(config.data_path)
        if initial_model is None:
            variant = first.merge_steps()
            windowing = add_variant_steps(plan.windowing, variant, causal=task.requires_causal_filters)
        else:
            variant = initial_model.variant
            windowing = replace(
                initial_model.windowing, window_s=plan.windowing.window_s, step_s=plan.windowing.step_s
            )
        check_references((recording for recording, _ in plan.sources), windowing)
        _, [fold] = task.apply_filter_margin(split_dataset, windowing.reach_s)
        estimator = create_estimator(
            variant,
            first.training,
            ica=task.settings.data.ica,
            initial_model=initial_model,
            frozen_stages=[freeze] if isinstance(freeze, str) else freeze,
        )
        estimator.check_fit(windowing, plan.objective)
        with show_progress("Reading recordings", len(plan.metadata), progress) as update:
            dataset = write_dataset(plan, windowing, cache_directory, lambda count: update(advance=count))
        with show_progress(f"Training {variant.name}", 1, progress) as update:
            context = FitContext(task.settings.seeds[0], device, lambda fraction: update(completed=fraction))
            predictor = task.fit_fold(estimator, dataset, fold, context)
        if predictor.model is None:
            raise ValueError(
                f"{variant.name} is a scikit-learn estimator, which cannot be saved without its code. "
                "Compare it with `stsenet ablate`, or fit it with stsenet.Classifier."
            )
        predictor.predict(dataset, fold.train[:1])  # raises if the model has diverged
    if out is not None:
        save(predictor.model, out, overwrite=overwrite)
    return predictor.model


def _get_model_settings(model: Any, config: StudyConfig, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the overrides that make a study's windows those of `model`. Refuse what contradicts it."""
    windowing: Windowing | None = model.windowing if isinstance(model, TrainedModel) else None
    if windowing is None:
        raise ValueError(
            "This model does not state its channels and windows, so it cannot be fine-tuned on recordings. "
            "Start from one that `stsenet train` wrote."
        )
    data, steps = config.task.settings.data, [step.to_dict() for step in config.preprocess]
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

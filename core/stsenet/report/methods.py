"""A methods section for a paper, from the filled-in study."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from stsenet.metrics.records import StudyRecord
from stsenet.objectives import restore_objective
from stsenet.report.answer import join_names, join_sentences
from stsenet.report.components import describe_parts, describe_variant
from stsenet.report.data import format_count, summarize_datasets
from stsenet.report.narrative import Report
from stsenet.report.section import MAX_SERIES


def describe_methods(reports: Mapping[str, Report]) -> list[tuple[str, str]]:
    """Return the title and the text of each paragraph. `reports` is as in `render_documents`."""
    study, parts = reports[""].study, {name: report for name, report in reports.items() if report.study.runs}
    variants, paragraphs = study.settings["variants"], []
    for name, (part, _, narrative) in parts.items():
        data = join_sentences(summarize_datasets(part), _describe_signal(part.settings))
        paragraphs += (
            [(name, f"{data} {narrative.protocol}")]
            if name
            else [("Data", data), ("Task", narrative.protocol)]
        )
    paragraphs += [
        (variant["name"], describe_variant(variant, variants[0])) for variant in variants[:MAX_SERIES]
    ]
    axes = "; ".join(f"{key} in {json.dumps(values)}" for key, values in study.settings["grid"].items())
    training = join_sentences(
        f"There were {len(variants) - MAX_SERIES} more variants." * (len(variants) > MAX_SERIES),
        f"A grid swept {axes}." if axes else "",
        f"Of these, only {join_names(study.variants, MAX_SERIES)} ran." if study.is_selection else "",
        _describe_training(next(iter(parts.values())).study),
        f"Each variant was fitted with {format_count(len(study.settings['seeds']), 'seed')} on each fold.",
    )
    statistics = join_sentences(*(report.narrative.statistics for report in [*parts.values(), reports[""]]))
    software = ", ".join(f"{name} {version}" for name, version in study.versions.items())
    return [
        *paragraphs,
        ("Training", training),
        ("Statistics", " ".join(dict.fromkeys(re.split(r"(?<=\.) (?=[A-Z])", statistics)))),
        (
            "Software",
            f"We used {software} (Paszke et al. 2019; Pedregosa et al. 2011; Virtanen et al. 2020).",
        ),
    ]


def list_citations(study: StudyRecord, methods: str) -> list[str]:
    """Return the publications that `methods` cites and those of the components, in alphabetical order."""
    references = yaml.safe_load(Path(__file__).with_name("references.yaml").read_bytes())
    return sorted({*(text for words, text in references.items() if words in methods), *study.citations})


def format_configuration(study: StudyRecord) -> str:
    """Return the filled-in study as YAML, after a comment with any options that selected its variants."""
    text = yaml.safe_dump(dict(study.settings), sort_keys=False, allow_unicode=True, default_flow_style=None)
    options = " ".join(f"--variant {json.dumps(name, ensure_ascii=False)}" for name in study.variants)
    return f"# Run with {options}\n{text}" if study.is_selection else text


def _describe_signal(settings: Mapping[str, Any]) -> str:
    steps = describe_parts("preprocess", settings["preprocess"])
    scaling = {
        False: "scaled by factors that were",
        True: "unmixed by FastICA, which was",
        None: "unmixed by FastICA or, for a head without epochs, only scaled. Both were",
    }[settings["data"]["ica"]]
    return f"The signal passed through {steps}. " * bool(steps) + (
        f"Each window's channel means were removed, and the channels were {scaling} fitted on training data."
    )


def _describe_training(study: StudyRecord) -> str:
    """Describe gradient descent, and name the variants that finished without any."""
    train = study.settings["train"]
    finished = [(run.variant, run.result.details) for run in study.runs if run.result]
    trained = {name for name, details in finished if details.get("train_loss")}
    if not trained:
        return ""
    fitted = {name for name, _ in finished} - trained
    others = [name for name in study.variants if name in fitted]
    epochs = format_count(train["epochs"], "epoch")
    if train["patience"]:
        epochs = (
            f"up to {epochs}, stopping after {format_count(train['patience'], 'epoch')} without a lower "
            "validation loss,"
        )
    loss = restore_objective(next(iter(study.datasets.values())).labels).loss_description
    is_swept = any(key.startswith("train.") for key in study.settings["grid"])
    return join_sentences(
        f"{join_names([name for name in study.variants if name in trained], MAX_SERIES)} minimised {loss}"
        f"{', unless the grid set other values,' * is_swept} for {epochs} with AdamW (Loshchilov and Hutter "
        f"2019; learning rate {train['lr']:g} with cosine decay, weight decay {train['weight_decay']:g}, "
        f"batches of up to {train['batch_size']}).",
        f"{join_names(others, MAX_SERIES)} needed no epochs." if others else "",
    )

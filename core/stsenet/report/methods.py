"""A methods paragraph for a paper, from the filled-in study."""

import json
from collections.abc import Mapping
from typing import Any

import yaml

from stsenet.metrics.records import StudyRecord
from stsenet.objectives import restore_objective
from stsenet.registry.discovery import get_short_name
from stsenet.report.answer import join_names, join_sentences
from stsenet.report.data import format_count, summarize_datasets
from stsenet.report.narrative import Narrative
from stsenet.report.section import MAX_SERIES

STAGES_SENTENCE = "The division into stages follows STS-HGCN (Li et al. 2021)."
CITATIONS = {
    "Dan et al. 2024": "Dan et al. (2024). SzCORE: Seizure Community Open-Source Research Evaluation "
    "framework for the validation of electroencephalography-based automated seizure detection algorithms. "
    "Epilepsia.",
    "Holm's method": "Holm (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6, 65–70.",
    "Li et al. 2021": "Li, Liu, Guo, Liao, Hu and Yu (2021). Spatio-temporal-spectral hierarchical graph "
    "convolutional network with semisupervised active learning for patient-specific seizure prediction. "
    "IEEE Transactions on Cybernetics. doi:10.1109/TCYB.2021.3071860.",
    "Loshchilov and Hutter 2019": "Loshchilov and Hutter (2019). Decoupled weight decay "
    "regularization. ICLR.",
    "Paszke et al. 2019": "Paszke et al. (2019). PyTorch: an imperative style, high-performance deep "
    "learning library. NeurIPS 32.",
    "Pedregosa et al. 2011": "Pedregosa et al. (2011). Scikit-learn: machine learning in Python. "
    "JMLR 12, 2825–2830.",
    "Schelter et al. 2006": "Schelter et al. (2006). Testing statistical significance of multivariate time "
    "series analysis techniques for epileptic seizure prediction. Chaos 16, 013108.",
    "Virtanen et al. 2020": "Virtanen et al. (2020). SciPy 1.0: fundamental algorithms for scientific "
    "computing in Python. Nature Methods 17, 261–272.",
}
"""By the words with which a methods paragraph cites each."""


def describe_methods(study: StudyRecord, narrative: Narrative) -> str:
    """Return a paragraph on the data, the variants, their training and evaluation, and the software."""
    software = ", ".join(f"{name} {version}" for name, version in study.versions.items())
    return join_sentences(
        summarize_datasets(study),
        _describe_signal(study.settings),
        _describe_variants(study),
        _describe_training(study),
        narrative.protocol,
        f"Each variant was fitted with {format_count(len(study.settings['seeds']), 'seed')} on each fold.",
        narrative.statistics,
        f"The software was {software} (Paszke et al. 2019; Pedregosa et al. 2011; Virtanen et al. 2020).",
    )


def list_citations(study: StudyRecord, methods: str) -> list[str]:
    """Return the publications that `methods` cites and those of the components, in alphabetical order."""
    return sorted({*(text for words, text in CITATIONS.items() if words in methods), *study.citations})


def format_configuration(study: StudyRecord) -> str:
    """Return the filled-in study as YAML, after a comment with any options that selected its variants."""
    text = yaml.safe_dump(dict(study.settings), sort_keys=False, allow_unicode=True, default_flow_style=None)
    options = " ".join(f"--variant {json.dumps(name, ensure_ascii=False)}" for name in study.variants)
    return f"# Run with {options}\n{text}" if study.is_selection else text


def _describe_signal(settings: Mapping[str, Any]) -> str:
    steps, uses_ica = ", then ".join(map(_format_part, settings["preprocess"])), settings["data"]["ica"]
    scaling = "unmixed by FastICA" if uses_ica else "divided by their median standard deviation"
    return f"The continuous signal was preprocessed by {steps}. " * bool(steps) + (
        f"Each window's channel means were removed. For networks, the channels were {scaling}, which was "
        "fitted on training windows only."
    )


def _describe_variants(study: StudyRecord) -> str:
    """The first variant in full, and the others by what differs from it, where that is shorter."""
    variants = study.settings["variants"]
    descriptions = []
    for variant in variants[:MAX_SERIES]:
        first = {} if variant is variants[0] or "model" in variant or "model" in variants[0] else variants[0]
        keys = [key for key in {**variant, **first} if key != "name" and variant.get(key) != first.get(key)]
        parts = "; ".join(f"{key}: {_format_part(variant.get(key, []))}" for key in keys)
        descriptions.append(f"{variant['name']} [{'as ' + first['name'] + ', but ' if first else ''}{parts}]")
    more = f", and {len(variants) - MAX_SERIES} more" if len(variants) > MAX_SERIES else ""
    axes = "; ".join(f"{key} in {json.dumps(values)}" for key, values in study.settings["grid"].items())
    return join_sentences(
        f"The {'variants were' if len(variants) > 1 else 'variant was'} {', '.join(descriptions)}{more}.",
        STAGES_SENTENCE if any("model" not in variant for variant in variants) else "",
        f"A grid swept {axes}." if axes else "",
        f"Of these, only {join_names(study.variants, MAX_SERIES)} ran." if study.is_selection else "",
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
    text = (
        f"Networks minimised {loss}. {'Unless the grid set other values, they' if is_swept else 'They'} "
        f"were trained for {epochs} with AdamW (Loshchilov and Hutter 2019; learning rate "
        f"{train['lr']:g} with cosine decay, weight decay {train['weight_decay']:g}, batches of up to "
        f"{train['batch_size']})."
    )
    if others:
        text += f" That does not apply to {join_names(others, MAX_SERIES)}, which needed no epochs."
    return text


def _format_part(part: Any) -> str:
    if isinstance(part, list):
        return " + ".join(map(_format_part, part)) or "none"
    options = ", ".join(
        f"{key} {_format_part(value) if _holds_parts(value) else value}"
        for key, value in part.items()
        if key != "use" and value is not None
    )
    return get_short_name(part["use"]) + f" ({options})" * bool(options)


def _holds_parts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) and "use" in item for item in value)

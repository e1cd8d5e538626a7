"""Read checkpoints of the authors' code into the paper's components."""

import re

import torch
from torch import Tensor, nn

from stsenet_plugins.spectral.wavelet import load_wavelet_taps

BAND_INITIALS = "gbatd"  # gamma, beta, alpha, theta and delta
WAVELET_KEY = "MultiLevel_Spectral.conv.weight"
FRONTEND = {
    r"embedding\.0\.conv_input": "embedding.conv",
    r"embedding\.0\.bn_input": "embedding.norm",
    r"embedding\.(\d+)\.conv_expand": "embedding.blocks.{index}.expand",
    r"embedding\.(\d+)\.conv(\d)": "embedding.blocks.{index}.conv{1}",
    r"embedding\.(\d+)\.bn(\d)": "embedding.blocks.{index}.norm{1}",
    r"MultiScale_Temporal_(\w+)\.conv": "temporal.weights.{index}",
    r"MultiScale_Temporal_(\w+)\.bn": "temporal.norms.{index}",
    r"(\w+)_x\.conv(\d)": "gcse.stacks.{index}.blocks.{1}.conv",
    r"(\w+)_x\.bn(\d)": "gcse.stacks.{index}.blocks.{1}.norm",
    r"(\w+)_x\.se(\d)\.fc\.0": "gcse.stacks.{index}.blocks.{1}.gate.squeeze",
    r"(\w+)_x\.se(\d)\.fc\.2": "gcse.stacks.{index}.blocks.{1}.gate.excite",
    r"reshape(\w)\.(\d)": "pooling.projections.{index}.{1}",
}
HEAD = {
    r"rhythmAtt_A\.bn": "head.readout_norm",
    r"rhythmAtt_A\.projection1": "head.query",
    r"rhythmAtt_A\.projection2": "head.key",
    r"rhythmAtt_G(\d)": "head.rhythms.{index}.conv",
    r"bn(\d)": "head.rhythms.{index}.norm",
    r"resGCN(\d)\.GConv(\d)": "head.gcns.{index}.conv{1}",
    r"resGCN(\d)\.bn(\d)": "head.gcns.{index}.norm{1}",
    r"classification_net\.conv(\d)": "head.classifier.{index}",
}


def convert_checkpoint(model: nn.Module, checkpoint: dict[str, Tensor]) -> dict[str, Tensor] | None:
    """Return the checkpoint under `model`'s keys. A front-end takes its own part of a whole network's."""
    source = {
        key.removeprefix("module.").removeprefix("ST_SENet."): value for key, value in checkpoint.items()
    }
    if WAVELET_KEY not in source:
        return None
    prefix = "frontend." if hasattr(model, "head") else ""
    taps = source.pop(WAVELET_KEY).reshape(-1, 2, 8).transpose(0, 1)
    state = {prefix + key: value for key, value in _rename_keys(source, FRONTEND).items()}
    state[f"{prefix}spectral.taps"] = _adapt_filters(taps, model.state_dict().get(f"{prefix}spectral.taps"))
    if prefix and "GATENet.fc.0.weight" in source:
        state |= _rename_keys(source, HEAD)
        state["head.gatenet.squeeze"] = source["GATENet.fc.0.weight"]
        state["head.gatenet.expand"] = source["GATENet.fc.2.weight"]
        for part in ("weight", "bias"):
            rows = [source[key] for key in sorted(source) if re.fullmatch(rf"m\d\.{part}", key)]
            state[f"head.readout.{part}"] = torch.cat(rows)
    return state


def _rename_keys(source: dict[str, Tensor], names: dict[str, str]) -> dict[str, Tensor]:
    state = {}
    for key, value in source.items():
        layer, _, tensor = key.rpartition(".")
        for pattern, template in names.items():
            if match := re.fullmatch(pattern, layer):
                first = match[1] if match.groups() else "0"
                index = int(first) - 1 if first.isdigit() else BAND_INITIALS.index(first[0].lower())
                name = template.format(*match.groups(), index=index)
                name = name if name.startswith("temporal.weights") else f"{name}.{tensor}"
                is_matrix = value.ndim == 4 and name.startswith("head.classifier")
                state[name] = value.flatten(1) if is_matrix else value
    return state


def _adapt_filters(taps: Tensor, model_taps: Tensor | None) -> Tensor:
    """Fit the checkpoint's (2, features, 8) filters to the decomposer's."""
    if model_taps is not None and model_taps.ndim == 3:
        return taps
    db4 = load_wavelet_taps("db4")
    if not taps.cpu().double().allclose(db4[:, None], atol=1e-3):
        raise ValueError(
            "This checkpoint's wavelet filters are not db4: the authors' whole network overwrites them with "
            "random ones. Load it into the variant 'paper-as-released'."
        )
    if (
        model_taps is None
        or model_taps.shape != (2, 8)
        or not model_taps.cpu().double().allclose(db4, atol=1e-3)
    ):
        raise ValueError(
            "This checkpoint has the db4 filters, and the model has not. Load it into the variant 'paper'."
        )
    return model_taps

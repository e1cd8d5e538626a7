"""Write a model as ONNX, and check the file against torch."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stsenet.files import PathLike, check_output_path, write_atomically
from stsenet.model.description import AnyModel
from stsenet.model.frontend import FrontEnd
from stsenet.model.network import get_frontend
from stsenet.model.saving import open_model
from stsenet.model.trained import TrainedEstimator, TrainedModel
from stsenet.registry.discovery import get_short_name
from stsenet.stages import DEFAULT_WINDOW_S

TOLERANCE = 1e-4

logger = logging.getLogger(__name__)


def export(model: Any, path: PathLike, *, n_times: int | None = None, overwrite: bool = False) -> None:
    """Write a model as ONNX with a free batch size, if ONNX Runtime reproduces its outputs.

    The input is ``windows``, of the shape (batch, channels, n_times). The output is ``logits``, or
    ``prediction`` for regression, or ``features`` for a front-end. The graph includes a trained model's
    scaling, but not its preprocessing steps: the metadata lists those under ``preprocess``, and the caller
    applies them first.

    Parameters
    ----------
    model : model, fitted Classifier or path
        A path is a saved model's directory.
    path : path
        The output file.
    n_times : int, optional
        Samples in a window. By default, those of the training windows, or else of 5 s.
    overwrite : bool
        Whether to replace an existing file.
    """
    try:
        import onnxruntime
    except ImportError as error:
        raise ValueError("Exporting needs ONNX: pip install 'stsenet[onnx]'.") from error
    check_output_path(path, overwrite)
    model = copy.deepcopy(open_model(model)).cpu().float().eval().requires_grad_(False)
    name = (model if isinstance(model, TrainedModel) else get_frontend(model)).variant.name
    if isinstance(model, TrainedEstimator):
        raise ValueError(f"{name} is a scikit-learn estimator, which has no ONNX graph. Use `predict`.")
    metadata = _collect_metadata(model)
    example, probe = _create_inputs(model, n_times).split([2, 3])
    expected = model(probe).numpy()

    with write_atomically(path) as temporary_path:
        try:
            temporary_path.write_bytes(_serialize_graph(model, example, metadata))
            [actual] = onnxruntime.InferenceSession(temporary_path).run(None, {"windows": probe.numpy()})
        except OSError:
            raise
        except Exception as error:  # the exporter and the runtime raise many types
            raise ValueError(f"{name} cannot be exported: {str(error)[:300]}") from error
        max_error = TOLERANCE * max(1, np.abs(expected).max())
        if actual.shape != expected.shape or not np.abs(actual - expected).max() <= max_error:
            raise ValueError(f"The export of {name} differs from the model, so it is not kept.")
    if steps := metadata.get("preprocess"):
        logger.warning(
            "The ONNX graph does not include the model's preprocessing (%s). Apply it to the signal first: "
            "the file's metadata has its options under `preprocess`.",
            ", ".join(get_short_name(step["use"]) for step in steps),
        )


def _collect_metadata(model: AnyModel) -> dict[str, Any]:
    if not isinstance(model, TrainedModel):
        return {"sfreq": get_frontend(model).sfreq}
    windowing = model.input.windowing.to_dict() if model.input.windowing else {}
    return {"sfreq": model.sfreq, "labels": model.labels, **windowing, "alarm": None, **model.postprocessor}


def _create_inputs(model: AnyModel, n_times: int | None) -> Tensor:
    """Return five windows of noise, with the amplitude that the model expects."""
    if isinstance(model, TrainedModel):
        n_chans, sfreq, n_times = model.spatial.shape[1], model.sfreq, n_times or model.n_times
        amplitude = model.input.amplitude or 1.0
    else:
        n_chans, sfreq, amplitude = get_frontend(model).n_chans, get_frontend(model).sfreq, 1.0
    n_times = round(DEFAULT_WINDOW_S * sfreq) if n_times is None else n_times
    if n_times < 1:
        raise ValueError(f"n_times must be 1 or more, and is {n_times}.")
    return amplitude * torch.randn(5, n_chans, n_times, generator=torch.Generator().manual_seed(0))


def _serialize_graph(model: AnyModel, example: Tensor, metadata: dict[str, Any]) -> bytes:
    import onnx

    output_name = "features" if isinstance(model, FrontEnd) else "logits"
    if isinstance(model, TrainedModel):
        output_name = model.objective.module_output
    with _suppress_exporter_messages():
        program: Any = torch.onnx.export(
            model,
            (example,),
            input_names=["windows"],
            output_names=[output_name],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            verbose=False,
        )
    graph = program.model_proto
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in metadata.items()})
    for node in graph.graph.node:  # they hold stack traces, with the user's paths
        del node.metadata_props[:]
    return graph.SerializeToString()


@contextmanager
def _suppress_exporter_messages() -> Iterator[None]:
    """The exporter logs its own internals. The comparison in ONNX Runtime is the check that counts."""
    exporter_logger = logging.getLogger("torch.onnx")
    level = exporter_logger.level
    exporter_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter_logger.setLevel(level)

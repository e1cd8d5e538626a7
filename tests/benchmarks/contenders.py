"""What is timed. Each `prepare_` function returns a function and the number of windows that it handles."""

import io
import sys
import warnings
from pathlib import Path

import psutil
import torch

import stsenet

sys.path.insert(0, str(Path(__file__).parents[1]))
from reference import plain

SHAPE = (19, 1280)  # 5 s at 256 Hz
FORMS = ("eager", "channels-last", "compiled")


def create_frontend(form):
    weights = plain.random_weights(256)
    if form == "stsenet":
        model = stsenet.FrontEnd()
        stsenet.load_original(model, weights)
        return model
    model = plain.Plain(weights)
    if form == "channels-last":
        return model.to(memory_format=torch.channels_last)
    return torch.compile(model, dynamic=False) if form == "compiled" else model


def create_model_and_input(model, shape):
    """`model` is a form of the paper's front-end, or the arguments of a `Network`."""
    return create_frontend(model) if isinstance(model, str) else stsenet.Network(*model), torch.randn(shape)


def prepare_training(model, batch, shape=SHAPE):
    model, x = create_model_and_input(model, (batch, 1, *shape))
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)

    def run_step():
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    return run_step, batch


def prepare_inference(model, batch, shape=SHAPE):
    model, x = create_model_and_input(model, (batch, 1, *shape))
    model.eval()
    return torch.no_grad()(lambda: model(x)), batch


def prepare_onnx_runtime(batch):
    import onnxruntime

    x, file = torch.randn(batch, 1, *SHAPE), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(create_frontend("eager").eval(), (x,), file, input_names=["x"], dynamo=False)
    session = onnxruntime.InferenceSession(file.getvalue())
    return lambda: session.run(None, {"x": x.numpy()}), batch


def prepare_wavelets(library, batch=32):
    """Five levels of db4 on the embedding's nine features, forward and backward."""
    x = torch.randn(batch, 9, *SHAPE, requires_grad=True)
    if library == "ptwt":
        import ptwt

        def decompose(x):
            return ptwt.wavedec(x, "db4", mode="periodic", level=5)[:5]
    else:
        decompose = stsenet.FrontEnd().spectral
    gradients = [torch.randn_like(band) for band in decompose(x)]
    return lambda: torch.autograd.grad(decompose(x), x, gradients), batch


def measure_added_memory(form):
    """The peak MB that one training step at batch 128 adds to a process, and that three add."""
    import resource

    prepare_training(form, 2)[0]()
    run_step, _ = prepare_training(form, 128)
    before, peaks = psutil.Process().memory_info().rss, []
    for _ in range(3):
        run_step()
        peaks.append((1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6)
    return peaks[0], peaks[-1]

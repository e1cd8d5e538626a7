"""The devices on which torch can compute here."""

import torch


def choose_device(device: str) -> str:
    """Check the name of a device, and resolve ``auto``.

    Parameters
    ----------
    device : str
        ``auto`` (CUDA if there is a GPU, or else the CPU), ``cpu``, ``cuda``, ``cuda:<index>`` or ``mps``.

    Returns
    -------
    str
        A name that ``torch.device`` takes.
    """
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    choices = ["auto", "cpu", *list_cuda_devices(), *(["mps"] if torch.backends.mps.is_available() else [])]
    if (f"{device}:0" if device == "cuda" else device) not in choices:
        raise ValueError(f"There is no device {device!r} here. The choices are: {', '.join(choices)}.")
    return device


def list_cuda_devices() -> list[str]:
    """Return the names of the visible GPUs, such as ``cuda:0``."""
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]

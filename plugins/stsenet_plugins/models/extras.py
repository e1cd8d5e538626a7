"""Import the optional libraries."""

import warnings
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def import_extra(module_name: str, extra: str) -> ModuleType:
    """Import a module that the extra `extra` installs, or raise ``ValueError`` with the command to run."""
    package = module_name.partition(".")[0]
    if find_spec(package) is None:
        raise ValueError(f'it needs {package}, which is not installed. Run: pip install "stsenet[{extra}]"')
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about the library's own code
            return import_module(module_name)
    except Exception as error:
        is_mismatch = "torchaudio" in str(error)
        remedy = "Install torchaudio from the same index as torch, so that both are CPU or both CUDA builds."
        raise ValueError(
            f"{package} is installed but fails to import ({type(error).__name__}: {error}). "
            + (remedy if is_mismatch else f'Run: pip install "stsenet[{extra}]"')
        ) from error

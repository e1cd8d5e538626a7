"""The variables of a MATLAB file of any version, as one flat mapping."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np


def load_variables(name: str, path: Path) -> dict[str, Any]:
    """Return every variable and field by a dotted name, such as ``"EEG.data"`` or ``"runs.2.X"``.

    Scalars and vectors lose their axes of length 1. An array of three axes keeps them: they tell the epochs
    of one channel from the channels of one epoch.
    """
    from scipy.io import loadmat
    from scipy.io.matlab import matfile_version

    try:
        if matfile_version(path)[0] < 2:
            variables = loadmat(path, struct_as_record=False)
            return dict(_flatten({key: _simplify(value) for key, value in variables.items()}, ""))
        return _load_hdf5(path)
    except ImportError as error:
        raise ValueError(f"{name} is a MATLAB v7.3 file, which needs: pip install 'stsenet[mat]'.") from error
    except Exception as error:  # both libraries raise many kinds for a damaged file
        raise ValueError(f"{name} cannot be read ({error}). Save it from MATLAB again.") from error


def _load_hdf5(path: Path) -> dict[str, Any]:
    import h5py
    from pymatreader import read_mat

    variables = dict(_flatten(read_mat(path), ""))
    with h5py.File(path) as file:
        for key, value in variables.items():
            shape = getattr(file.get(key.replace(".", "/")), "shape", ())
            if len(shape) == 3 and np.size(value) == np.prod(shape):  # pymatreader squeezes every array
                variables[key] = np.reshape(value, shape[::-1])
    return variables


def _simplify(value: Any) -> Any:
    """Convert SciPy's structures to dicts, and its cell arrays to lists."""
    if hasattr(value, "_fieldnames"):
        return {field: _simplify(getattr(value, field)) for field in value._fieldnames}
    if not isinstance(value, np.ndarray) or value.dtype.names:
        return value
    if value.dtype == object or value.size == 1:
        items = [_simplify(item) for item in value.ravel("F").tolist()]
        return items[0] if len(items) == 1 else items
    return value if value.ndim > 2 else np.squeeze(value)


def _flatten(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for field, item in value.items():
            if not field.startswith("__"):
                yield from _flatten(item, f"{key}.{field}" if key else field)
    elif not isinstance(value, list):
        yield key, value
    elif all(isinstance(item, str | int | float) for item in value):
        yield key, np.array(value)
    elif key.lower().endswith("chanlocs") and all(isinstance(item, dict) for item in value):  # EEGLAB
        yield f"{key}.labels", np.array([str(item.get("labels")) for item in value])
    elif key.split(".")[-1] == "trial" and _are_equal_arrays(value):  # FieldTrip
        yield key, np.stack([np.atleast_2d(item) for item in value])
    elif key.split(".")[-1] == "time" and all(np.array_equal(item, value[0]) for item in value):  # FieldTrip
        yield key, value[0]
    else:
        for index, item in enumerate(value):
            yield from _flatten(item, f"{key}.{index + 1}")


def _are_equal_arrays(items: list[Any]) -> bool:
    return all(isinstance(item, np.ndarray) and item.shape == items[0].shape for item in items)

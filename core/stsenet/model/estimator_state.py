"""The state of a fitted scikit-learn estimator as JSON data and tensors, without pickle.

The data only selects among the classes and functions of the estimator that the installed plugin builds.
Nothing that it names is imported, and no constructor is called.
"""

import copyreg
import inspect
import io
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn import calibration, preprocessing, tree
from torch import Tensor

COMMON_FITTED_TYPES = (
    preprocessing.LabelBinarizer,
    preprocessing.LabelEncoder,
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
    tree._tree.Tree,
    calibration._CalibratedClassifier,
    calibration._SigmoidCalibration,
)


class EstimatorCodec:
    """Converts estimators with the structure of `template` to JSON data and back.

    `fitted_types` are the further classes that their state may hold. `encode` adds each array to `tensors`,
    as the bytes of an NPY file, and `decode` removes it.
    """

    def __init__(self, template: Any, fitted_types: Iterable[type], tensors: dict[str, Tensor]) -> None:
        parameters = template.get_params() if hasattr(template, "get_params") else {}
        self.functions = {name: value for name, value in parameters.items() if _is_function(value)}
        instances = [template, *(value for value in parameters.values() if not _is_function(value))]
        self.types = {cls.__name__: cls for cls in (*COMMON_FITTED_TYPES, *fitted_types)}
        self.types |= {type(value).__name__: type(value) for value in instances if hasattr(value, "__dict__")}
        self.tensors = tensors

    def encode(self, value: Any) -> Any:
        """Return `value` as JSON data, or raise ``ValueError`` if it cannot be stored."""
        cls = type(value)
        if value is None or cls in (bool, int, float, str):
            return value
        if cls is list:
            return [self.encode(item) for item in value]
        if cls is tuple:
            return {"tuple": self.encode(list(value))}
        if cls is dict:
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if (cls is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            key = f"estimator.{len(self.tensors)}"
            self.tensors[key] = torch.frombuffer(bytearray(buffer.getvalue()), dtype=torch.uint8)
            return {"array" if cls is np.ndarray else "scalar": key}
        if names := [name for name, function in self.functions.items() if function is value]:
            return {"parameter": names[0]}
        if self.types.get(cls.__name__) is not cls:
            raise ValueError(f"it holds a {cls.__module__}.{cls.__name__}, which is not in `fitted_types`")
        reduction: list[Any] = [*value.__reduce_ex__(2), None]
        constructor, arguments, state, *items = reduction
        is_plain = (constructor, arguments[:1]) == (vars(copyreg)["__newobj__"], (cls,))
        has_state = isinstance(state, dict | None) or hasattr(cls, "__setstate__")
        if not (is_plain or cls is tree._tree.Tree) or not has_state or any(items):
            raise ValueError(f"it holds a {cls.__module__}.{cls.__name__}, whose state is not its attributes")
        return {"object": [cls.__name__, self.encode(arguments[is_plain:]), self.encode(state)]}

    def decode(self, data: Any) -> Any:
        """Invert `encode`."""
        match data:
            case None | bool() | int() | float() | str():
                return data
            case list():
                return [self.decode(item) for item in data]
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"array": key}:
                content = io.BytesIO(self.tensors.pop(key).numpy().tobytes())
                return np.lib.format.read_array(content, allow_pickle=False)
            case {"scalar": key}:
                return self.decode({"array": key})[()]
            case {"parameter": name} if name in self.functions:
                return self.functions[name]
            case {"object": [name, arguments, state]} if name in self.types:
                cls: Any = self.types[name]
                instance = cls.__new__(cls, *self.decode(arguments))
                set_state = getattr(instance, "__setstate__", None) or vars(instance).update
                set_state(self.decode(state) or {})
                return instance
        raise ValueError(f"the estimator that the installed plugin builds has no part like {data!r:.60}.")


def _is_function(value: Any) -> bool:
    return inspect.isroutine(value) or isinstance(value, type | partial | np.ufunc)

"""What the checks of all kinds of component share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_GAIN_DIFFERENCE = 0.4  # between two sampling rates, relative to the peak gain


@dataclass(frozen=True)
class Subject:
    """A component under test, with the validated options of its constructor."""

    kind: str
    factory: Any
    options: dict[str, Any]

    def iterate_instances(self, specs: Iterable[Any], *, required: bool = True) -> Iterator[Any]:
        """Yield an instance for each spec that the component accepts. If `required`, there must be one."""
        refusals, accepted = [], False
        for spec in specs:
            try:
                instance = self.factory(spec, **self.options)
            except ValueError as error:
                refusals.append(error)
            else:
                accepted = True
                yield instance
        if required and not accepted:
            raise AssertionError(f"it refuses every input that the check tries: {refusals[0]}")


def require(condition: object, message: str) -> None:
    """Raise ``AssertionError`` unless `condition` holds. Unlike ``assert``, it also works with ``-O``."""
    if not condition:
        raise AssertionError(message)


def require_equal_gains(label: str, hz: np.ndarray, gains_by_rate: dict[float, np.ndarray]) -> None:
    """Require that a filter's gains at the frequencies `hz` have the same shape at two sampling rates."""
    first, second = (gains / max(gains.max(), 1e-12) for gains in gains_by_rate.values())
    worst, rates = np.abs(first - second).argmax(), list(gains_by_rate)
    require(
        abs(first[worst] - second[worst]) <= MAX_GAIN_DIFFERENCE,
        f"{label} has a relative gain at {hz[worst]:.3g} Hz of {first[worst]:.2f} when sfreq is {rates[0]:g} "
        f"and of {second[worst]:.2f} when it is {rates[1]:g}: derive frequencies and lengths from spec.sfreq",
    )

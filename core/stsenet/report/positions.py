"""Schematic scalp positions of the electrodes of the 10-10 system, from their names."""

import re

import numpy as np

ROWS = {
    "N": 5,
    "FP": 4,
    "AF": 3,
    "F": 2,
    "FC": 1,
    "FT": 1,
    "C": 0,
    "T": 0,
    "CP": -1,
    "TP": -1,
    "P": -2,
    "PO": -3,
    "O": -4,
    "I": -5,
}
"""Steps of 10% from the vertex towards the nose."""
STEP = 0.2


def locate_channel(name: str) -> np.ndarray | None:
    """Return (x, y) seen from above, or None for an unknown name. A bipolar channel lies midway.

    The nose is at (0, 1), the right ear at (1, 0), and the ring through FPZ, T7 and OZ has the radius 0.8.
    """
    positions = [_locate_electrode(electrode) for electrode in name.upper().split("-")]
    known = [position for position in positions if position is not None]
    return np.mean(known, axis=0) if positions[0] is not None else None


def _locate_electrode(name: str) -> np.ndarray | None:
    match = re.fullmatch(r"([A-Z]+?)(Z|10|[1-9])", name)
    if not match or match[1] not in ROWS:
        return None
    row = ROWS[match[1]]
    midline = np.array([0, STEP * row])
    if match[2] == "Z":
        return midline
    number = int(match[2])
    column, angle = (number + 1) // 2, np.radians(18 * np.clip(row, -4, 4))
    direction = np.array([(-1) ** number * np.cos(angle), np.sin(angle)])
    if abs(row) >= 4 or column == 5:
        return STEP * max(abs(row), column) * direction
    return midline + column / 4 * (4 * STEP * direction - midline)

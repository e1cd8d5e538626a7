import pytest

from helpers import create_tiny_variant


@pytest.fixture
def study(table):
    """A study that takes a moment."""
    return {
        "data": {"path": str(table), "window_s": 2},
        "variants": [
            create_tiny_variant(),
            create_tiny_variant("blind", spectral={"use": "fir", "bands": {"high": [20, 30]}}),
        ],
        "folds": 4,
        "train": {"epochs": 4},
    }

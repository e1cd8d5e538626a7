"""Every built-in component passes its conformance checks. Those of the kind `model` are in `models/`."""

import pytest

from stsenet.plugin import STAGES
from stsenet.registry.discovery import BUILT_IN, get_registry
from stsenet.testing import check_component

COMPONENTS = [
    (kind, name)
    for kind in (*STAGES, "context", "preprocess")
    for name in get_registry().get_components(kind)
    if name.startswith(f"{BUILT_IN}:")
]


@pytest.mark.parametrize(("kind", "name"), COMPONENTS)
def test_a_built_in_component_passes(kind, name):
    check_component(name, kind)

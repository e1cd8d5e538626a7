import pytest

from stsenet.testing import component_checks


@pytest.mark.parametrize("check", component_checks("morlet"), ids=str)
def test_conformance(check):
    check()

import pytest

from stsenet.registry.yamlfile import read_yaml


def test_a_non_breaking_space_after_a_colon_is_named(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text("task:\xa0classification\ndata:\n  path: a.csv\n", encoding="utf-8")
    with pytest.raises(ValueError, match="non-breaking space"):
        read_yaml(path)

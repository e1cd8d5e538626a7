import pytest
from pydantic import BaseModel, model_validator

from stsenet.registry.schema import STRICT, validate_settings
from stsenet.registry.yamlfile import parse_yaml


class Range(BaseModel):
    model_config = STRICT

    low: float = 0
    high: float = 1

    @model_validator(mode="after")
    def check_order(self):
        if self.low > self.high:
            raise ValueError("low exceeds high.")
        return self


class Settings(BaseModel):
    model_config = STRICT

    optional: Range | None = None
    several: list[Range] = []
    named: dict[str, Range] = {}
    events: dict[str, str] | list[str] | None = None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optional:\n  hihg: 1", "line 2: optional.hihg: there is no such option. Did you mean 'high'?"),
        ("several:\n- {}\n- {lo: 1}", "line 3: several.1.lo: there is no such option. Did you mean 'low'?"),
        ("named: {a: {lo: 1}}", "line 1: named.a.lo: there is no such option. Did you mean 'low'?"),
        ("events:\n  1: left\n  2: 3", "line 3: events.2: expected string, but found 3. Put it in quotes."),
        ("events: 3", "line 1: events: expected `key: value` pairs, or a list, but found 3."),
        ("optional: {low: 2}", "line 1: optional: low exceeds high."),
    ],
)
def test_an_error_in_a_nested_model_has_one_line(text, message):
    with pytest.raises(ValueError, match="line") as error:
        validate_settings(Settings, parse_yaml(text.encode(), "s.yaml"))
    [line] = str(error.value).splitlines()
    assert line.startswith(f"s.yaml, {message}")


def test_keys_that_are_numbers_become_text():
    for data in ({"events": {1: "left"}}, parse_yaml(b"events: {1: left}", "s.yaml")):
        assert validate_settings(Settings, data).events == {"1": "left"}
    with pytest.raises(ValueError, match=r"^events\.2: expected string"):
        validate_settings(Settings, {"events": {1: "left", 2: None}})

"""A variant's components and options as scikit-learn's nested parameters."""

from typing import Any

from stsenet.errors import suggest_choice
from stsenet.registry.variants import PART_KINDS, VariantLike, resolve_variant


def list_variant_parameters(source: VariantLike) -> dict[str, Any]:
    """Omit an option that differs within a list, so that setting the result changes nothing."""
    parameters = {}
    for kind, setting in resolve_variant(source).to_dict().items():
        parameters[f"variant__{kind}"] = setting
        members = [] if kind == "preprocess" else setting if isinstance(setting, list) else [setting]
        for option, value in (item for member in members for item in member.items()):
            if option != "use" and all(member.get(option, value) == value for member in members):
                parameters[f"variant__{kind}__{option}"] = value
    return parameters


def set_variant_parameter(source: VariantLike, key: str, value: Any) -> dict[str, Any]:
    """Return the variant with `value` at ``variant__<kind>`` or ``variant__<kind>__<option>``."""
    base, (kind, *option) = resolve_variant(source), key.split("__", 2)[1:]
    kinds = (["model"] if base.model else base.parts) if option else ("preprocess", *PART_KINDS, "model")
    try:
        if kind not in kinds:
            raise ValueError(f"it has no component under {kind!r}. {suggest_choice(kind, kinds)}")
        variant = resolve_variant({"extends": base, kind: {option[0]: value} if option else value})
    except ValueError as error:
        raise ValueError(f"Cannot set {key} in the variant {base.name!r}: {error}") from None
    return {"name": base.name, **variant.to_dict()}

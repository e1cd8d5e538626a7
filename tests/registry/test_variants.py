import json

import pytest
import torch

import stsenet
from stsenet.registry.variants import resolve_variant

ALIAS_EXPANSION = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{','.join(['*' + a] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.fixture
def write_yaml(tmp_path):
    def write_yaml(text, name="v.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write_yaml


def test_a_variant_holds_only_what_differs(write_yaml):
    write_yaml(
        "extends: no-temporal\nspectral: {use: pywavelets, wavelet: sym5}\ngcse: {depth: 2}", "base.yaml"
    )
    filled = resolve_variant(
        write_yaml("version: 1\nextends: base.yaml\nspectral: {boundary: zero}\ngcse: eca")
    ).to_dict()
    assert filled["spectral"] == {"use": "stsenet:pywavelets", "wavelet": "sym5", "boundary": "zero"}
    assert (filled["temporal"], filled["gcse"]["depth"]) == ({"use": "stsenet:none"}, 3)
    assert resolve_variant(filled).to_dict() == filled
    assert (
        resolve_variant(None).to_dict() == resolve_variant("paper").to_dict() == resolve_variant({}).to_dict()
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(write_yaml, encoding):
    path = write_yaml(
        "# µV\r\nname: 007\r\nhead:\r\n    use: linear\r\n    dropout: 1e-1  \r\n".encode(encoding)
    )
    assert (resolve_variant(path).name, resolve_variant(path).parts["head"].options) == (
        "007",
        {"dropout": 0.1},
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("head: linear\nspectral: pywavelet", "line 2: spectral: .*Did you mean 'pywavelets'"),
        ("gcse:\n  width: 8\n  dept: 2", "line 3: gcse.dept: .*Did you mean 'depth'"),
        ("spectral: {wavelet: sym5}", "`use: pywavelets`"),
        ("spectrl: fir", "line 1: .*Did you mean 'spectral'"),
        ("extends: papr", "line 1: .*Did you mean 'paper'"),
        ("gcse: {depth: true}", "gcse.depth: expected integer, but found true"),
        ("gcse: {depth: 0}", "greater than or equal to 1"),
        ("gcse: {kernel: wide}", "gcse.kernel: expected integer, or"),
        ("spectral: {use: fir, boundary: reflct}", "Did you mean 'reflect'"),
        ("spectral: {use: fir, bands: {alpha: [8, x]}}", r"spectral.bands.alpha.1: expected number"),
        ("temporal: off", "no temporal component 'off'.*none"),
        ("temporal:", "`none` leaves a stage out"),
        ("gcse: none\nhead: linear\ngcse: eca", "line 3: 'gcse' is already set on line 1"),
        ("extends: v.yaml", "cycle"),
        ("extends: missing.yaml", "line 1: .*missing.yaml cannot be read"),
        ("gcse:\n\tdepth: 2", "line 2: .*not tabs"),
        ("gcse: {depth: 2", "line 1"),
        ("", "is empty"),
        ('name: "two\\nlines"', "line 1: a name is one line"),
        ("version: 2", "Upgrade"),
        ("head: !!python/object/apply:os.getcwd []", "line 1"),
        ("head: os.path:join", "no head component"),
        ("head: linear\ngcse: {kernel: 4}", "line 2: .*must be odd"),
        ("temporal: {width: 4}", "4 and 9 features"),
        ("gcse: {groups: 4}", "4 groups cannot share 18"),
        ("spectral: none\ntemporal: none", "line 2: .*neither"),
        ("gcse: {width: 4096, depth: 64}", "limit of 100,000,000"),
        ("preprocess:\n- average-reference\n- {use: notch, hz: x}", "line 3: preprocess.hz: expected"),
        ("preprocess:\n- average-reference\n- nocth", "line 3: .*Did you mean 'notch'"),
        ("preprocess:\n- notch: {hz: 50}", "line 2: .*a name under `use`"),
        ("preprocess: average-reference", "expected a list of steps"),
        (f"preprocess: {['bipolar'] * 33}", "limit is 32"),
        ("model: eegnet\nhead: linear", "line 2: head: this variant sets `model`"),
        ("extends: riemann\npooling: mean", "line 2: pooling: riemann sets `model`"),
        ("model: {F1: 4}", "a name under `use`"),
        ("model: braindecode", "model.architecture: a value is missing"),
        ("model: {use: riemann, band: clinical}", "Did you mean 'bands'"),
        ("pooling: []", "the list is empty"),
        ("pooling:\n- mean\n- [mean]", "line 3: pooling: expected a name"),
        ("pooling:\n- mean\n- {width: 3}", "line 3: pooling: expected a name"),
        ("a: " + "[" * 5000, "nested deeper"),
        (ALIAS_EXPANSION, "limit of 100,000 values"),
        ("a: &a [*a]", "expands past"),
        ("#" * 300_000, "larger than"),
        (b"name: caf\xe9", "UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_error_gives_its_location_and_a_remedy(write_yaml, text, message):
    with pytest.raises(ValueError, match=message) as error:
        stsenet.Network(write_yaml(text), 4, 128)
    assert "v.yaml" in str(error.value) or "v, gcse" in str(error.value)


def test_all_errors_are_reported_at_once():
    with pytest.raises(ValueError, match=r"(?s)embedding\.width.*gcse\.depth.*gcse\.groups.*head"):
        resolve_variant({"embedding": {"width": -1}, "gcse": {"depth": "x", "groups": 0}, "head": "lin"})


def test_a_name_may_hold_any_printed_text():
    name = "no\u00a0alpha µ \U0001f469\u200d\U0001f527"
    assert resolve_variant({"name": name}).name == name


def test_steps_are_inherited_or_replaced_as_a_whole():
    base = resolve_variant({"preprocess": [{"use": "notch", "hz": 50}, "average-reference"]})
    assert resolve_variant({"extends": base, "head": "linear"}).preprocess == base.preprocess
    assert resolve_variant({"extends": base, "model": "riemann"}).preprocess == base.preprocess
    [step] = resolve_variant({"extends": base, "preprocess": ["bipolar"]}).preprocess
    assert step.use == "stsenet:bipolar"
    assert (
        resolve_variant({"extends": base, "preprocess": []}).to_dict() == resolve_variant("paper").to_dict()
    )


def test_a_model_inherits_options_as_a_stage_does():
    base = resolve_variant({"extends": "eegnet", "model": {"F1": 4}})
    assert base.parts == {}
    changed = resolve_variant({"extends": base, "model": {"D": 3}})
    assert changed.to_dict() == {"model": {"use": "stsenet:eegnet", "F1": 4, "D": 3}}
    assert resolve_variant({"extends": base, "model": "shallow-fbcsp-net"}).model.options == {}
    with pytest.raises(ValueError, match="whole model"):
        stsenet.Network(base, 4, 128)


def test_a_list_of_poolings_concatenates_their_features():
    base = resolve_variant({"pooling": [{"use": "mean", "width": 3}, {"use": "mean-std", "width": 5}]})
    assert stsenet.FrontEnd(base, 2, 128)(torch.randn(2, 2, 128)).shape == (2, 5 * (3 + 5), 1, 2)
    for setting, widths in [(["mean-std", "attention"], [5, 64]), ("mean", [3]), ({"width": 7}, [7, 7])]:
        pooling = resolve_variant({"extends": base, "pooling": setting}).parts["pooling"]
        assert [part.options["width"] for part in pooling.list_components()] == widths
    with pytest.raises(ValueError, match=r"none of the inherited poolings \(mean\+mean-std\)"):
        resolve_variant({"extends": base, "pooling": {"depth": 2}})


@pytest.mark.parametrize(
    "settings",
    [
        {"preprocess": [{"use": "bandpass", "low_hz": 8}], "pooling": ["mean", "attention"]},
        {
            "preprocess": ["bipolar"],
            "model": {"use": "braindecode", "architecture": "ATCNet", "n_windows": 3},
        },
        {"model": {"use": "riemann", "bands": {"mu": [8, 13]}}},
    ],
)
def test_to_dict_survives_json(settings):
    variant = resolve_variant(settings)
    assert resolve_variant(json.loads(json.dumps(variant.to_dict()))) == variant

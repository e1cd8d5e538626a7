import io

import mne
import numpy as np
import pandas as pd

from stsenet.report.csv_text import encode_csv
from stsenet.report.latex import format_latex
from stsenet.report.positions import locate_channel
from stsenet.report.tables import Column, format_table


def test_positions_agree_with_mnes_montage():
    positions = mne.channels.make_standard_montage("easycap-M1").get_positions()["ch_pos"]
    distances = []
    for name, (x, y, z) in positions.items():
        if (actual := locate_channel(name)) is not None:
            radius = np.arccos(z / np.linalg.norm([x, y, z])) / np.radians(92) * 0.8
            distances.append(np.linalg.norm(actual - radius * np.array([x, y]) / (np.hypot(x, y) or 1)))
    assert len(distances) > 70
    assert max(distances) < 0.12
    np.testing.assert_allclose(locate_channel("FZ-CZ"), [0, 0.2])
    assert locate_channel("CH1") is None


def test_formulas_become_text_and_numbers_stay_numbers():
    table = pd.DataFrame({"=name": ["=1+1", " @x", "-1", "-1+A1", None], "value": [-1.5, 2, 3, 4, 5]})
    actual = pd.read_csv(io.BytesIO(encode_csv(table)), keep_default_na=False)
    assert actual["'=name"].tolist() == ["'=1+1", "' @x", "-1", "'-1+A1", ""]
    assert actual.value.tolist() == table.value.tolist()


def test_a_table_shows_intervals_and_omits_empty_columns():
    table = pd.DataFrame(
        {"score": [0.5, np.nan], "low": [0.25, np.nan], "high": [0.75, np.nan], "none": np.nan}
    )
    layout = [Column("score", "Score", ".2f", ("low", "high")), Column("none", "None"), Column("absent", "A")]
    assert format_table(table, layout) == [["Score"], ["0.50 (0.25 to 0.75)"], [""]]


def test_latex_commands_in_names_stay_text():
    text = format_latex([[["variant", "τ"], ["[a_b] \\input{x} 5% & $", "1"], ["chance", "2"]]], 1)
    assert r"{[}a\_b] \textbackslash{}input\{x\} 5\% \& \$ & 1 \\" in text
    assert text.isascii()


def test_csv_is_that_of_pandas():
    table = pd.DataFrame(
        {
            'a,"b"': ["x,y", 'q"', "two\nlines", None, "τ"],
            "float": np.array([0.1, np.nan, np.inf, 1e-30, 1e12], np.float32),
            "count": pd.array([1, None, 3, 2**40, 1], "Int64"),
            "flag": [True, False, True, True, False],
            "category": pd.Categorical(["a", "b", None, "a", "a"]),
        }
    )
    for rows in (table, table[:0]):
        assert encode_csv(rows).decode() == rows.to_csv(
            index=False, lineterminator="\n", float_format="%.10g"
        )


def test_latex_spells_greek_letters_as_commands():
    text = format_latex([[["variant"], ["no-α μ Δ"], ["chance"]]], 1)
    assert r"no-$\alpha$ $\mu$ $\Delta$" in text
    assert r"\resizebox" in text

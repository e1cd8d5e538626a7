"""Each check of a splitter or a metric finds the fault that it is for, and no other."""

import numpy as np
import pytest

from stsenet.interfaces.metric import Metric
from stsenet.interfaces.splitter import Fold, Splitter
from stsenet.testing import component_checks

ROWS = np.arange(20)


def list_failed_checks(component):
    names = []
    for check in component_checks(component):
        try:
            check()
        except AssertionError:
            names.append(check.name)
    return names


def add_column(table, result):
    table["scratch"] = 1
    return result


def refuse_table(table):
    raise ValueError("it needs a column `site`.")


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        (lambda table: [Fold(ROWS[:10], ROWS[10:])], []),
        (lambda table: [Fold(ROWS[:11], ROWS[10:])], ["valid_result"]),
        (lambda table: [Fold(ROWS[:10], ROWS[10:])] * 2, ["valid_result"]),
        (lambda table: [Fold(ROWS, np.array([len(table)]))], ["valid_result"]),
        (lambda table: [Fold(*np.split(np.random.default_rng().permutation(100), 2))], ["deterministic"]),
        (lambda table: add_column(table, [Fold(ROWS[:10], ROWS[10:])]), ["unchanged_input"]),
        (refuse_table, ["valid_result", "deterministic", "unchanged_input"]),
    ],
)
def test_the_checks_of_a_splitter(split, expected):
    class Example(Splitter):
        def split(self, table, fold_count):
            return split(table)

    assert list_failed_checks(Example) == expected


@pytest.mark.parametrize(
    ("compute_score", "expected"),
    [
        (lambda table, outputs: outputs[:, 2].mean(), []),
        (lambda table, outputs: table.alarm.mean(), []),
        (lambda table, outputs: np.nan, []),
        (lambda table, outputs: 1.5, ["valid_result"]),
        (lambda table, outputs: outputs.mean(axis=0), ["valid_result"]),
        (lambda table, outputs: np.random.default_rng().random(), ["deterministic"]),
        (lambda table, outputs: add_column(table, 1), ["unchanged_input"]),
        (lambda table, outputs: outputs.fill(0) or 1, ["unchanged_input"]),
        (lambda table, outputs: table.site, ["valid_result", "deterministic", "unchanged_input"]),
    ],
)
def test_the_checks_of_a_metric(compute_score, expected):
    class Example(Metric):
        minimum, maximum = 0, 1

        def compute_score(self, table, outputs):
            return compute_score(table, outputs)

    assert list_failed_checks(Example) == expected

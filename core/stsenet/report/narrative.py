"""What a report says of one study."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stsenet.report.section import Section
from stsenet.report.tables import Column


class Narrative(NamedTuple):
    """The words, table layouts and figures of an `Evaluation`.

    Attributes
    ----------
    answer : str
        The result in words.
    protocol, statistics : str
        For a methods section: the targets, folds and references, and the scores and tests.
    layouts : sequence of sequence of Column
        The tables in which the summary is shown.
    list_sections : callable
        Returns the sections that only this task has. It is called with the report's plotting style in effect.
    prints_all_rows : bool
        Whether the terminal shows the whole summary, or only its overall rows.
    """

    answer: str
    protocol: str
    statistics: str
    layouts: Sequence[Sequence[Column]]
    list_sections: Callable[[], Sequence[Section]]
    prints_all_rows: bool = True

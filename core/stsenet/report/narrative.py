"""What a report says of one study."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.records import StudyRecord
from stsenet.report.section import Section, TextTable
from stsenet.report.tables import Column, format_table, list_metric_layouts


class Narrative(NamedTuple):
    """The words, table layouts and figures of an `Evaluation`.

    Attributes
    ----------
    answer : str
        The finding in a few sentences and, on a second line, any notes.
    protocol, statistics : str
        For a methods section: the targets, folds and references, and the scores and tests.
    layouts : sequence of sequence of Column
        The tables in which the summary is shown. The terminal shows the first, within 100 columns.
    list_sections : callable
        Returns the sections that only this task has. It is called with the report's plotting style in effect.
    subject_noun : str
        What there are too few of, if an interval covers a score's whole range.
    """

    answer: str
    protocol: str
    statistics: str
    layouts: Sequence[Sequence[Column]]
    list_sections: Callable[[], Sequence[Section]]
    subject_noun: str = "subjects"


class Report(NamedTuple):
    """A study with its tables and its words."""

    study: StudyRecord
    evaluation: Evaluation
    narrative: Narrative

    def format_tables(self) -> list[TextTable]:
        """Return the overall rows in each layout. The first also has the values of the plugins' metrics."""
        (first, *others), metrics = self.narrative.layouts, self.evaluation.metrics
        first = [*first, *(Column(score.name, score.heading, score.format_spec) for score in metrics)]
        layouts = [first, *others, *list_metric_layouts(metrics)]
        tables = [
            format_table(self.evaluation.overall, layout, self.narrative.subject_noun) for layout in layouts
        ]
        return [table for table in tables if len(table[0]) > 1]

"""Restore the scores and the events of stored runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from stsenet.metrics.detection.scoring import Stretch, list_stretches, select_overlapping
from stsenet.metrics.evaluate import tabulate_windows
from stsenet.metrics.records import DatasetRecord, RunRecord, StudyRecord
from stsenet.seizures.detections import RULE_KIND, DetectionRule


class Trace(NamedTuple):
    """The ends and the scores of the windows of a stretch, with the rule that gave the scores."""

    stretch: Stretch
    rule: DetectionRule
    times: np.ndarray
    scores: np.ndarray

    def find_events(self, **changes: float) -> np.ndarray:
        """Return the events of the rule, with `changes` to its threshold or its shortest duration."""
        return replace(self.rule, **changes).find_events(self.times, self.scores)


def create_traces(
    rule: DetectionRule, table: pd.DataFrame, stretches: Sequence[Stretch], probabilities: np.ndarray
) -> Iterator[Trace]:
    """Smooth `probabilities`, which has a value for each row of `stretches` in order."""
    blocks = np.split(probabilities, np.cumsum([len(stretch.rows) for stretch in stretches])[:-1])
    for stretch, block in zip(stretches, blocks, strict=True):
        times = table.onset.to_numpy()[stretch.rows] + rule.window_s
        yield Trace(stretch, rule, times, rule.smooth_probabilities(times, block))


def restore_traces(study: StudyRecord, run: RunRecord) -> list[Trace]:
    """Return the trace of each stretch that a run held out."""
    assert run.result is not None
    dataset, rule = study.datasets[run.dataset], DetectionRule(**run.result.details[RULE_KIND])
    stretches = list_stretches(dataset.metadata, dataset.attributes, run.result.indices)
    return list(create_traces(rule, dataset.metadata, stretches, run.result.outputs[:, 1]))


def gather_events(
    stretches: Sequence[Stretch], traces: Iterable[Trace], **changes: float
) -> list[np.ndarray]:
    """Return the events in the recording of each stretch, from the traces of all folds."""
    events = {stretch.path: [np.empty((0, 4))] for stretch in stretches}
    for trace in traces:
        events[trace.stretch.path].append(trace.find_events(**changes))
    return [np.concatenate(events[stretch.path]) for stretch in stretches]


def list_tested_stretches(dataset: DatasetRecord, runs: Sequence[RunRecord]) -> list[Stretch]:
    """Return the held-out time of all folds, and the tested subjects' recordings that have no window."""
    table, attributes = dataset.metadata, dataset.attributes
    indices = np.unique(np.concatenate([run.result.indices for run in runs if run.result]))
    tested, paths = set(table.subject.iloc[indices]), set(table.path)
    return list_stretches(table, attributes, indices) + [
        Stretch(subject, path, indices[:0], 0, max(1, round(attributes["durations"][path])), seizures)
        for path, seizures in attributes["seizures"].items()
        if path not in paths
        if (subject := attributes["subjects"][path]) in tested or len(indices) == len(table)
    ]


def tabulate_detections(study: StudyRecord, run: RunRecord) -> pd.DataFrame:
    """Return the columns of ``predictions.csv`` from ``label`` on, a row for each held-out window."""
    traces = restore_traces(study, run)
    masks = [trace.rule.mark_detections(trace.times, trace.scores) for trace in traces]
    return tabulate_windows(study, run).assign(
        score=np.concatenate([trace.scores for trace in traces]),
        detection=np.concatenate(masks).astype(np.int8),
    )


def select_examples(traces: Sequence[Trace]) -> dict[str, tuple[float, Trace, float]]:
    """Return (rank, trace, onset) of the top-scoring ``best`` and ``false``, and the longest ``missed``."""
    examples: dict[str, tuple[float, Trace, float]] = {}
    for trace in traces:
        stretch, events, candidates = trace.stretch, trace.find_events(), []
        for (onset, end), period in zip(stretch.seizures, stretch.tolerances, strict=True):
            scores = select_overlapping(events, period)[:, 2]
            candidates.append(
                ("best", scores.max(), onset) if len(scores) else ("missed", end - onset, onset)
            )
        for event in events:
            if not len(select_overlapping(stretch.tolerances, event)):
                candidates.append(("false", event[2], event[0]))
        for kind, rank, onset in candidates:
            if kind not in examples or rank > examples[kind][0]:
                examples[kind] = (rank, trace, float(onset))
    return examples

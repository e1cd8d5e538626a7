"""Keep the recording set-up from becoming a class, and from differing between training and use."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from stsenet.data.signals.channels import CUSTOM_REFERENCE
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.plan import DatasetPlan
from stsenet.data.windows.windowing import Windowing

MAX_EPOCH_WINDOWS = 4  # a segment of this many windows counts as continuous, however long the filters are
MAX_DISTANCE = 0.5
"""In total variation between a class and the rest: the set-up alone then has a balanced accuracy of 0.75."""
TOLERANCE = 1e-9
PERMUTATION_COUNT, MAX_P_VALUE = 999, 0.01  # for combined properties, whose many values also differ by chance


def record_setup(recordings: Sequence[Recording], windowing: Windowing) -> Windowing:
    """Return `windowing` with the references and the epoching of its training recordings.

    Raise if they state two references for a channel, and the steps do not cancel the reference.
    """
    references = list(windowing.references or [""] * len(windowing.channels))
    first_seen = {(row, text[0] == "-"): (text, "the model") for row, text in enumerate(references) if text}
    for recording in recordings:
        for row, channel in enumerate(recording.require_channels(windowing.channels)):
            if (reference := channel.reference) not in ("", CUSTOM_REFERENCE):
                references[row] = references[row] or reference
                key = row, reference[0] == "-"  # a label's suffix is not compared with a sidecar's text
                expected, source = first_seen.setdefault(key, (reference, recording.name))
                if reference != expected and not cancels_reference(windowing):
                    raise ValueError(
                        f"The recordings mix references: {windowing.channels[row]} has {expected!r} in "
                        f"{source}, and {reference!r} in {recording.name}. A model could tell them apart by "
                        "that. Use recordings with one reference, or re-reference them all with a step in "
                        "the study's `preprocess`."
                    )
    kinds = {_detect_epoching(recording, windowing) for recording in recordings}
    is_epoched = kinds.pop() if windowing.reach_s and len(kinds) == 1 else None
    return replace(windowing, references=tuple(references), is_epoched=is_epoched)


def check_setup(recording: Recording, windowing: Windowing) -> None:
    """Refuse a recording whose reference or epoching is not that of a model's training recordings."""
    channels = recording.require_channels(windowing.channels)
    check_references(recording.name, [channel.reference for channel in channels], windowing)
    if (is_epoched := _detect_epoching(recording, windowing)) is not None:
        check_epoching(recording.name, is_epoched, windowing)


def check_references(name: str, references: Iterable[str], windowing: Windowing) -> None:
    """Refuse other references than the model's. A label's suffix is not compared with a sidecar's text."""
    for channel, actual, expected in zip(windowing.channels, references, windowing.references, strict=False):
        is_comparable = actual and expected and (actual[0] == "-") == (expected[0] == "-")
        if is_comparable and actual not in (expected, CUSTOM_REFERENCE) and not cancels_reference(windowing):
            raise ValueError(
                f"{name} has the reference {actual!r} on {channel}, and the model was trained on "
                f"{expected!r}. Re-reference it, or train with a step that cancels the reference."
            )


def check_epoching(name: str, is_epoched: bool, windowing: Windowing) -> None:
    """Refuse epochs for a model whose filters ran on continuous signal in training, and the reverse."""
    if windowing.is_epoched not in (None, is_epoched):
        kinds = ["continuous signal", "epochs"]
        raise ValueError(
            f"{name} holds {kinds[is_epoched]}, and the model's filters ran on {kinds[not is_epoched]} in "
            f"training. A filter gives other values near an epoch's edges. Give {kinds[not is_epoched]}, or "
            f"train on {kinds[is_epoched]}."
        )


def cancels_reference(windowing: Windowing) -> bool:
    """Return whether the steps remove a signal that is common to all EEG channels."""
    pipeline = windowing.create_pipeline(windowing.sfreq)
    sample_count = windowing.n_times + sum(pipeline.context)
    is_eeg = windowing.find_checked_rows(windowing.channels)
    common = np.outer(is_eeg, np.random.default_rng(0).normal(size=sample_count))
    return bool(np.abs(pipeline.apply(common, at_start=False, at_end=False)).max() < 1e-9)


def check_setup_confounds(
    plan: DatasetPlan, windowing: Windowing, training_sets: Sequence[np.ndarray]
) -> None:
    """Refuse a dataset in whose training sets one property of the set-up, or all, predict the target."""
    table = plan.metadata
    recordings = {recording.name: recording for recording, _ in plan.sources}
    setups = pd.DataFrame({name: _describe_setup(item, windowing) for name, item in recordings.items()}).T
    if setups.reference.nunique() > 1 and cancels_reference(windowing):
        del setups["reference"]
    setups = setups.loc[:, setups.nunique() > 1]
    for name, values in setups.loc[table.path].items():
        _check_property(plan, training_sets, str(name), values.to_numpy())
    if windowing.context_s:
        edges = np.empty(len(table), object)
        for path, rows in table.groupby("path").indices.items():
            edges[rows] = _describe_edges(recordings[str(path)], table.onset.to_numpy()[rows], windowing)
        _check_property(plan, training_sets, "epoch or segment length", edges)
    if setups.shape[1] > 1:
        combinations = setups.agg("; ".join, axis=1).loc[table.path].to_numpy()
        name = f"combination of {' and '.join(setups)}"
        _check_property(plan, training_sets, name, combinations, MAX_P_VALUE)


def _check_property(
    plan: DatasetPlan, training_sets: Sequence[np.ndarray], name: str, values: np.ndarray, max_p: float = 1
) -> None:
    """Raise if `values`, one for each window, tell a class from the rest. `max_p` bounds the p-value."""
    table, (codes, kinds) = plan.metadata, pd.factorize(values)
    is_labelled = table.stratum.to_numpy() >= 0
    # A group is one subject's windows with one value. Groups are the units that are permuted.
    keys, groups = np.unique(pd.factorize(table.subject)[0] * len(kinds) + codes, return_inverse=True)
    indicators = np.eye(len(kinds))[keys % len(kinds)]
    for description, is_member in plan.objective.list_contrasts(table.target.to_numpy()).items():
        sides = ((rows[is_member[rows]], rows[(is_labelled & ~is_member)[rows]]) for rows in training_sets)
        totals = [np.bincount(groups[side], minlength=len(keys)) for pair in sides for side in pair]
        counts = np.reshape(totals, (-1, 2, len(keys)))
        counts = counts[counts.sum(axis=2).min(axis=1) > 0]  # the sets that have both sides
        shares = counts / counts.sum(axis=2, keepdims=True)
        differences = shares[:, 0] - shares[:, 1]
        distances = _measure_distances(differences, indicators)
        if not len(distances) or distances.mean() < MAX_DISTANCE - TOLERANCE:
            continue
        if max_p < 1 and _compute_p_value(differences, indicators) > max_p:
            continue
        inside, outside = shares[distances.argmax()] @ indicators
        kind = (inside - outside).argmax()
        raise ValueError(
            f"The {name} of the recordings gives the label away: in a training set it is "
            f"{kinds[kind]} for {inside[kind]:.0%} of the windows of {description}, as in "
            f"{table.path[is_member & (codes == kind)].iloc[0]}, and for {outside[kind]:.0%} of the "
            "others. A model could score by that alone. Use recordings with one set-up, or with "
            "each set-up in every class."
        )


def _measure_distances(differences: np.ndarray, indicators: np.ndarray) -> np.ndarray:
    """Return total variations, from (sets, groups) differences in share and (groups, values) indicators."""
    return np.abs(differences @ indicators).sum(axis=1) / 2


def _compute_p_value(differences: np.ndarray, indicators: np.ndarray) -> float:
    """Return how often the mean of `_measure_distances` is as large with the groups' values permuted."""
    rng = np.random.default_rng(0)
    samples = chain([indicators], (rng.permutation(indicators) for _ in range(PERMUTATION_COUNT)))
    distances = np.array([_measure_distances(differences, sample).mean() for sample in samples])
    return float(np.mean(distances >= distances[0] - TOLERANCE))


def _describe_setup(recording: Recording, windowing: Windowing) -> dict[str, str]:
    channels = [channel for channel in recording.require_channels(windowing.channels) if channel.reference]
    references = {channel.reference for channel in channels}
    # Re-referencing leaves a label's suffix unchanged.
    if any(recording.contents.signals[channel.row].reference == CUSTOM_REFERENCE for channel in channels):
        references.add(CUSTOM_REFERENCE)
    is_epoched = recording.contents.epoch_tmin_s is not None or _detect_epoching(recording, windowing)
    return {
        "original rate": f"{recording.sfreq:{'.3g' if recording.sfreq < 1000 else '.0f'}} Hz",
        "epoching": "epoched" if is_epoched else "continuous",
        "format": Path(recording.name.partition("#")[0]).suffix.lower(),
        "reference": ", ".join(sorted(references)) or "not stated",
    }


def _describe_edges(recording: Recording, onsets: np.ndarray, windowing: Windowing) -> np.ndarray:
    """Return how many edges of its segment each window's filters reach, within one window's length."""
    pipeline, tolerance_s = windowing.create_pipeline(windowing.sfreq), 0.5 / recording.sfreq
    reach_s = np.array(pipeline.context) / windowing.sfreq
    bounds = np.array([(segment.onset, recording.get_end_time(segment)) for segment in recording.segments])
    starts, ends = bounds[np.searchsorted(bounds[:, 0], onsets + tolerance_s) - 1].T
    distances_s = np.column_stack([onsets - starts, ends - onsets - windowing.window_s])
    counts = (distances_s.clip(0) + tolerance_s < np.minimum(reach_s, windowing.window_s)).sum(axis=1)
    texts = [f"such that the filters reach {text}" for text in ("no edge", "one edge", "both edges")]
    return np.array(texts, object)[counts]


def _detect_epoching(recording: Recording, windowing: Windowing) -> bool | None:
    """Return whether the filters of every window in the median window's segment reach beyond that segment.

    None stands for a continuous recording whose segments are that short: a short file, or many bad spans.
    """
    lengths_s = np.array([stop - start for _, start, stop in recording.segments]) / recording.sfreq
    window_counts = (lengths_s / windowing.window_s + TOLERANCE).astype(int)
    segment_s = np.median(np.repeat(lengths_s, window_counts) if window_counts.any() else lengths_s)
    limit_s = min(windowing.window_s + windowing.context_s, MAX_EPOCH_WINDOWS * windowing.window_s)
    if not windowing.context_s or segment_s >= limit_s:
        return False
    is_continuous = bool(recording.bad_spans) or len(lengths_s) == 1 < window_counts[0]
    return None if is_continuous and recording.contents.epoch_tmin_s is None else True

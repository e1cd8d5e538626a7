"""Keep the recording set-up from becoming a class, and from differing between training and use."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stsenet.data.signals.recording import Recording
from stsenet.data.windows.plan import DatasetPlan
from stsenet.data.windows.windowing import Windowing

MAX_EPOCH_WINDOWS = 4  # a segment of this many windows counts as continuous, however long the filters are
MAX_DISTANCE = 0.5
"""In total variation between a class and the rest: the set-up alone then has a balanced accuracy of 0.75."""


def record_setup(recordings: Sequence[Recording], windowing: Windowing) -> Windowing:
    """Return `windowing` with the references and the epoching of its training recordings.

    Raises
    ------
    ValueError
        If they state two references for a channel, and the steps do not cancel the reference.
    """
    references = list(windowing.references or [""] * len(windowing.channels))
    first_seen = {(row, text[0] == "-"): (text, "the model") for row, text in enumerate(references) if text}
    for recording in recordings:
        for row, channel in enumerate(recording.require_channels(windowing.channels)):
            if reference := channel.reference:
                references[row] = references[row] or reference
                expected, source = first_seen.setdefault(
                    (row, reference[0] == "-"), (reference, recording.name)
                )
                if reference != expected and not cancels_reference(windowing):
                    raise ValueError(
                        f"The recordings mix references: {windowing.channels[row]} has {expected!r} in "
                        f"{source}, and {reference!r} in {recording.name}. A model could tell them apart by "
                        "that. Use recordings with one reference, or re-reference them all with a step in "
                        "the study's `preprocess`."
                    )
    kinds = (
        {_has_short_segments(recording, windowing) for recording in recordings} if windowing.reach_s else ()
    )
    return replace(
        windowing, references=tuple(references), is_epoched=min(kinds) if len(kinds) == 1 else None
    )


def check_setup(recording: Recording, windowing: Windowing) -> None:
    """Refuse a recording whose reference or epoching is not that of a model's training recordings."""
    channels = recording.require_channels(windowing.channels)
    check_references(recording.name, [channel.reference for channel in channels], windowing)
    if windowing.is_epoched is not None:
        check_epoching(recording.name, _has_short_segments(recording, windowing), windowing)


def check_references(name: str, references: Iterable[str], windowing: Windowing) -> None:
    """Refuse other references than the model's. A label's suffix is not compared with a sidecar's text."""
    for channel, actual, expected in zip(windowing.channels, references, windowing.references, strict=False):
        is_comparable = actual and expected and (actual[0] == "-") == (expected[0] == "-")
        if is_comparable and actual != expected and not cancels_reference(windowing):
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
    """Return whether the steps remove a signal that is common to all channels."""
    pipeline = windowing.create_pipeline(windowing.sfreq)
    sample_count = windowing.n_times + pipeline.past_samples + pipeline.future_samples
    common = np.tile(np.random.default_rng(0).normal(size=sample_count), (len(windowing.channels), 1))
    return bool(np.abs(pipeline.apply(common, at_start=False, at_end=False)).max() < 1e-9)


def check_setup_confounds(
    plan: DatasetPlan, windowing: Windowing, training_sets: Sequence[np.ndarray]
) -> None:
    """Refuse a dataset in whose training sets one property of the recordings predicts the target."""
    table = plan.metadata
    contrasts = plan.objective.list_contrasts(table.target.to_numpy())
    is_labelled = table.stratum.to_numpy() >= 0
    recordings = {recording.name: recording for recording, _ in plan.sources}
    setups = pd.DataFrame(
        [_describe_setup(item, windowing) for item in recordings.values()], list(recordings)
    )
    for name, values in setups.loc[:, setups.nunique() > 1].loc[table.path].items():
        if name == "reference" and cancels_reference(windowing):
            continue
        codes, kinds = pd.factorize(values)
        for description, is_member in contrasts.items():
            sides = [
                (rows[is_member[rows]], rows[(is_labelled & ~is_member)[rows]]) for rows in training_sets
            ]
            shares = np.array(
                [
                    [np.bincount(codes[rows], minlength=len(kinds)) / len(rows) for rows in pair]
                    for pair in sides
                    if all(map(len, pair))
                ]
            ).reshape(-1, 2, len(kinds))
            distances = np.abs(shares[:, 0] - shares[:, 1]).sum(axis=1) / 2
            if len(distances) and distances.mean() >= MAX_DISTANCE:
                inside, outside = shares[distances.argmax()]
                kind = (inside - outside).argmax()
                raise ValueError(
                    f"The {name} of the recordings gives the label away: in a training set it is "
                    f"{kinds[kind]} for {inside[kind]:.0%} of the windows of {description}, as in "
                    f"{values.index[is_member & (codes == kind)][0]}, and for {outside[kind]:.0%} of the "
                    "others. A model could score by that alone. Use recordings with one set-up, or with "
                    "each set-up in every class."
                )


def _describe_setup(recording: Recording, windowing: Windowing) -> dict[str, str]:
    references = {channel.reference for channel in recording.require_channels(windowing.channels)}
    is_epoched = recording.contents.epoch_tmin_s is not None or _has_short_segments(recording, windowing)
    return {
        "original rate": f"{recording.sfreq:.3g} Hz"
        if recording.sfreq < 1000
        else f"{recording.sfreq:.0f} Hz",
        "epoching": "epoched" if is_epoched else "continuous",
        "format": Path(recording.name.partition("#")[0]).suffix.lower(),
        "reference": ", ".join(sorted(references - {""})) or "not stated",
    }


def _has_short_segments(recording: Recording, windowing: Windowing) -> bool:
    """Return whether the filters of every window in a typical segment reach beyond that segment."""
    segment_s = np.median([stop - start for _, start, stop in recording.segments]) / recording.sfreq
    limit_s = min(windowing.window_s + windowing.context_s, MAX_EPOCH_WINDOWS * windowing.window_s)
    return bool(windowing.context_s and segment_s < limit_s)

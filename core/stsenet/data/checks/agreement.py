"""The channels and the rate of a study, and the checks that its recordings agree on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from stsenet.data.signals.channels import normalize_channel_name, strip_channel_label
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing
from stsenet.rates import get_model_rate, get_nominal_rate

MAX_LISTED_RECORDINGS = 5
MINORITY_SHARE = 0.2


def choose_windowing(
    recordings: Sequence[Recording],
    *,
    window_s: float,
    step_s: float | None = None,
    sfreq: float | None = None,
    channels: Sequence[str] | None = None,
) -> Windowing:
    """Fill in the defaults, and refuse recordings that disagree.

    Parameters
    ----------
    recordings : sequence of Recording
    window_s : float
        The length of a window, in seconds.
    step_s : float, optional
        Seconds from one window to the next. By default, `window_s`.
    sfreq : float, optional
        The model's rate, in Hz. By default the lowest rate, unless only a few recordings have it.
    channels : sequence of str, optional
        By default those that all recordings share, unless a few recordings lack one that most have.

    Returns
    -------
    Windowing
    """
    if not recordings:
        raise ValueError("There are no recordings to cut into windows.")
    if sfreq is None:
        sfreq = _choose_rate(recordings)
    elif get_model_rate(sfreq) != sfreq:
        raise ValueError(
            f"A model needs a rate within 3% of a power of two, and sfreq is {sfreq:g} Hz. "
            f"Use {get_model_rate(sfreq):g}, or leave it out: recordings are resampled."
        )
    array_channel_count = _get_array_channel_count(recordings)
    names = _choose_channels(recordings) if channels is None else resolve_channel_names(recordings, channels)
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"channels must name one channel or more, each once, but comes to [{', '.join(names)}]."
        )
    for recording in recordings:
        for name, channel in zip(names, recording.require_channels(names), strict=True):
            if channel.intracranial and name not in recording.kept and _is_other_contact(name, channel.label):
                raise ValueError(
                    f"{recording.name} has no contact {name}, only {channel.label}. Leave one of them out."
                )
    step_s = window_s if step_s is None else step_s
    return Windowing(
        tuple(names), float(sfreq), float(window_s), float(step_s), array_channel_count=array_channel_count
    )


def resolve_channel_names(recordings: Sequence[Recording], labels: Sequence[str]) -> list[str]:
    """Return the names of the channels that a user lists: "T3" is a contact if there is one, and else T7."""
    known = {name for recording in recordings for name in recording.kept}
    return [
        next(
            (name for name in (label, strip_channel_label(label)) if name in known),
            normalize_channel_name(label),
        )
        for label in labels
    ]


def check_references(recordings: Iterable[Recording], windowing: Windowing) -> None:
    """Refuse a channel with two stated references, unless the windowing's steps cancel the reference.

    A label's suffix and a sidecar's free text are not compared with each other.
    """
    first_seen: dict[tuple[str, bool], tuple[str, Recording]] = {}
    for recording in dict.fromkeys(recordings):
        for name, channel in zip(
            windowing.channels, recording.require_channels(windowing.channels), strict=True
        ):
            if not (reference := channel.reference):
                continue
            expected, other = first_seen.setdefault((name, reference[0] == "-"), (reference, recording))
            if reference == expected:
                continue
            if _cancels_reference(windowing):
                return
            raise ValueError(
                f"The recordings mix references: {name} has {expected!r} in {other.name}, and {reference!r} "
                f"in {recording.name}. A model could tell them apart by that. Use recordings with one "
                "reference, or re-reference them all with a step in the study's `preprocess`."
            )


def _cancels_reference(windowing: Windowing) -> bool:
    """Return whether the steps remove a signal that is common to all channels."""
    pipeline = windowing.create_pipeline(windowing.sfreq)
    common = np.random.default_rng(0).normal(
        size=windowing.n_times + pipeline.past_samples + pipeline.future_samples
    )
    output = pipeline.apply(np.tile(common, (len(windowing.channels), 1)), at_start=False, at_end=False)
    return bool(np.abs(output).max() < 1e-9)


def _is_other_contact(name: str, label: str) -> bool:
    return strip_channel_label(label) != name and normalize_channel_name(label) == normalize_channel_name(
        name
    )


def _list_names(recordings: Sequence[Recording]) -> str:
    names = ", ".join(recording.name for recording in recordings[:MAX_LISTED_RECORDINGS])
    remainder = len(recordings) - MAX_LISTED_RECORDINGS
    return names + (f" and {remainder} more" if remainder > 0 else "")


def _choose_rate(recordings: Sequence[Recording]) -> float:
    lowest = min(recording.sfreq for recording in recordings)
    counts = Counter(get_nominal_rate(recording.sfreq) for recording in recordings)
    slowest = [each for each in recordings if get_nominal_rate(each.sfreq) == get_nominal_rate(lowest)]
    if len(slowest) < max(counts.values()) or len(slowest) <= MINORITY_SHARE * len(recordings):
        usual = Counter(each.sfreq for each in recordings if each not in slowest).most_common(1)[0][0]
        raise ValueError(
            f"The rate of {_list_names(slowest)} is {lowest:g} Hz, which would lower the rate of all "
            f"{len(recordings)} recordings from {usual:g} Hz. Leave such files out, or accept it with "
            f"`data.sfreq: {get_model_rate(lowest):g}`."
        )
    return get_model_rate(lowest)


def _get_array_channel_count(recordings: Sequence[Recording]) -> int | None:
    """Channels without names are matched by position, which is unknown if the arrays differ in size."""
    by_count = defaultdict(list)
    for recording in recordings:
        if recording.is_unnamed:
            by_count[len(recording.contents.signals)].append(recording)
    if len(by_count) > 1:
        odd, *_, usual = sorted(by_count, key=lambda count: len(by_count[count]))
        raise ValueError(
            f"There are {odd} channels in {_list_names(by_count[odd])}, and {usual} in "
            f"{_list_names(by_count[usual])}. Arrays do not name their channels, so save them all with the "
            "same channels in the same order."
        )
    return next(iter(by_count), None)


def _choose_channels(recordings: Sequence[Recording]) -> list[str]:
    counts = Counter(name for recording in recordings for name in recording.channels)
    ordered = sorted(counts, key=lambda name: (re.sub(r"\d+", lambda number: number[0].zfill(6), name), name))
    shared = [name for name in ordered if counts[name] == len(recordings)]
    lost = [name for name in ordered if len(recordings) / 2 < counts[name] < len(recordings)]
    if lost:
        odd = [recording for recording in recordings if not set(lost) <= set(recording.channels)]
        remedy = f", or accept it with `data.channels: [{', '.join(shared)}]`" if shared else ""
        raise ValueError(
            f"Most recordings have the channels {', '.join(lost)}, but some of these are absent or bad in "
            f"{_list_names(odd)}, so the whole study would lose them. Leave such files out, repair "
            f"them{remedy}."
        )
    if not shared:
        remaining = set(recordings[0].channels)
        for recording in recordings:
            if remaining.isdisjoint(recording.channels):
                raise ValueError(
                    f"{recording.name} has none of the channels that the recordings before it share "
                    f"({', '.join(sorted(remaining))}). It has {', '.join(recording.channels)}. "
                    "Leave it out, or rename them."
                )
            remaining &= set(recording.channels)
    return shared

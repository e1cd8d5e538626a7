"""The channels and the rate of a study, and the checks that its recordings agree on them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from stsenet.data.signals.channels import normalize_channel_name, strip_channel_label
from stsenet.data.signals.montage import choose_montage, join_recording_names
from stsenet.data.signals.recording import Recording
from stsenet.data.windows.windowing import Windowing
from stsenet.rates import get_model_rate, get_nominal_rate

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

    By default `step_s` is `window_s`, `sfreq` follows from the lowest rate unless only a few recordings have
    it, and `channels` are those that all share, unless a few recordings lack one that most have.
    """
    if not recordings:
        raise ValueError("There are no recordings to cut into windows.")
    sfreq = _choose_rate(recordings) if sfreq is None else sfreq
    array_channel_count = _get_array_channel_count(recordings)
    names = choose_montage(recordings, channels)
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"channels must name one channel or more, each once, but comes to [{', '.join(names)}]."
        )
    eeg_names = set()
    for recording in recordings:
        for name, channel in zip(names, recording.require_channels(names), strict=True):
            if not channel.auxiliary:
                eeg_names.add(name)
            is_alias = normalize_channel_name(channel.label) == normalize_channel_name(name)
            is_exact = name in recording.kept or name == strip_channel_label(channel.label)
            if channel.intracranial and is_alias and not is_exact:
                raise ValueError(
                    f"{recording.name} has no contact {name}, only {channel.label}. Leave one of them out."
                )
    step_s = window_s if step_s is None else step_s
    windowing = Windowing(tuple(names), float(sfreq), float(window_s), float(step_s))
    auxiliary_channels = tuple(name for name in names if name not in eeg_names)
    return replace(windowing, array_channel_count=array_channel_count, auxiliary_channels=auxiliary_channels)


def _choose_rate(recordings: Sequence[Recording]) -> float:
    lowest = min(recording.sfreq for recording in recordings)
    counts = Counter(get_nominal_rate(recording.sfreq) for recording in recordings)
    slowest = [item for item in recordings if get_nominal_rate(item.sfreq) == get_nominal_rate(lowest)]
    if len(slowest) < max(counts.values()) or len(slowest) <= MINORITY_SHARE * len(recordings):
        usual = Counter(item.sfreq for item in recordings if item not in slowest).most_common(1)[0][0]
        raise ValueError(
            f"The rate of {join_recording_names(slowest)} is {lowest:g} Hz, which would lower the rate of "
            f"all {len(recordings)} recordings from {usual:g} Hz. Leave such files out, or accept it with "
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
            f"There are {odd} channels in {join_recording_names(by_count[odd])}, and {usual} in "
            f"{join_recording_names(by_count[usual])}. Arrays do not name their channels, so save "
            "them all with the same channels in the same order."
        )
    return next(iter(by_count), None)

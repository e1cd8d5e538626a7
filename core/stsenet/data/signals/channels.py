"""The names that channels are matched by, and the bipolar channels that follow from them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

_SCALP_ALIASES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8", "01": "O1", "02": "O2"}
_TYPE_PREFIX = re.compile(r"^((EEG[ _:.-]*|POL )(?=\w)|RAW_(?=[AT][FP]\d)|(SEEG|ECOG|DBS) (?=[A-Z]))+")
CUSTOM_REFERENCE = "re-referenced in MNE"  # MNE does not state to what, so it contradicts no other reference
_REFERENCE_SUFFIX = re.compile(r"(?<=\w)[ _-]+(REF|LE|AR|AVG?)$")
_AVERAGE_SUFFIXES = ("AR", "AV", "AVG")
# The 10-05 system, and the numbered electrodes of BioSemi's and EGI's caps.
_ELECTRODE = re.compile(
    r"(FP|AF[PF]?|FF?[CT]|FCC|FTT|CC?P|TT?P|[CT]PP|PP?O|POO|OI|CB|[FCTPOINM])(\d\d?H?|Z)|[A-H]\d{1,3}"
)
_CHANNEL_LABEL = re.compile(r"(S?EEG|ECOG|DBS) .+|EEG|(EEG|CH|CHAN|(EXG )?CHANNEL|ELECTRODE)[ _.#-]*\d+")


class Channel(NamedTuple):
    """A signal that can be read, with its label and unit as the source states them."""

    row: int  # among the source's signals
    label: str
    unit: str
    to_uv: float  # µV per stored value
    duplicates: tuple["Channel", ...] = ()  # later signals of the same name, which must hold the same samples
    reference: str = ""  # the label's suffix, such as "-LE", or else what a sidecar states
    intracranial: bool = False  # a depth or grid contact, whose name is no scalp position
    subtrahend: "Channel | None" = None  # what a derived bipolar channel subtracts from this signal
    auxiliary: bool = False  # EOG, EMG or ECG, which may have another rate than the EEG


def fold_label(label: str) -> str:
    """Return `label` in upper case, with single spaces."""
    return " ".join(label.upper().split())


@lru_cache(maxsize=8192)
def strip_channel_label(label: str) -> str:
    """Return `label` without its type prefix and reference suffix: "EEG T3-REF" is "T3"."""
    bare = _REFERENCE_SUFFIX.sub("", _TYPE_PREFIX.sub("", fold_label(label)))
    return "-".join(electrode.strip(" .") for electrode in bare.split("-"))


def normalize_channel_name(label: str) -> str:
    """Return the name of a scalp channel: "EEG FP2-REF" and "Fp2." are "FP2", and "T3" is "T7"."""
    electrodes = strip_channel_label(label).split("-")
    return "-".join(_SCALP_ALIASES.get(electrode, electrode) for electrode in electrodes)


def is_eeg_label(label: str) -> bool:
    """Return whether `label` names an electrode, a pair of them, or a channel such as "Ch1" or "EEG 001"."""
    electrodes = normalize_channel_name(label).split("-")
    return all(map(_ELECTRODE.fullmatch, electrodes)) or bool(_CHANNEL_LABEL.fullmatch(fold_label(label)))


def parse_reference(label: str) -> str:
    """Return the reference suffix of `label` as "-REF", "-LE" or "-AVG", or "" if it has none."""
    match = _REFERENCE_SUFFIX.search(fold_label(label))
    return f"-{'AVG' if match[1] in _AVERAGE_SUFFIXES else match[1]}" if match else ""


def find_channel_index(labels: Sequence[str], name: str) -> int | None:
    """Return the index of the label that `name` refers to, or None.

    The most literal match wins, so "T3" is the contact T3 where there is one, and otherwise T7.
    """
    for convert in (fold_label, strip_channel_label, normalize_channel_name):
        converted = list(map(convert, labels))
        if convert(name) in converted:
            return converted.index(convert(name))
    return None


def derive_channel(channels: Iterable[Channel], name: str) -> Channel | None:
    """Return the channel "A-B" as "B-A" negated, or as A minus B with one reference, or else None."""
    minuends: dict[str, Channel] = {}  # the channels that record A, by their reference
    subtrahends: dict[str, Channel] = {}
    for channel in channels:
        convert = strip_channel_label if channel.intracranial else normalize_channel_name
        pair, electrodes = convert(name).split("-"), convert(channel.label).split("-")
        if len(pair) != 2 or pair[0] == pair[1]:
            return None
        if electrodes == pair[::-1]:
            return _negate_channel(channel)
        if electrodes[0] in pair:
            reference = "-".join(electrodes[1:]) or channel.reference
            (minuends if electrodes[0] == pair[0] else subtrahends)[reference] = channel
    shared = [reference for reference in minuends if reference in subtrahends]
    return _subtract_channels(minuends[shared[0]], subtrahends[shared[0]]) if shared else None


def _negate_channel(channel: Channel) -> Channel:
    duplicates = tuple(map(_negate_channel, channel.duplicates))
    label = f"minus {channel.label}"
    return channel._replace(label=label, to_uv=-channel.to_uv, duplicates=duplicates, reference="")


def _subtract_channels(minuend: Channel, subtrahend: Channel) -> Channel:
    channel, *duplicates = (
        first._replace(label=f"{first.label} minus {second.label}", reference="", subtrahend=second)
        for first, second in product((minuend, *minuend.duplicates), (subtrahend, *subtrahend.duplicates))
    )
    return channel._replace(duplicates=tuple(duplicates))

"""Decide which of a source's signals are EEG, and name them. The rule is the same for every format."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stsenet.data.signals.channels import (
    Channel,
    fold_label,
    normalize_channel_name,
    parse_reference,
    strip_channel_label,
)
from stsenet.data.signals.units import get_microvolts_per_unit
from stsenet.interfaces.reader import Signal

INTRACRANIAL_TYPES = ("seeg", "ecog", "dbs")
BRAIN_TYPES = ("eeg", *INTRACRANIAL_TYPES)
AUXILIARY_TYPES = ("eog", "heog", "veog", "emg", "ecg")
UNKNOWN_TYPE = "unknown"  # of a column in a text file, if nothing says what it holds
MIN_SHAFT_CONTACTS = 3
_TYPE_PREFIX = re.compile(  # the signal types of the EDF+ standard, and those that MNE exports
    r"(EEG|SEEG|ECOG|DBS|ECG|EOG|EMG|ERG|MEG|MCG|EP|TEMP|RESP|SAO2|LIGHT|SOUND|EVENT|MISC|BIO|STIM|GSR"
    r"|TEMPERATURE|MAG|GRAD|REF_MEG|CSD|EXCI|IAS|SYST|CHPI|DIPOLE|GOF|HBO|HBR|EYEGAZE|PUPIL) \S"
)
_SCALP_LABEL = re.compile(r"EEG|(FP|AF|FC|FT|CP|TP|PO|[FCTPO])(\d+|Z)\b", re.IGNORECASE)
_MIDLINE_NAME = re.compile(r"\b((FP|AF|FC|CP|PO|[FCPO])Z|FP[12])\b")
_CONTACT_NAME = re.compile(r"(?!E[CKOM]G|TRIG|DC\d|STI)[A-Z_' ]+\d+(-[A-Z_' ]*\d+)?$")
_AMBIGUOUS_SHAFTS = ("LOC", "ROC", "LUE", "RAE", "TEMP", "T", "0")  # also scalp, eye or other signals' names
_TRIGGER_NAME = r"STIM|STATUS|TRIG|MARK|EVENT|\bSTI ?\d"
_NON_EEG_NAMES = {
    "a placeholder": r"^[\W_]*$",
    "heart": r"E[CK]G|PULSE|PLETH|\b(PPG|HR|IBI)\b",
    "eyes": r"EOG|\b(LOC|ROC|LUE|RAE)\d*\b|\b[HV]EO[ULRD]?\b",
    "muscle": r"EMG|\b(CHIN|LEG)",
    "a stimulator": r"VNS|PHOTIC",
    "events": _TRIGGER_NAME,
    "breathing": r"RESP|FLOW|THORAX|CHEST|ABDO|SNORE|S[AP]O2|ETCO2",
    "temperature": r"TEMP(?!OR)",
    "an auxiliary input": r"^(EXG|DC|ERG)\d+$|\b(AUX|GSR|EDA|ACC(EL|[ _]?[XYZ])|GYRO|BURSTS|SUPPR)",
    "the reference": r"^REF(_EEG|$)",
}
_AUXILIARY_NAME = re.compile(
    rf"E[CK]G|{_NON_EEG_NAMES['eyes']}|{_NON_EEG_NAMES['muscle']}|^(LAT|RAT|E[12]-[AM][12])$"
)
# What amplifiers record about themselves: Emotiv, OpenBCI, g.tec, Natus, Nihon Kohden, Micromed and others.
_DEVICE_STATUS_NAME = re.compile(
    r"COUNTER|PACKET|PACKAGE|INTERPOLATED|BATTERY|TIME[ _]?STAMP|IMPEDANCE|QUALITY|VALIDATION|SATURATION"
    r"|(^|[ _.])(CQ|EQ|IMP|HSI)([ _.]|$)|^(POW|PM|MOT|MC|FE)\.|^(POL )?\$|^[XYZ]_DIR$|^(SYNC|MKR|PULS|BEAT)"
    r"|^(TIMES?|SAMPLES?|INDEX|SAMPLE[ _]?(INDEX|NUMBER)|OSAT|PR|PLET|POS|POSITION|BODY ?POS\w*|RSSI|GND)$"
    r"|^(ANALOG|DIGITAL|OTHER|MAGNET|MAG[ _]?[XYZ]|DIGI|DC \d|CPAP|FW[A-Z]{4}|HEADBAND)"
)
_SENSOR_NAME = re.compile(  # of polysomnography; E1 and E2 against a mastoid are the eyes
    r"^(LAT|RAT|THOR|ABD|MIC|SOUND|AUDIO|PTAF|E[12]-[AM][12])$|\b(NASAL|THERM|HEART|MICROPHONE|EFFORT|CANNULA)"
)


class SignalSelection(NamedTuple):
    """The EEG's rate in Hz, and the outcome for each signal."""

    sfreq: float
    kept: dict[str, Channel]  # those that are used by default, by name
    readable: dict[int, Channel]  # those, and the ones that `data.channels` can list, by row
    dropped: dict[str, str]  # why each signal is not used by default, by label


def select_signals(source_name: str, signals: Sequence[Signal]) -> SignalSelection:
    """Separate the EEG from the other signals. A blank unit counts as µV here."""
    labels = _restore_repeated_labels([signal.label for signal in signals])
    types = list(map(get_channel_type, signals))
    intracranial = _find_contacts(labels, types)
    exclusions = list(map(_explain_exclusion, signals, labels, intracranial))
    usable = [signal for signal, reason in zip(signals, exclusions, strict=True) if not reason]
    has_units = any(signal.unit for signal in usable)
    reasons = [
        reason or _explain_default_exclusion(signal, has_units)
        for signal, reason in zip(signals, exclusions, strict=True)
    ]
    if all(reasons):
        found = "; ".join(f"{label} ({reason})" for label, reason in zip(labels, reasons, strict=True))
        remedy = " Name each EEG column after its electrode, or Ch1, Ch2 and so on." * (UNKNOWN_TYPE in types)
        raise ValueError(f"{source_name} holds no EEG. Its signals are: {found or 'none'}.{remedy}")
    sfreq = _choose_rate([signal for signal, reason in zip(signals, reasons, strict=True) if not reason])

    selection = SignalSelection(sfreq, {}, {}, {})
    names = _name_channels(labels, types, intracranial)
    for row, (signal, name) in enumerate(zip(signals, names, strict=True)):
        label, reference = labels[row], parse_reference(labels[row]) or signal.reference
        to_uv = get_microvolts_per_unit(signal.unit or "uV")
        channel = Channel(row, label, signal.unit, to_uv, (), reference, intracranial[row])
        is_auxiliary = types[row] in AUXILIARY_TYPES or _AUXILIARY_NAME.search(name)
        if reasons[row] and is_auxiliary and to_uv and not signal.bad_reason:
            selection.readable[row] = channel = channel._replace(auxiliary=True)
            if (first := selection.readable.get(names.index(name))) and first.auxiliary and first.row < row:
                selection.readable[first.row] = first._replace(duplicates=(*first.duplicates, channel))
        elif not exclusions[row] and signal.sfreq == sfreq:
            selection.readable[row] = channel
        if reasons[row] or signal.sfreq != sfreq:
            other_rate = f"sampled at {signal.sfreq:g} Hz, and the EEG at {sfreq:g} Hz"
            selection.dropped[label] = reasons[row] or other_rate
        elif first := selection.kept.get(name):
            selection.kept[name] = first._replace(duplicates=(*first.duplicates, channel))
            selection.dropped[label] = f"a second {name}; the first is used, and this must be its copy"
        else:
            selection.kept[name] = channel
    return selection


def get_channel_type(signal: Signal) -> str:
    """Return the stated type, or "". A label's prefix overrides "eeg", which is many programs' default."""
    prefix = _TYPE_PREFIX.match(fold_label(signal.label))
    return prefix[1].lower() if prefix and signal.channel_type in ("", "eeg") else signal.channel_type


def is_trigger_signal(signal: Signal) -> bool:
    """Return whether the signal's values are event codes."""
    channel_type = get_channel_type(signal)
    is_untyped = channel_type in ("", "eeg", "misc", UNKNOWN_TYPE)
    has_trigger_name = bool(re.search(_TRIGGER_NAME, fold_label(signal.label)))
    return channel_type in ("stim", "event") or (is_untyped and has_trigger_name)


def _restore_repeated_labels(labels: Sequence[str]) -> list[str]:
    """Undo MNE's numbering of a repeated label: "T8-P8-0" and "T8-P8-1" are both "T8-P8"."""
    restored, present = [], set(labels)
    for label in labels:
        stem = re.sub(r"-\d+$", "", label)
        is_numbered = {f"{stem}-0", f"{stem}-1"} <= present
        restored.append(stem if is_numbered and re.search(r"[\dZ]$|\WREF$|^\W+$", stem.upper()) else label)
    return restored


def _find_contacts(labels: Sequence[str], types: Sequence[str]) -> list[bool]:
    """Return which signals are intracranial: by their type or, if they have none, as part of a shaft."""
    names = list(map(strip_channel_label, labels))
    electrodes = {electrode for name in names for electrode in name.split("-")}
    counts = Counter(re.sub(r"[1-9]\d*$", "", electrode) for electrode in electrodes)
    shafts = {stem for stem in _AMBIGUOUS_SHAFTS if counts[stem] >= MIN_SHAFT_CONTACTS}
    if counts["T"] <= 4 and not {"T1", "T2", "T3"} <= electrodes:
        shafts.discard("T")  # the scalp has T3 to T6, or T7 to T10
    if any(map(_MIDLINE_NAME.search, names)) and not {"T1", "T2", "T3", "T7"} <= electrodes:
        shafts.discard("T")  # the 10-20 system, which may have the anterior temporal electrodes T1 and T2
    return [
        channel_type in INTRACRANIAL_TYPES or re.sub(r"[1-9]\d*(-.*)?$", "", name) in shafts
        for name, channel_type in zip(names, types, strict=True)
    ]


def _name_channels(labels: Sequence[str], types: Sequence[str], intracranial: Sequence[bool]) -> list[str]:
    """Name each signal. Contacts of different types that would share a name keep their prefixes."""
    names = [
        strip_channel_label(label) if is_contact else normalize_channel_name(label)
        for label, is_contact in zip(labels, intracranial, strict=True)
    ]
    types_by_name = defaultdict(set)
    for name, channel_type in zip(names, types, strict=True):
        if channel_type in BRAIN_TYPES:
            types_by_name[name].add(channel_type)
    return [
        fold_label(label) if len(types_by_name[name]) > 1 else name
        for name, label in zip(names, labels, strict=True)
    ]


def _explain_exclusion(signal: Signal, label: str, is_contact: bool) -> str:
    """Return why the signal can never be read as EEG, or ""."""
    name = strip_channel_label(label)
    if not (is_contact and _CONTACT_NAME.match(name)):
        for kind, pattern in _NON_EEG_NAMES.items():
            if re.search(pattern, name):
                return f"not EEG ({kind})"
    if signal.bad_reason:
        return signal.bad_reason
    if signal.channel_type not in ("", UNKNOWN_TYPE, *BRAIN_TYPES):
        return f"not EEG ({signal.channel_type})"
    if signal.unit and not get_microvolts_per_unit(signal.unit):
        return f"its unit, {signal.unit}, is not a voltage"
    return ""


def _explain_default_exclusion(signal: Signal, has_units: bool) -> str:
    """Return why the signal is used only if `data.channels` lists it, or ""."""
    channel_type = get_channel_type(signal)
    if channel_type == UNKNOWN_TYPE:
        return "no electrode's name"
    if channel_type not in ("", *BRAIN_TYPES):
        return f"not EEG ({channel_type})"
    for pattern, kind in ((_DEVICE_STATUS_NAME, "the device's status"), (_SENSOR_NAME, "another sensor")):
        if channel_type not in INTRACRANIAL_TYPES and pattern.search(strip_channel_label(signal.label)):
            return f"not EEG ({kind})"
    if has_units and not (signal.unit or channel_type or _SCALP_LABEL.match(signal.label)):
        return "it states no unit, and the EEG does"
    return ""


def _choose_rate(signals: Sequence[Signal]) -> float:
    """Return the rate with the most scalp labels, then the most signals, then the highest."""

    def rank_rate(sfreq: float) -> tuple[int, int, float]:
        labels = [signal.label for signal in signals if signal.sfreq == sfreq]
        return sum(bool(_SCALP_LABEL.match(label)) for label in labels), len(labels), sfreq

    return max({signal.sfreq for signal in signals}, key=rank_rate)

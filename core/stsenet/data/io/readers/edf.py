"""EDF, EDF+ and BDF.

edfio parses the header. The records are read here, a few at a time, because edfio loads a BDF file whole
and does not tell when each record of a discontinuous file starts.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from pathlib import Path

import edfio
import numpy as np

from stsenet.data.signals.units import get_microvolts_per_unit
from stsenet.interfaces.reader import Annotation, Contents, Gap, Signal

SUFFIXES = (".edf", ".bdf", ".rec")
_SAMPLE_BYTES = {b"0": 2, b"\xff": 3}  # by the file's first byte
_ANNOTATION_LABEL = "EDF annotations"
# A time-stamped annotation list: onset, duration and texts.
_TAL = re.compile(rb"([+-]\d+[.,]?\d*)(?:\x15(\d+[.,]?\d*))?\x14([^\x00]*)")
_CHANNEL_SUFFIX = re.compile(r"(?<=.)@@.+")  # MNE writes an annotation once for each of its channels


@dataclass(frozen=True)
class _Records:
    """Where each signal lies in a file's data records, and how its integers become physical values."""

    path: Path
    header_bytes: int
    sample_bytes: int
    count: int
    record_bytes: int
    byte_ranges: Sequence[tuple[int, int]]  # of each ordinary signal, within a record
    annotation_ranges: Sequence[tuple[int, int]]
    calibrations: Sequence[tuple[float, float]]  # gain and offset of each ordinary signal

    def load(self, rows: Sequence[int], start: int, stop: int) -> np.ndarray:
        shape = self.count, self.record_bytes
        records = np.asarray(np.memmap(self.path, np.uint8, "r", self.header_bytes, shape))
        samples = np.empty((len(rows), stop - start))
        for output, row in zip(samples, rows, strict=True):
            left, right = self.byte_ranges[row]
            per_record = (right - left) // self.sample_bytes
            first, skip = divmod(start, per_record)
            raw = records[first : -(-stop // per_record), left:right].reshape(-1, self.sample_bytes)
            gain, offset = self.calibrations[row]
            np.multiply(_decode_integers(raw[skip : skip + len(output)]), gain, out=output)
            output += offset
        return samples

    def iterate_bytes(self, left: int, right: int) -> Iterator[bytes]:
        """Yield bytes `left` to `right` of each record."""
        with self.path.open("rb", buffering=0) as file:
            for record in range(self.count):
                file.seek(self.header_bytes + record * self.record_bytes + left)
                yield file.read(right - left)


def read_edf(name: str, path: Path) -> Contents:
    """Describe an EDF or BDF file that holds signals."""
    header, records = _read_header(name, path)
    if not records.byte_ranges:
        raise ValueError(
            f"{name} holds only annotations, and no signal. Give the recording that they describe, and this "
            "file in the table's column `annotations`."
        )
    ordinary = [signal for signal in header.signals if signal.label != _ANNOTATION_LABEL]
    signals = [
        Signal(
            signal.label.strip(),
            signal.physical_dimension.strip(),
            signal.sampling_frequency,
            bad_reason="" if gain else "its range is empty",
        )
        for signal, (gain, _) in zip(ordinary, records.calibrations, strict=True)
    ]
    record_onsets, annotations, start = _read_annotations(header, records)
    gaps = _find_gaps(name, header, record_onsets, max(signal.sfreq for signal in signals))
    duration_s = records.count * header.data_record_duration
    return Contents(signals, duration_s, records.load, annotations, gaps, start)


def read_edf_annotations(name: str, path: Path) -> tuple[list[Annotation], datetime | None]:
    """Return the annotations of an EDF+ or BDF+ file, and the time that their onsets count from."""
    return _read_annotations(*_read_header(name, path))[1:]


def _read_header(name: str, path: Path) -> tuple[edfio.Edf, _Records]:
    with path.open("rb") as file:
        text = file.read(256).replace(b"\0", b" ")
        if text[:1] not in _SAMPLE_BYTES or not text[252:].strip().isdigit():
            raise ValueError(f"{name} is not an EDF or BDF file: it does not begin with their header.")
        signal_count = int(text[252:])
        text += file.read(256 * signal_count).replace(b"\0", b" ")
    if len(text) < 256 * (signal_count + 1):
        raise ValueError(f"{name} is truncated: it ends inside its header. Copy or export it again.")

    sample_bytes = _SAMPLE_BYTES[text[:1]]
    try:
        declared_count = int(text[236:244])
        header = edfio.read_edf(_normalize_header(text, signal_count), header_encoding="latin-1")
        lengths = [signal.samples_per_data_record * sample_bytes for signal in header.signals]
        if min(lengths) < 1:
            raise ValueError("a signal has no samples")
        ordinary = [signal for signal in header.signals if signal.label != _ANNOTATION_LABEL]
        calibrations = [_get_calibration(signal, sample_bytes) for signal in ordinary]
    except (ValueError, ZeroDivisionError) as error:
        raise ValueError(f"{name} has a damaged header ({error}). Export it again.") from error

    stored_count = (path.stat().st_size - len(text)) // sum(lengths)
    if stored_count < max(declared_count, 1):
        raise ValueError(
            f"{name} is truncated: it holds {stored_count} of {max(declared_count, 1)} records. "
            "Copy or export it again."
        )
    # Up to a record more than declared is padding. Beyond that, the recorder never updated the count.
    count = declared_count if declared_count > 0 and stored_count <= declared_count + 1 else stored_count
    ranges: dict[bool, list[tuple[int, int]]] = {False: [], True: []}
    for signal, span in zip(header.signals, pairwise(accumulate(lengths, initial=0)), strict=True):
        ranges[signal.label == _ANNOTATION_LABEL].append(span)
    layout = ranges[False], ranges[True], calibrations
    return header, _Records(path, len(text), sample_bytes, count, sum(lengths), *layout)


def _normalize_header(text: bytes, signal_count: int) -> bytes:
    """Return a header without records, in a form that edfio accepts."""
    # Under another label, edfio lists the annotation signals with the rest, which gives their positions.
    header = bytearray(re.sub(b"[EB]DF Annotations", _ANNOTATION_LABEL.encode(), text))
    for numbers in (slice(244, 252), slice(256 + 104 * signal_count, 256 + 120 * signal_count)):
        header[numbers] = header[numbers].replace(b",", b".")  # the record duration, and the physical ranges
    if header[174:176].lower() == b"yy":  # after 2084, EDF+ has the year in the recording field only
        header[174:176] = b"84" if re.match(rb"Startdate \d\d-\w{3}-\d{4}", header[88:]) else b"  "
    header[236:244] = b"0".ljust(8)
    if header.count(_ANNOTATION_LABEL.encode(), 256, 256 + 16 * signal_count) == signal_count:
        header[244:252] = b"1".ljust(8)  # the records of an annotation file have no duration
    if not 0 < float(header[244:252]) < np.inf:
        raise ValueError("its records have no duration")
    return bytes(header)


def _get_calibration(signal: edfio.EdfSignal, sample_bytes: int) -> tuple[float, float]:
    if signal.digital_min == signal.digital_max:
        return 0.0, 0.0
    unit = signal.physical_dimension
    has_eeg_calibration = sample_bytes == 3 and get_microvolts_per_unit(unit)
    if signal.label.lower() == "status" and (
        unit == "Boolean" or "Trigger" in signal.transducer_type or has_eeg_calibration
    ):
        return 1.0, 0.0  # BioSemi's bit field, whose physical range means nothing
    gain = (signal.physical_max - signal.physical_min) / (signal.digital_max - signal.digital_min)
    return gain, signal.physical_min - gain * signal.digital_min


def _decode_integers(raw: np.ndarray) -> np.ndarray:
    """Turn (n, 2) or (n, 3) little-endian bytes into n signed integers."""
    if raw.shape[1] == 2:
        return raw.view("<i2")[:, 0]
    return raw[:, 2].view(np.int8).astype(np.int32) << 16 | raw[:, 1].astype(np.int32) << 8 | raw[:, 0]


def _read_annotations(
    header: edfio.Edf, records: _Records
) -> tuple[np.ndarray, list[Annotation], datetime | None]:
    """Return the onset of each record (NaN where it is not stated), the annotations, and the start time."""
    record_onsets = np.full(records.count, np.nan)
    annotations = []
    for signal_index, byte_range in enumerate(records.annotation_ranges):
        for record, raw in enumerate(records.iterate_bytes(*byte_range)):
            for list_index, (*times, texts) in enumerate(_TAL.findall(raw)):
                onset, duration = (float(time.replace(b",", b".") or 0) for time in times)
                if signal_index == list_index == 0 and not texts.partition(b"\x14")[0]:
                    record_onsets[record] = onset
                # Escapes keep texts in another encoding distinct, where a replacement character merges them.
                decoded = texts.decode(errors="backslashreplace")
                for text in filter(None, map(str.strip, decoded.split("\x14"))):
                    annotations.append(Annotation(onset, duration, _CHANNEL_SUFFIX.sub("", text)))
    # The first record's onset is the start's fraction of a second. Without signals there is no first sample.
    origin_s = float(np.nan_to_num(record_onsets[0])) if records.byte_ranges else 0.0
    annotations = [event._replace(onset=round(event.onset - origin_s, 9)) for event in annotations]
    with warnings.catch_warnings(action="ignore"):  # of two dates that differ, edfio rightly takes EDF+'s
        try:
            start = header.startdatetime + timedelta(seconds=origin_s)
        except (ValueError, OverflowError):  # anonymised, or not a date
            start = None
    return record_onsets, annotations, start


def _find_gaps(name: str, header: edfio.Edf, record_onsets: np.ndarray, sfreq: float) -> list[Gap]:
    record_s = header.data_record_duration
    pauses = np.diff(record_onsets) - record_s
    tolerance = max(0.5 / sfreq, 1e-3)
    if np.isfinite(record_onsets).all() and (pauses > -tolerance).all():
        resumed = np.flatnonzero(pauses > tolerance) + 1
        # Gaps are measured from the first record, so that the onsets' rounding does not accumulate.
        lengths = np.diff(record_onsets[resumed] - record_onsets[0] - resumed * record_s, prepend=0)
        return list(map(Gap, (resumed * record_s).tolist(), lengths.tolist()))
    if header.reserved[3:5] == "+D":
        raise ValueError(
            f"{name} is marked as having gaps, but its records' times are missing or run backwards. "
            "Export it again."
        )
    return []

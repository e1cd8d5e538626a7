"""The pauses of a BrainVision recording, whose dates MNE discards."""

import re
from datetime import datetime
from pathlib import Path

from stsenet.interfaces.reader import Gap

_MARKER_FILE = re.compile(r"^MarkerFile\s*=\s*(.+?)\s*$", re.MULTILINE | re.IGNORECASE)
_NEW_SEGMENT = re.compile(r"^Mk\d+\s*=\s*New Segment,[^,\n]*,(\d+),[^,\n]*,[^,\n]*,(\d{20})", re.MULTILINE)


def read_pauses(header_path: Path, sfreq: float) -> list[Gap]:
    """Return a gap for each dated "New Segment" marker after the first."""
    stated_name = _MARKER_FILE.search(header_path.read_text(encoding="utf-8", errors="replace"))
    if not stated_name:
        return []
    # MNE also falls back on the header's own stem, since renaming the files leaves the stated name behind.
    candidates = (header_path.parent / stated_name[1], header_path.with_suffix(".vmrk"))
    markers = next((path.read_text(encoding="latin-1") for path in candidates if path.is_file()), "")
    gaps, previous = [], None
    for position, date_text in sorted((int(index), date) for index, date in _NEW_SEGMENT.findall(markers)):
        try:
            date = datetime.strptime(date_text, "%Y%m%d%H%M%S%f")
        except ValueError:  # all zeros, after anonymisation
            continue
        position_s = (position - 1) / sfreq
        if previous:
            pause_s = (date - previous[1]).total_seconds() - (position_s - previous[0])
            gaps.append(Gap(position_s, round(pause_s, 6) if pause_s > 1 / sfreq else 0.0))
        previous = position_s, date
    return gaps

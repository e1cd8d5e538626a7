"""Put several patients into one cohort, so that a model can train on the timelines of other patients."""

from collections.abc import Sequence
from typing import Any

from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.checks.copies import find_copies
from stsenet.data.ingestion import Cohort
from stsenet.data.listing import ExclusionLog
from stsenet.data.signals.recording import Recording
from stsenet.seizures.controls import DAY_S

SEPARATION_DAYS = 62  # twice the longest distance that a protocol may set


def pool_patients(patients: Sequence[Cohort], **window_settings: Any) -> Cohort:
    """Lay the patients' clocks end to end, whole days apart, with the channels that all of them have.

    The attribute ``origins`` gives where each patient's clock starts. It keeps the time of day.
    """
    recordings = [recording for patient in patients for recording in patient.recordings]
    owners = {recording: patient.name for patient in patients for recording in patient.recordings}
    for first, second, _ in find_copies(recordings):
        if owners[first] != owners[second]:
            raise ValueError(f"{second.name} holds the same samples as {first.name}. Give them one patient.")
    montages = [patient.windowing.channels for patient in patients]
    if not (channels := [name for name in montages[0] if all(name in montage for montage in montages)]):
        raise ValueError(
            "The patients share no channel. Choose some with `data.patients` or `data.channels`."
        )

    log, origins, seizures, end_s = ExclusionLog(), {}, [], 0.0
    offsets: dict[Recording, float] = {}
    for patient in patients:
        recording = patient.recordings[0]
        time_of_day_s = (start.hour * 60 + start.minute) * 60 if (start := recording.start) else 0
        origin = end_s + (time_of_day_s - patient.offsets[recording]) % DAY_S
        origins[patient.name] = origin
        offsets |= {recording: origin + offset for recording, offset in patient.offsets.items()}
        seizures += [[origin + onset, origin + end] for onset, end in patient.attributes["seizures"]]
        last_s = max(offsets[patient.recordings[-1]], *(end for _, end in seizures), 0)
        end_s = (last_s // DAY_S + SEPARATION_DAYS) * DAY_S
        for exclusion in patient.log.list_exclusions(prefix=patient.name):
            log.add(*exclusion)
    windowing = choose_windowing(recordings, channels=channels, **window_settings)
    annotations = [row for patient in patients for row in patient.attributes["annotations"]]
    attributes = {"seizures": seizures, "window_s": windowing.window_s, "annotations": annotations}
    entries = [entry for patient in patients for entry in patient.entries]
    return Cohort("", entries, windowing, log, offsets, attributes | {"origins": origins})

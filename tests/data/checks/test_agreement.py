"""Recordings that disagree with each other."""

from dataclasses import replace

import numpy as np
import pytest

from input_files import CHANNELS, create_raw, create_signal
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.checks.setup import record_setup
from stsenet.data.io.readers import open_recording


def create_recording(name, labels=CHANNELS, sfreq=64, bads=()):
    raw = create_raw(create_signal(0, 2, len(labels), sfreq), labels, sfreq=sfreq)
    raw.info["bads"] = list(bads)
    return replace(open_recording(raw), name=name)


@pytest.mark.parametrize("options", [{"labels": ["C3", "C4-A1", "Cz"]}, {"bads": ["C4"]}])
def test_a_few_files_do_not_narrow_the_channels(options):
    recordings = [create_recording("odd", **options), create_recording("a"), create_recording("b")]
    with pytest.raises(ValueError, match=r"C4, but .* in odd,.*data.channels: \[C3, CZ\]"):
        choose_windowing(recordings, window_s=1)
    assert choose_windowing(recordings, window_s=1, channels=["Cz", "c3"]).channels == ("CZ", "C3")


def test_extra_channels_of_a_few_files_are_not_used():
    recordings = [create_recording("more", [*CHANNELS, "Oz"]), create_recording("a")]
    assert choose_windowing(recordings, window_s=1).channels == ("C3", "C4", "CZ")


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([64, 256, 256], None),
        ([64, 256, 512, 1024, 2048], None),
        ([250, 256, 256], 250),
        ([200, 256, 256], 256),
        ([128, 128, 512], 128),
        ([128, 256], 128),
    ],
)
def test_a_few_files_do_not_lower_the_rate(rates, expected):
    recordings = [create_recording(f"at-{rate}", sfreq=rate) for rate in rates]
    if expected is None:
        with pytest.raises(ValueError, match=r"at-64 is 64 Hz.*data.sfreq: 64"):
            choose_windowing(recordings, window_s=1)
    assert choose_windowing(recordings, window_s=1, sfreq=None if expected else 64).sfreq == (expected or 64)


def test_mixed_references_need_a_step_that_cancels_them():
    common, linked, unstated = (
        create_recording(suffix, [label + suffix for label in CHANNELS]) for suffix in ("-REF", "-LE", "")
    )
    windowing = choose_windowing([common, linked], window_s=1)
    record_setup([common, unstated], windowing)
    for steps in ([], [{"use": "bandpass", "low_hz": 8, "high_hz": 20}]):
        with pytest.raises(ValueError, match="'-REF' in -REF, and '-LE' in -LE"):
            record_setup([common, linked], replace(windowing, preprocess=steps, output_channels=()))
    for step in ({"use": "average-reference"}, {"use": "bipolar", "pairs": ["C3-C4"]}):
        record_setup([common, linked], replace(windowing, preprocess=[step], output_channels=()))


@pytest.mark.parametrize("channels", [None, ["CH1"]])
def test_arrays_need_equal_channel_counts(tmp_path, channels):
    for index, count in enumerate([4, 5, 4]):
        np.save(tmp_path / f"{index}.npy", create_signal(channel_count=count))
    recordings = [open_recording(tmp_path / f"{index}.npy", sfreq=64) for index in range(3)]
    with pytest.raises(ValueError, match=r"5 channels in \S*1\.npy"):
        choose_windowing(recordings, window_s=1, channels=channels)

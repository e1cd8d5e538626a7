"""Epoching, epoch length, MNE's re-referencing and combined properties of the set-up. Data are simulated."""

from dataclasses import replace

import mne
import numpy as np
import pandas as pd
import pytest

import stsenet
from helpers import create_tiny_variant
from input_files import CHANNELS, SFREQ, create_raw, create_signal, write_edf
from stsenet.data.checks.agreement import choose_windowing
from stsenet.data.checks.setup import check_setup, record_setup
from stsenet.data.io.readers import open_recording
from stsenet.registry.variants import resolve_steps

BAND_PASS = [{"use": "bandpass", "low_hz": 8, "high_hz": 20}]
BLINKS = [(2, 0.5, "BAD_blink"), (5, 0.5, "BAD_blink")]


@pytest.fixture
def plan_study(tmp_path):
    """`write(path, signal, subject, label)` stores a recording. The function returns the dry run's answer."""

    def plan_study(write, subject_count=3, **keys):
        rows = []
        for subject in range(subject_count):
            for label in "ab":
                path = write(tmp_path / f"s{subject}{label}", create_signal(len(rows), 32), subject, label)
                rows.append((path, subject, label))
        pd.DataFrame(rows, columns=["path", "subject", "label"]).to_csv(tmp_path / "table.csv", index=False)
        data = {"path": str(tmp_path / "table.csv"), "window_s": 2, "sfreq": SFREQ}
        study = {"data": data, "variants": [create_tiny_variant()], "folds": 3, **keys}
        return stsenet.ablate(study, dry_run=True, progress=False).attrs["answer"]

    return plan_study


def train_windowing(source, steps=BAND_PASS):
    recordings = [open_recording(source)]
    windowing = choose_windowing(recordings, window_s=2).add_steps(resolve_steps(steps), causal=False)
    return record_setup(recordings, windowing)


def cut_epochs(raw, duration_s):
    return mne.make_fixed_length_epochs(raw, duration_s, preload=True, verbose="error")


def save_fif(path, source):
    source.save(
        path := f"{path}{'_raw' if isinstance(source, mne.io.BaseRaw) else '-epo'}.fif", verbose="error"
    )
    return path


@pytest.mark.parametrize(
    ("duration_s", "annotations"),
    [(60, BLINKS), (5, []), (60, [(onset, 0.5, "BAD_blink") for onset in range(3, 60, 3)])],
)
def test_a_fragmented_or_short_recording_is_not_epochs(duration_s, annotations):
    steps = [{"use": "bandpass", "low_hz": 0.5, "high_hz": 20}]
    raw = create_raw(create_signal(0, duration_s), annotations=annotations)
    check_setup(open_recording(raw), train_windowing(create_raw(create_signal(1, 60)), steps))
    assert not train_windowing(raw, steps).is_epoched


def test_a_single_epoch_of_several_windows_is_epochs():
    steps, raw = [{"use": "bandpass", "low_hz": 0.5, "high_hz": 20}], create_raw(create_signal())
    epoch = open_recording(cut_epochs(raw, 4)[0])
    check_setup(epoch, train_windowing(cut_epochs(raw, 4), steps))
    with pytest.raises(ValueError, match="holds epochs"):
        check_setup(epoch, train_windowing(raw, steps))


def test_a_few_bad_spans_in_one_class_are_accepted(plan_study):
    def write(path, signal, subject, label):
        return write_edf(path.with_suffix(".edf"), signal, annotations=BLINKS * (label == "b"))

    assert "valid" in plan_study(write, preprocess=BAND_PASS)


@pytest.mark.parametrize("duration_s", [4, 8])
def test_an_epoch_length_that_gives_the_label_away_is_refused_with_filters(plan_study, duration_s):
    def write(path, signal, subject, label):
        return save_fif(path, cut_epochs(create_raw(signal), 2 if label == "a" else duration_s))

    with pytest.raises(
        ValueError, match=r"segment length of the recordings gives the label away.*both edges"
    ):
        plan_study(write, preprocess=BAND_PASS)


def test_epoch_lengths_are_accepted_without_filters(plan_study):
    def write(path, signal, subject, label):
        return save_fif(path, cut_epochs(create_raw(signal), 2 if label == "a" else 8))

    assert "valid" in plan_study(write)


def test_trial_lengths_that_are_independent_of_the_label_are_accepted(plan_study):
    rng = np.random.default_rng(0)

    def write(path, signal, subject, label):
        return write_edf(path.with_suffix(".edf"), signal[:, : rng.integers(2, 10) * SFREQ])

    assert "valid" in plan_study(write, 12, preprocess=BAND_PASS)


def create_averaged_raw(signal, labels=CHANNELS, projection=False):
    raw = create_raw(signal, labels).set_eeg_reference("average", projection=projection, verbose="error")
    return raw.apply_proj(verbose="error")


@pytest.mark.parametrize(("suffix", "projection"), [("", False), ("", True), ("-REF", False)])
def test_re_referencing_in_one_class_is_refused(plan_study, suffix, projection):
    def write(path, signal, subject, label):
        labels = [name + suffix for name in CHANNELS]
        raw = create_raw(signal, labels) if label == "a" else create_averaged_raw(signal, labels, projection)
        return save_fif(path, raw)

    with pytest.raises(ValueError, match="reference of the recordings gives the label away"):
        plan_study(write)


def test_re_referencing_in_one_class_is_accepted_if_a_step_cancels_it(plan_study):
    def write(path, signal, subject, label):
        return save_fif(path, create_raw(signal) if label == "a" else create_averaged_raw(signal))

    assert "valid" in plan_study(write, preprocess=[{"use": "average-reference"}])


@pytest.mark.parametrize("reference", ["", "AVERAGE", "-AVG"])
def test_re_referenced_epochs_contradict_no_model(reference):
    epochs = cut_epochs(create_averaged_raw(create_signal()), 2)
    windowing = train_windowing(epochs, [])
    assert windowing.references == ("",) * 3
    check_setup(open_recording(epochs), replace(windowing, references=(reference,) * 3))


def write_setup(path, signal, is_faster, is_linked):
    labels = [name + "-LE" * bool(is_linked) for name in CHANNELS]
    sfreq = SFREQ * (2 if is_faster else 1)
    return write_edf(path.with_suffix(".edf"), signal[:, : 16 * sfreq], labels, sfreq=sfreq)


def test_two_properties_that_give_the_label_away_together_are_refused(plan_study):
    def write(path, signal, subject, label):
        is_second = label == "b"
        return write_setup(path, signal, is_second and subject < 4, is_second and 4 <= subject < 8)

    with pytest.raises(ValueError, match="combination of original rate and reference"):
        plan_study(write, 10)


@pytest.mark.parametrize("seed", range(4))
def test_properties_that_are_independent_of_the_label_are_accepted(plan_study, seed):
    rng = np.random.default_rng(seed)

    def write(path, signal, subject, label):
        return write_setup(path, signal, *rng.integers(2, size=2))

    assert "valid" in plan_study(write, 10)

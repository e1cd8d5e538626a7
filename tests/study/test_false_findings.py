"""Studies of noise in which only a fault or the set-up tells the classes apart. All data are simulated."""

import json
import re

import mne
import numpy as np
import pandas as pd
import pytest

import stsenet
from helpers import create_tiny_variant
from input_files import CHANNELS, SFREQ, create_raw, create_signal, write_edf

pytestmark = pytest.mark.usefixtures("without_figures")

BAND_PASS = [{"use": "bandpass", "low_hz": 8, "high_hz": 20}]


def write_noise(path, signal):
    return write_edf(path.with_suffix(".edf"), signal)


@pytest.fixture
def create_study(tmp_path):
    """Class `a` is clean EDF, and `write(path, signal)` stores each recording of class `b`."""

    def create_study(write=write_noise, subject_count=3, write_first=write_noise, **keys):
        rows = [
            (
                function(tmp_path / f"s{subject}{label}", create_signal(2 * subject + index, 32)),
                subject,
                label,
            )
            for subject in range(subject_count)
            for index, (label, function) in enumerate((("a", write_first), ("b", write)))
        ]
        table = pd.DataFrame(rows, columns=["path", "subject", "label"])
        table.to_csv(tmp_path / "table.csv", index=False)
        data = {"path": str(tmp_path / "table.csv"), "window_s": 2}
        return {"data": data, "variants": [create_tiny_variant()], "train": {"epochs": 1}, **keys}

    return create_study


def assert_refused_everywhere(study, message):
    for function in (stsenet.ablate, stsenet.train):
        with pytest.raises(ValueError, match=message) as error:
            function(study, progress=False)
    assert stsenet.inspect(study["data"]["path"], window_s=2)["problems"] == [str(error.value)]


def damage_channel(signal, fault, start_s=0):
    part = signal[1, start_s * SFREQ :]
    part[:] = {"flat": 0, "saturated": 180, "dead": 0.003 * part}[fault]
    return signal


@pytest.mark.parametrize("fault", ["flat", "saturated", "dead"])
def test_a_bad_channel_throughout_one_class_is_refused(create_study, fault):
    study = create_study(lambda path, signal: write_noise(path, damage_channel(signal, fault)))
    assert_refused_everywhere(study, "class 'b' has no window.* dead in C4")


@pytest.mark.parametrize("fault", ["flat", "saturated", "dead"])
def test_a_fault_that_begins_midway_is_left_out_and_reported(create_study, tmp_path, fault):
    study = create_study(lambda path, signal: write_noise(path, damage_channel(signal, fault, 20)))
    stsenet.ablate(study, tmp_path / "out", jobs=1, progress=False)
    assert pd.read_csv(tmp_path / "out/predictions.csv").groupby("label").onset.max().tolist() == [30, 18]
    assert re.search(r"dead in C4.*\(18 in s0b.edf", (tmp_path / "out/report.html").read_text())

    model, samples = stsenet.train(study, progress=False), damage_channel(create_signal(99, 32), fault, 20)
    stream = stsenet.StreamingPredictor(model, channels=CHANNELS)
    for rows in (stsenet.predict(model, create_raw(samples)), stream.push(samples)):
        assert rows.onset[rows.p_a.isna()].tolist() == list(range(20, 32, 2))


def test_a_channel_that_is_flat_in_every_recording_is_a_stored_reference(create_study):
    def write(path, signal):
        return write_noise(path, damage_channel(signal, "flat"))

    model = stsenet.train(create_study(write, write_first=write), progress=False)
    assert stsenet.predict(model, create_raw(damage_channel(create_signal(), "flat"))).p_a.notna().all()


def test_a_classifier_refuses_windows_with_a_dead_channel():
    volts, labels = np.random.default_rng(0).normal(0, 2e-5, (12, 3, 128)), np.arange(12) % 2
    classifier = stsenet.Classifier(create_tiny_variant(), sfreq=SFREQ, epochs=1).fit(volts, labels)
    volts[[3, 5], 2] *= 0.003
    for function in (classifier.predict, lambda windows: classifier.fit(windows, labels)):
        with pytest.raises(ValueError, match=r"\[3, 5\].*CH3"):
            function(volts)


@pytest.mark.parametrize("is_array", [True, False])
def test_a_classifier_refuses_windows_that_are_dead_in_all_channels(is_array):
    def convert(volts):
        return volts if is_array else mne.EpochsArray(volts, info, verbose="error")

    info = mne.create_info(list(CHANNELS), SFREQ, "eeg")
    volts, labels = np.random.default_rng(0).normal(0, 2e-5, (12, 3, 128)), np.arange(12) % 2
    classifier = stsenet.Classifier(create_tiny_variant(), sfreq=SFREQ, epochs=1).fit(convert(volts), labels)
    with pytest.raises(ValueError, match="unit is probably different"):
        classifier.predict(convert(volts * 1e-3))
    volts[[3, 5]] *= 1e-3
    for function in (classifier.predict, lambda windows: classifier.fit(windows, labels)):
        with pytest.raises(ValueError, match=r"\[3, 5\].*dead"):
            function(convert(volts))


@pytest.mark.parametrize("factor", [0.001, 0.024])
def test_predict_gives_nan_where_all_channels_are_dead(create_study, factor):
    signal = create_signal()
    signal[:, : 4 * SFREQ] *= factor
    rows = stsenet.predict(stsenet.train(create_study(), progress=False), create_raw(signal))
    assert rows.onset[rows.p_a.isna()].tolist() == [0, 2]


def write_faster(path, signal):
    return write_edf(path.with_suffix(".edf"), signal, sfreq=2 * SFREQ)


def write_fif(path, signal):
    create_raw(signal).save(path := f"{path}_raw.fif", verbose="error")
    return path


def write_epochs(path, signal):
    mne.make_fixed_length_epochs(create_raw(signal), 2, verbose="error").save(
        f"{path}-epo.fif", verbose="error"
    )
    return f"{path}-epo.fif"


def write_linked_ears(path, signal):
    return write_edf(path.with_suffix(".edf"), signal, [f"{name}-LE" for name in CHANNELS])


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (write_faster, "rate"),
        (write_fif, "format"),
        (write_epochs, "epoching"),
        (write_linked_ears, "reference"),
    ],
)
def test_a_set_up_that_gives_the_label_away_is_refused(create_study, write, name):
    study = create_study(write)
    for function in (stsenet.ablate, stsenet.train):
        with pytest.raises(ValueError, match=f"{name} of the recordings gives the label away"):
            function(study, progress=False)
    assert name in stsenet.inspect(study["data"]["path"], window_s=2)["problems"][0]


@pytest.mark.parametrize(("split", "is_refused"), [("cross-subject", False), ("within-subject", True)])
def test_a_set_up_counts_within_the_training_sets(create_study, split, is_refused):
    """Across subjects, each format occurs in each class. Within one, it is the class."""

    def write_by_parity(parity):
        return lambda path, signal: (write_fif if int(path.name[1]) % 2 == parity else write_noise)(
            path, signal
        )

    study = create_study(write_by_parity(0), 6, write_by_parity(1), split=split, folds=3)
    if is_refused:
        with pytest.raises(ValueError, match="format"):
            stsenet.ablate(study, dry_run=True, progress=False)
    else:
        assert "valid" in stsenet.ablate(study, dry_run=True, progress=False).attrs["answer"]


def test_a_model_refuses_another_reference(create_study, tmp_path):
    stsenet.train(create_study(write_linked_ears, write_first=write_linked_ears), tmp_path / "model")
    labels = [f"{name}-REF" for name in CHANNELS]
    with pytest.raises(ValueError, match=r"'-REF' on C3.*trained on '-LE'"):
        stsenet.predict(tmp_path / "model", create_raw(create_signal(), labels))
    with pytest.raises(ValueError, match="trained on '-LE'"):
        stsenet.StreamingPredictor(tmp_path / "model", channels=labels)
    assert len(stsenet.predict(tmp_path / "model", create_raw(create_signal()))) == 10


@pytest.mark.parametrize("steps", [[], BAND_PASS])
def test_filters_keep_a_model_to_the_kind_of_signal_that_it_was_trained_on(create_study, steps):
    raw = create_raw(create_signal())
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True, verbose="error")
    continuous = stsenet.train(create_study(preprocess=steps), progress=False)
    epoched = stsenet.train(
        create_study(write_epochs, write_first=write_epochs, preprocess=steps), progress=False
    )
    for model, suitable, other in ((continuous, raw, epochs), (epoched, epochs, raw)):
        expected = stsenet.predict(model, suitable).p_a
        if steps:
            with pytest.raises(ValueError, match="edges"):
                stsenet.predict(model, other)
        else:
            np.testing.assert_allclose(stsenet.predict(model, other).p_a, expected, atol=1e-6)


@pytest.mark.parametrize(("block_s", "has_verdict"), [(16, False), (2, True)])
def test_classes_that_are_blocks_of_time_get_no_verdict(create_study, tmp_path, block_s, has_verdict):
    study = create_study(subject_count=6, split="within-subject", folds=2)
    onsets = pd.DataFrame({"onset": range(0, 32, block_s), "duration": block_s})
    rows = pd.read_csv(tmp_path / "table.csv").query("label == 'a'").merge(onsets, how="cross")
    rows.assign(label=rows.onset // block_s % 2).to_csv(tmp_path / "table.csv", index=False)
    study["data"]["window_s"] = 1
    summary = stsenet.ablate(study, jobs=1, progress=False)
    assert summary.p_value.notna().any() == has_verdict
    assert ("drift" in summary.attrs["answer"].lower()) != has_verdict


def test_a_model_of_events_predicts_at_those_events(tmp_path, run_cli):
    cues = [(1.25 + 3 * index, 0, f"T{index % 3}") for index in range(6)]
    paths = [write_edf(tmp_path / f"{seed}.edf", seed=seed, annotations=cues) for seed in range(3)]
    pd.DataFrame({"path": paths[:2], "subject": [1, 2]}).to_csv(tmp_path / "table.csv", index=False)
    data = {
        "path": str(tmp_path / "table.csv"),
        "window_s": 2,
        "tmin_s": 0.5,
        "events": {"T1": "a", "T2": "b"},
    }
    stsenet.train(
        {"data": data, "variants": [create_tiny_variant()], "train": {"epochs": 1}}, tmp_path / "model"
    )
    assert stsenet.predict(tmp_path / "model", paths[2]).onset.tolist() == [4.75, 7.75, 13.75, 16.75]

    command = [
        "predict",
        tmp_path / "model",
        write_edf(tmp_path / "plain.edf"),
        "--out",
        tmp_path / "rows.tsv",
    ]
    run_cli(*command, expected_error="--step-s")
    run_cli(*command, "--step-s", 6)
    assert pd.read_csv(tmp_path / "rows.tsv", sep="\t").onset.tolist() == [0, 6, 12, 18]
    with pytest.raises(ValueError, match="step_s"):
        stsenet.StreamingPredictor(tmp_path / "model")

    raw = mne.io.read_raw_edf(paths[2], verbose="error")
    events = mne.events_from_annotations(raw, {"T1": 1, "T2": 2}, verbose="error")[0]
    suitable, early = (
        mne.Epochs(raw, events, None, tmin_s, tmin_s + 2, None, verbose="error") for tmin_s in (0.5, -1)
    )
    assert len(stsenet.predict(tmp_path / "model", suitable)) == 4
    with pytest.raises(ValueError, match=r"from 0\.5 s after an event.* start at -1 s"):
        stsenet.predict(tmp_path / "model", early)


@pytest.mark.parametrize(("spacing_s", "expected"), [(3, [1, 4, 7, 10]), (2, list(range(0, 20, 2)))])
def test_annotated_trials_place_the_windows_and_stages_do_not(tmp_path, spacing_s, expected):
    spans = [(1 + spacing_s * index, 2, "ab"[index % 2]) for index in range(4)]
    path = write_edf(tmp_path / "0.edf", annotations=spans)
    pd.DataFrame({"path": [path], "subject": [1]}).to_csv(tmp_path / "table.csv", index=False)
    data = {"path": str(tmp_path / "table.csv"), "window_s": 2}
    model = stsenet.train({"data": data, "variants": [create_tiny_variant()], "train": {"epochs": 1}})
    assert stsenet.predict(model, path).onset.tolist() == expected


@pytest.mark.parametrize("value", ["testing", "eval"])
def test_a_split_that_may_mean_test_is_refused(create_study, tmp_path, value):
    study = create_study()
    rows = pd.read_csv(tmp_path / "table.csv").assign(split=["train"] * 4 + [value] * 2)
    rows.to_csv(tmp_path / "table.csv", index=False)
    assert_refused_everywhere(study, f"s2a.edf is '{value}'. Write train or test")


def test_inspect_shows_a_filter_that_the_epochs_are_too_short_for(create_study, tmp_path):
    steps = [{"use": "bandstop", "low_hz": 8, "high_hz": 13, "transition_hz": 0.2}]
    study = create_study(write_epochs, write_first=write_epochs, preprocess=steps)
    with pytest.raises(ValueError, match="epoch") as error:
        stsenet.ablate(study, progress=False)
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    assert stsenet.inspect(tmp_path / "study.yaml")["problems"] == [str(error.value)]


def test_training_reports_the_rows_that_it_leaves_out(create_study, tmp_path, capsys):
    study = create_study()
    rows = pd.read_csv(tmp_path / "table.csv").assign(split=["Train"] * 5 + ["TEST"])
    rows.loc[0, "label"] = "n/a"
    rows.to_csv(tmp_path / "table.csv", index=False)
    stsenet.train(study)
    messages = capsys.readouterr().err
    assert "s0a.edf (line 2): its label is n/a" in messages
    assert "s2b.edf: its split is test" in messages

import numpy as np
import pytest

from helpers import ROOT
from stsenet.study.config import load_studies, load_study

DATA = "data: {path: recordings.csv}\n"
SEIZURES = DATA + "task: seizure-prediction\n"


@pytest.fixture
def load_text(tmp_path):
    def load_text(text):
        (tmp_path / "study.yaml").write_text(text)
        return load_study(tmp_path / "study.yaml")

    return load_text


def test_a_table_alone_leaves_out_each_stage():
    names = [variant.name for variant in load_study("recordings.csv").variants]
    assert names == ["paper", "no-embedding", "no-spectral", "no-temporal", "no-gcse", "no-se", "linear-head"]


def test_paths_numbers_and_the_tasks_defaults(load_text, tmp_path):
    study = load_text("task: seizure-prediction\ndata: {path: eeg\\all}\ntrain: {lr: 1e-3}")
    assert (study.data_path, study.settings.train.lr) == (tmp_path / "eeg/all", 0.001)
    assert (study.settings.data.ica, study.settings.data.window_s) == (None, 5)
    assert not load_text(DATA).settings.data.ica


def test_a_grid_sweeps_the_variants_that_have_its_options(load_text):
    study = load_text(
        DATA + "variants: [no-gcse, {name: w, spectral: pywavelets}, {name: x, extends: w, spectral: none}]\n"
        "grid: {spectral.wavelet: [haar, db4], train.lr: [3e-3, 0.1]}"
    )
    assert [variant.name for variant in study.variants[3:]] == [
        "no-gcse [train.lr=0.1]",
        "w [spectral.wavelet=haar, train.lr=0.003]",
        "w [spectral.wavelet=haar, train.lr=0.1]",
        "w [spectral.wavelet=db4, train.lr=0.1]",
        "x [train.lr=0.1]",
    ]
    assert (
        study.variants[5].variant.parts["spectral"].options["wavelet"],
        study.variants[5].training.lr,
    ) == (
        "haar",
        0.1,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variants: [paper]", "study.yaml: data: a value is missing"),
        (DATA + "train:\n  epoch: 3", "line 3: train.epoch: .*'epochs'"),
        (DATA + "task: seizure-predict", "line 2: task: .*'seizure-prediction'"),
        (DATA + "variants:\n  - paper\n  - no-gsce", "line 4: .*'no-gcse'"),
        (DATA + "variants: paper", "variants: expected a list"),
        (DATA + "variants: [paper, paper]", "'paper' is taken"),
        (DATA + "variants: [{name: chance}]", "'chance' is taken"),
        (DATA + "seeds: [1, 1]", "twice"),
        (DATA + "prediction: {horizon_min: 1}", "line 2: prediction: it does not apply to the task classif"),
        (SEIZURES + "folds: 3", "`folds` needs a `split` across patients"),
        (SEIZURES + "importance: [bands]", "line 3: importance: it does not apply to the task seizure-pred"),
        (SEIZURES + "split: by-site", "line 3: splitter: there is no splitter component 'by-site'"),
        ("data: {path: x.csv, patients: [a]}", "data.patients: .*`task: seizure-prediction`"),
        ("task: seizure-prediction\ndata: {path: x, events: {a: b}}", "data.events: it does not apply"),
        ("data: {path: x.csv, tmin_s: 1}", "Add `events`"),
        (DATA + "preprocess: [notsh]", "line 2: preprocess: .*'notch'"),
        (DATA + "grid: {preprocess.low_hz: [1]}", "no variant has preprocess.low_hz"),
        (DATA + "folds: 1\nvariants: [papr]", r"(?s)line 2: folds.*line 3.*'paper'"),
        (
            SEIZURES + "prediction: {preictal_min: lern}",
            "prediction.preictal_min: expected number, or 'learn'",
        ),
        (DATA + "grid: {spectral.wavelet: [haar]}", "line 2: grid: (.|\n)*`use: pywavelets`"),
        (DATA + "grid: {gcse.depth: [0]}", "line 2: grid: gcse.depth"),
        (DATA + "grid: {gsce: [none]}", "'gcse'"),
        (DATA + f"grid: {{gcse.depth: {[*range(50)]}, gcse.width: {[*range(50)]}}}", "2,500 variants"),
    ],
)
def test_an_error_is_found_before_any_work(load_text, text, message):
    with pytest.raises(ValueError, match=message):
        load_text(text)


@pytest.mark.parametrize("path", sorted((ROOT / "docs/examples").glob("*.yaml")), ids=lambda path: path.name)
def test_the_example_studies_are_valid(path):
    assert all(study.variants for study in load_studies(path).values())


def test_a_variant_is_chosen_among_the_studys_own_first():
    study = {"data": {"path": "x.csv"}, "variants": [{"name": "mine", "gcse": "eca"}]}
    loaded = load_study(study | {"grid": {"train.lr": [0.5]}}, {"variants": ["mine [train.lr=0.5]", "sinc"]})
    assert [(variant.name, variant.training.lr) for variant in loaded.variants] == [
        ("mine [train.lr=0.5]", 0.5),
        ("sinc", 0.003),
    ]


def test_a_grid_sweeps_preprocessing_of_the_study_and_of_a_variant(load_text):
    study = load_text(
        DATA + "preprocess: [{use: bandpass, low_hz: 1, high_hz: 30}]\n"
        "grid: {preprocess: [none, average-reference], preprocess.bandpass.low_hz: [1, 8]}"
    )
    steps = [variant.merge_steps().preprocess for variant in study.variants]
    assert [(parts[0].options["low_hz"], len(parts)) for parts in steps] == [(1, 1), (8, 1), (1, 2), (8, 2)]
    assert study.preprocess[0].options["low_hz"] == 1


def test_a_stage_axis_skips_a_whole_model(load_text):
    study = load_text(DATA + "variants: [paper, riemann]\ngrid: {gcse: [eca]}")
    assert [variant.name for variant in study.variants] == ["paper", "riemann", "paper [gcse=eca]"]


def test_a_grid_takes_numpy_values_and_overrides():
    study = {"data": {"path": "x.csv"}, "variants": ("sinc",), "grid": {"train.epochs": np.arange(1, 3)}}
    loaded = load_study(study, {"grid.train.lr": (np.float32(0.5),)})
    assert [variant.name for variant in loaded.variants[1:]] == [
        f"sinc [train.epochs={epochs}, train.lr=0.5]" for epochs in (1, 2)
    ]
    assert [variant.name for variant in load_study(study, {"variants": "paper"}).variants] == ["paper"]

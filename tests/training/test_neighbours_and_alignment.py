"""`context: neighbours` and `align: subject`, in studies and in `predict`."""

import numpy as np
import pandas as pd
import pytest
import torch

import stsenet
from helpers import write_window_set
from stsenet.stages import Band, Spec
from stsenet.study.config import load_study
from stsenet.study.planner import plan_study
from stsenet_plugins.context.neighbours import Neighbours

PLAIN = {"name": "plain", "extends": "recommended", "pooling": "spectrum", "head": {"landmarks": 16}}
NEIGHBOURS = PLAIN | {"name": "neighbours", "context": "neighbours"}
ALIGNED = PLAIN | {"name": "aligned", "align": "subject"}
ONSETS = np.arange(96) % 12


def create_study(path, *variants, **keys):
    return {"data": {"path": path}, "variants": list(variants), "folds": 2, **keys}


def check_predict_equals_the_study(arrays, variant, tmp_path):
    """Train on the first four subjects, and compare `predict` on the others with the study's outputs."""
    splits = np.where(arrays["groups"] < 4, "train", "test")
    np.savez(tmp_path / "split.npz", **arrays, split=splits)
    np.savez(tmp_path / "test.npz", **{k: v[48:] if v.shape[:1] == (96,) else v for k, v in arrays.items()})
    study = {"data": {"path": str(tmp_path / "split.npz")}, "variants": [variant | {"head": "ridge"}]}
    study["train"] = {"epochs": 1, "lr": 1e-12}
    stsenet.ablate(study, tmp_path / "out", progress=False)
    stsenet.train(study, tmp_path / "model", progress=False)
    expected = pd.read_csv(tmp_path / "out/predictions.csv").p_task[:48]
    np.testing.assert_allclose(
        stsenet.predict(tmp_path / "model", tmp_path / "test.npz").p_task, expected, atol=1e-3
    )


@pytest.mark.parametrize(
    ("onsets", "expected"),
    [
        (
            [0, 4, 8, 12.5, 16.5],
            [[0, 0, 0, 1, 2], [1, 0, 0, 2, 2], [2, 1, 0, 2, 2], [3, 3, 3, 4, 4], [4, 3, 3, 4, 4]],
        ),
        (
            [0, 2, 4, 6, 8],
            [[0, 0, 0, 2, 4], [1, 0, 0, 3, 4], [2, 0, 0, 4, 4], [3, 1, 0, 4, 4], [4, 2, 0, 4, 4]],
        ),
    ],
    ids=["gap", "overlap"],
)
def test_neighbours_are_a_window_apart_and_never_across_a_gap(onsets, expected):
    context = Neighbours(Spec(1, 1, 128, (Band("all", 0, 64, 1),), window_s=4), count=2)
    outputs = context(torch.arange(5.0).view(5, 1, 1, 1), np.array(onsets, float), np.arange(5))
    assert outputs.flatten(1).tolist() == expected


def test_neighbours_find_a_label_that_lies_in_the_previous_window(tmp_path):
    arrays = dict(np.load(write_window_set(tmp_path / "set.npz", onsets=ONSETS)))
    order = np.random.default_rng(0).permutation(96)
    arrays |= {"X": arrays["X"][order], "y": np.roll(arrays["y"][order], 1)}
    np.savez(tmp_path / "set.npz", **arrays)
    scores = stsenet.ablate(create_study(str(tmp_path / "set.npz"), PLAIN, NEIGHBOURS), progress=False)
    assert scores.balanced_accuracy[0] < 0.65 < 0.85 < scores.balanced_accuracy[1]
    check_predict_equals_the_study(arrays, NEIGHBOURS, tmp_path)


def test_neighbours_widen_the_margin(tmp_path):
    path = write_window_set(tmp_path / "set.npz", groups=np.zeros(96), onsets=np.arange(96))
    distances = []
    for variant in (PLAIN, NEIGHBOURS):
        fold = (
            plan_study(load_study(create_study(path, variant, split="within-subject"))).datasets[0].folds[0]
        )
        distances.append(fold.train.min() - fold.test.max())
    assert distances[1] > distances[0] >= 3


def test_alignment_removes_each_subjects_gain(tmp_path):
    rng, arrays = np.random.default_rng(0), dict(np.load(write_window_set(tmp_path / "set.npz")))
    gains = np.exp(rng.permutation(np.linspace(-1, 1, 8)))[arrays["groups"]] * (1 + 0.6 * arrays["y"])
    arrays["X"] = rng.normal(0, 20, (96, 2, 64)) * gains[:, None, None]
    np.savez(tmp_path / "set.npz", **arrays)
    study = create_study(str(tmp_path / "set.npz"), PLAIN, ALIGNED, folds=4)
    scores = stsenet.ablate(study, tmp_path / "results", progress=False).balanced_accuracy
    assert scores[0] < 0.75 < 0.9 < scores[1]
    assert "all of a held-out subject&#39;s windows" in (tmp_path / "results/report.html").read_text()
    check_predict_equals_the_study(arrays, ALIGNED, tmp_path)

    np.save(tmp_path / "one.npy", arrays["X"][:12])
    with pytest.raises(ValueError, match="cannot know its subject's mean"):
        stsenet.StreamingPredictor(tmp_path / "model")
    with pytest.raises(ValueError, match="`align` of aligned reads the other windows"):
        stsenet.load(tmp_path / "model").predict(arrays["X"])


def test_an_aligned_model_refuses_a_file_without_its_subject(table):
    model = stsenet.train({"data": {"path": str(table)}, "variants": [ALIGNED]}, progress=False)
    with pytest.raises(ValueError, match="Give a table with the columns path and subject"):
        stsenet.predict(model, table.with_name("s01_rest.edf"))


@pytest.mark.parametrize(
    ("variant", "changes", "keys", "message"),
    [
        (NEIGHBOURS, {}, {}, "no window has an adjacent one"),
        (NEIGHBOURS | {"context": {"use": "neighbours", "count": 2}}, {"onsets": 2 * ONSETS}, {}, "adjacent"),
        (NEIGHBOURS, {"onsets": 2 * ONSETS}, {}, "no window has an adjacent one"),
        (
            ALIGNED,
            {"y": np.where(np.arange(96) < 12, 0, np.arange(96) % 2)},
            {},
            "the subject 0 has one label",
        ),
        (ALIGNED, {}, {"importance": ["bands"]}, "Remove `importance`"),
        ({"extends": "paper", "align": "subject"}, {}, {}, "needs a front-end without trained parameters"),
        ({"extends": "riemann", "align": "subject"}, {}, {}, "replaces all six stages"),
        (PLAIN | {"align": True}, {}, {}, "expected subject or none"),
    ],
)
def test_what_cannot_work_is_refused(variant, changes, keys, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        stsenet.ablate(
            create_study(write_window_set(tmp_path / "set.npz", **changes), variant, **keys), progress=False
        )

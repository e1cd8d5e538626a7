"""A task is one short file: this one tells the first 10 s of a recording from the rest."""

from dataclasses import replace

import pandas as pd

import stsenet
from helpers import create_tiny_variant
from input_files import write_edf
from stsenet.objectives import Classes
from stsenet.tasks.catalogue import TASKS
from stsenet.tasks.classification import CLASSIFICATION
from stsenet.tasks.labelled import SpanLabeler


class OnsetLabeler(SpanLabeler):
    def assign_targets(self, table, cohort):
        return Classes(("early", "late")), (table.onset >= 10).to_numpy(int)


def test_a_task_with_one_new_part_runs_a_study(tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "onset", replace(CLASSIFICATION, name="onset", labeler=OnsetLabeler))
    paths = [write_edf(tmp_path / f"{seed}.edf", seed=seed) for seed in range(2)]
    pd.DataFrame({"path": paths, "subject": [1, 2], "label": "rest"}).to_csv(tmp_path / "t.csv", index=False)
    data = {"path": str(tmp_path / "t.csv"), "window_s": 2}
    study = {"task": "onset", "data": data, "variants": [create_tiny_variant()], "train": {"epochs": 1}}
    stsenet.ablate(study, tmp_path / "results", progress=False)
    predictions = pd.read_csv(tmp_path / "results/predictions.csv")
    assert predictions.groupby("label").onset.max().to_dict() == {"early": 8, "late": 18}

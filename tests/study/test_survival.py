"""A study survives interruptions, edits, failures and company, on one machine or several."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import stsenet
from helpers import COMMAND, copy_table, create_tiny_variant, run_program
from stsenet.stages import Embedding
from stsenet.study.config import load_study
from stsenet.study.planner import list_runs, plan_study, read_datasets
from stsenet.study.run import Run

pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture
def executed(monkeypatch):
    """The names of the methods that were run."""
    names, execute = [], Run.execute
    monkeypatch.setattr(
        Run, "execute", lambda run, *args: names.append(run.estimator.name) or execute(run, *args)
    )
    return names


@pytest.fixture
def command(study, tmp_path):
    """A study file that leaves time to disturb it, and its undisturbed results."""
    (tmp_path / "study.yaml").write_text(json.dumps(study | {"seeds": [0, 1], "train": {"epochs": 8}}))
    stsenet.ablate(tmp_path / "study.yaml", tmp_path / "expected", jobs=1)
    return [*COMMAND, "ablate", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out")]


def read_scores(directory):
    return [
        pd.read_csv(directory / name).drop(columns="train_seconds").to_csv()
        for name in ("results.csv", "summary.csv")
    ]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def count_stored_runs(tmp_path):
    return len(list(tmp_path.glob("out/runs/*.npz")))


def test_only_what_is_new_is_run_and_nothing_is_destroyed(study, table, tmp_path, executed):
    shutil.copytree(table.parent, tmp_path / "eeg")
    study["data"]["path"], out = str(tmp_path / "eeg/recordings.csv"), tmp_path / "out"

    def list_new_runs(**changes):
        executed.clear()
        stsenet.ablate(study | changes, out, jobs=1)
        return set(executed)

    everything = list_new_runs()
    first = (out / "results.csv").read_bytes()
    assert list_new_runs() == set()
    assert not (out / "earlier").exists()
    assert list_new_runs(
        variants=[*study["variants"], create_tiny_variant("more", head={"use": "linear", "dropout": 0.1})]
    ) == {"more"}
    assert list_new_runs(train={"epochs": 1}) == {"tiny", "blind"}
    recording = tmp_path / "eeg/s01_rest.edf"
    recording.write_bytes(recording.read_bytes()[:-2] + b"\0\1")
    assert list_new_runs() == everything
    assert (out / "earlier/1/results.csv").read_bytes() == first


def test_a_notebook_component_is_always_run_again(study, tmp_path, executed):
    cell = "def scale(x): return x * {}\nclass Gain(Embedding):\n    def forward(self, x): return scale(x)"
    for gain in (1, 1, 2):
        exec(cell.format(gain), notebook := {"__name__": "__main__", "Embedding": Embedding})
        stsenet.register(notebook["Gain"], "gain")
        stsenet.ablate(study | {"variants": [create_tiny_variant(embedding="gain")]}, tmp_path, jobs=1)
    assert executed.count("tiny") == 3 * 4


def test_names_and_paths_are_no_part_of_a_key_and_the_device_kind_is(study, table, tmp_path, executed):
    stsenet.ablate(study, tmp_path / "out", jobs=1)
    executed.clear()
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows.assign(subject="x" + rows.subject))
    study["variants"][0]["name"] = "renamed"
    stsenet.ablate(study | {"seeds": [0]}, tmp_path / "out", jobs=1)
    assert not executed
    plan = plan_study(load_study(study))
    datasets = read_datasets(plan.datasets, None, progress=False)
    cpu_runs, cuda_runs = (list_runs(plan, datasets, kind) for kind in ("cpu", "cuda"))
    changed = {
        run.estimator.name for run, other in zip(cpu_runs, cuda_runs, strict=True) if run.key != other.key
    }
    assert changed == {"renamed", "blind"}


def test_a_file_edited_after_its_header_was_read_is_stored_under_its_new_samples(study, table, tmp_path):
    study["data"]["path"] = copy_table(table, tmp_path, lambda rows: rows)

    def list_keys(plan):
        return {run.key for run in list_runs(plan, read_datasets(plan.datasets, None, progress=False), "cpu")}

    plan = plan_study(load_study(study))
    before, recording = list_keys(plan), tmp_path / "eeg/s01_rest.edf"
    recording.write_bytes(recording.read_bytes()[:-2] + b"\0\1")
    assert before.isdisjoint(list_keys(plan))
    assert list_keys(plan) == list_keys(plan_study(load_study(study)))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:99] + b"xx" + data[101:], lambda data: b""]
)
def test_a_damaged_run_is_named_by_the_report_and_redone_by_the_study(study, tmp_path, executed, damage):
    study["variants"] = study["variants"][:1]
    stsenet.ablate(study, tmp_path, jobs=1)
    path = next((tmp_path / "runs").iterdir())
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} is missing or damaged"):
        stsenet.rebuild_report(tmp_path)
    stsenet.ablate(study, tmp_path, jobs=1)
    assert len(executed) == 12 + 1


def test_a_directory_of_other_results_is_left_alone(study, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(ValueError, match="not from a study"):
        stsenet.ablate(study, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["results.csv"]


def test_failed_runs_are_reported_and_the_others_finish(study, tmp_path, run_cli):
    stsenet.register(type("Crash", (Embedding,), {"forward": lambda self, x: 1 / 0}), "crash")
    study |= {
        "variants": [create_tiny_variant(), create_tiny_variant("crash", embedding="crash")],
        "grid": {"train.lr": [1e30]},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study).replace("1e+30", "1e30"))
    run_cli("ablate", tmp_path / "study.yaml", "--out", tmp_path, expected_error="Some runs failed")
    errors = pd.read_csv(tmp_path / "results.csv").groupby("variant").error.first()
    assert pd.isna(errors["tiny"])
    assert "ZeroDivisionError" in errors["crash"]
    assert "diverged" in errors["tiny [train.lr=1e+30]"]
    assert "Failed runs" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("pattern", ["runs/.*/*.npz", "figures/.*/*.pdf"])
def test_a_full_disk_loses_nothing(command, tmp_path, run_cli, monkeypatch, pattern):
    def open_until_full(path, mode="r", *args, open_path=Path.open, **options):
        if "w" in mode and path.match(pattern) and count_stored_runs(tmp_path) >= 19:
            open_path(path, mode).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_path(path, mode, *args, **options)

    run_cli(*command[3:], "--epochs", 1, "--variant", "tiny")
    earlier = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*") if path.is_file()}
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Path, "open", open_until_full)
        run_cli(*command[3:], expected_error="No space left")
    assert all(path.read_bytes() == content for path, content in earlier.items())
    run_cli(*command[3:])
    assert read_scores(tmp_path / "out") == read_scores(tmp_path / "expected")


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_resumes(command, tmp_path, executed, stop_signal):
    restore_interrupt = partial(
        signal.signal, signal.SIGINT, signal.SIG_DFL
    )  # a background job's children ignore Ctrl-C
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=restore_interrupt
    ) as process:
        wait_until(lambda: count_stored_runs(tmp_path) >= 2)
        process.send_signal(stop_signal)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode
    remaining_count = 24 - count_stored_runs(tmp_path)
    executed.clear()
    stsenet.ablate(tmp_path / "study.yaml", tmp_path / "out", jobs=1)
    assert 0 < len(executed) == remaining_count
    assert read_scores(tmp_path / "out") == read_scores(tmp_path / "expected")


def test_two_processes_on_one_directory(command, tmp_path):
    with subprocess.Popen(command) as other:
        run_program(*command, "--jobs", 2)
    assert other.returncode == 0
    assert read_scores(tmp_path / "out") == read_scores(tmp_path / "expected")


@pytest.mark.skipif(os.cpu_count() < 2, reason="jobs never share a core")
def test_jobs_agree_and_outlive_a_process_that_dies(study):
    class Fatal(Embedding):  # as from a notebook: no worker could import it
        def forward(self, x):
            os._exit(1)

    Fatal.__module__ = "__main__"
    stsenet.register(Fatal, "fatal")
    study["folds"] = 2
    alone = stsenet.ablate(study, jobs=1)
    study["variants"].insert(1, create_tiny_variant("fatal", embedding="fatal"))
    together = stsenet.ablate(study, jobs=2)
    assert together.failed_runs.tolist() == [0, 2, 0, 0, 0]
    assert together.auc.dropna().tolist() == alone.auc.tolist()


def test_a_dask_study_that_loses_a_worker(command, tmp_path):
    dask, address = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        address,
    ]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *local])]
    try:
        processes += [
            subprocess.Popen([*dask, "worker", "--nthreads", "1", "--no-nanny", *local]) for _ in "ab"
        ]
        wait_until(lambda: address.exists() and address.read_text().endswith("}"))
        processes.append(
            subprocess.Popen([*command, "--scheduler", json.loads(address.read_text())["address"]])
        )
        wait_until(lambda: count_stored_runs(tmp_path) >= 3)
        processes[1].kill()
        assert count_stored_runs(tmp_path) < 24
        assert processes[-1].wait(120) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert read_scores(tmp_path / "out") == read_scores(tmp_path / "expected")

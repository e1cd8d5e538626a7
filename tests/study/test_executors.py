"""The executors, with small fake runs."""

import logging
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from threadpoolctl import threadpool_info

import stsenet
from stsenet import memory
from stsenet.registry.discovery import get_registry
from stsenet.stages import Embedding
from stsenet.study.executors import create_executor, local, worker


def define_run_class():
    """A local class is pickled by value, as one in a notebook is."""

    @dataclass(frozen=True, eq=False)
    class FakeRun:
        function: Callable
        estimator: object = None
        dataset: object = None

        def execute(self, device, report_progress):
            return self.function(device, report_progress)

    return FakeRun


FakeRun = define_run_class()


def create_probe_run():
    def probe(device, report_progress):
        report_progress(0.5)
        logging.getLogger("stsenet.probe").info("probing %s", device)
        thread_counts = {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}
        return os.getpid(), thread_counts, "local:mine" in get_registry().get_components("embedding")

    stsenet.register(type("Mine", (Embedding,), {}), "mine")
    return FakeRun(probe)


def execute_runs(runs, jobs=None, scheduler=None, report_progress=lambda run, fraction: None):
    with create_executor(jobs, scheduler, "auto" if scheduler else "cpu") as executor:
        outcomes = dict(executor.execute(runs, report_progress))
    return [outcomes[run] for run in runs]


@pytest.fixture(autouse=True)
def _assume_two_cores(monkeypatch, caplog):
    monkeypatch.setattr(local.loky, "cpu_count", lambda: 2)
    caplog.set_level(logging.INFO, "stsenet")


def test_one_job_runs_in_this_process_with_one_thread():
    torch.set_num_threads(2)
    try:
        assert execute_runs([create_probe_run(), create_probe_run()], 1) == [(os.getpid(), {1}, True)] * 2
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_by_default_workers_report_and_a_crash_fails_only_its_run(caplog):
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    lock, fractions = threading.Lock(), []
    runs = [
        FakeRun(lambda *_: os._exit(3)),
        create_probe_run(),
        FakeRun(lambda *_: lock and os.getpid()),
        create_probe_run(),
        FakeRun(lambda *_: os.getpid(), dataset=Unloadable()),
    ]
    died, first, unpicklable, second, unloadable = execute_runs(
        runs, report_progress=lambda *a: fractions.append(a)
    )
    assert died.startswith("Its process died with the status 3")
    assert os.getpid() not in (first[0], second[0])
    assert first[1:] == second[1:] == ({1}, True)
    assert unpicklable == unloadable == os.getpid()
    assert "will run in this process" in caplog.text
    assert caplog.messages.count("probing cpu") == 2
    assert (runs[1], 0.5) in fractions
    assert not psutil.pid_exists(first[0])


def test_workers_that_cannot_start_fail_the_runs(monkeypatch):
    monkeypatch.setattr(worker, "_serve_runs", lambda connection, device: os._exit(4))
    outcomes = execute_runs([FakeRun(print) for _ in range(3)])
    assert all(outcome.startswith("Its process died with the status 4") for outcome in outcomes)


@pytest.fixture
def fake_workers(monkeypatch):
    """The workers that were started. Each answers a run with its device, and needs no process."""
    workers = []

    class FakeWorker:
        def __init__(self, device):
            self.device, self.run, self.is_stopped = device, None, False
            self.connection, self._sender = multiprocessing.Pipe()
            self._sender.send(("ready", None))
            workers.append(self)

        def submit_run(self, run):
            self.run = run
            self._sender.send(("outcome", self.device))

        def receive_message(self):
            return self.connection.recv()

        def stop(self):
            self.is_stopped = True

    monkeypatch.setattr(local, "Worker", FakeWorker)
    return workers


def test_a_worker_starts_early_and_stops_without_any_run(fake_workers):
    with create_executor(None, None, "cpu"):
        assert [started.is_stopped for started in fake_workers] == [False]
    assert fake_workers[0].is_stopped


def test_closing_the_outcomes_stops_the_workers(fake_workers):
    with create_executor(None, None, "cpu") as executor:
        outcomes = executor.execute([FakeRun(print) for _ in range(3)], print)
        next(outcomes)
        outcomes.close()
        assert [started.is_stopped for started in fake_workers] == [True, True]


@pytest.mark.parametrize(("jobs", "expected"), [(None, 1), (2, 2)])
def test_the_default_concurrency_fits_the_memory(monkeypatch, fake_workers, jobs, expected):
    class LargeEstimator:
        def estimate_memory(self, dataset):
            return 2**31

    monkeypatch.setattr(local, "get_available_memory", lambda: 2**32)
    with create_executor(jobs, None, "cpu") as executor:
        assert executor.concurrency == 2
        list(executor.execute([FakeRun(lambda *_: 1, LargeEstimator()) for _ in range(3)], lambda *_: None))
        assert executor.concurrency == len(fake_workers) == expected


@pytest.mark.parametrize(
    ("membership", "directory", "limit_file", "usage_key"),
    [
        ("0::/job/step", "", "memory.max", "anon"),
        ("5:cpu:/\n4:memory:/job/step", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_an_ancestor_cgroup_limits_the_memory(
    monkeypatch, tmp_path, membership, directory, limit_file, usage_key
):
    (tmp_path / "cgroup").write_text(membership)
    for group, limit in (("job", "5000"), ("job/step", "max")):
        (group_directory := tmp_path / directory / group).mkdir(parents=True)
        (group_directory / limit_file).write_text(limit + "\n")
        (group_directory / "memory.stat").write_text(f"{usage_key} 1000\nfile 3000\n")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    assert memory.get_available_memory() == 4000


@pytest.mark.parametrize(
    ("gpu_count", "jobs", "device", "expected"),
    [
        (1, None, "auto", ["cuda:0"]),
        (2, None, "auto", ["cuda:0", "cuda:1"]),
        (2, 3, "cuda", ["cuda:0", "cuda:1"]),
        (3, 2, "cuda", ["cuda:0", "cuda:1"]),
        (2, None, "cuda:1", ["cuda:1"]),
    ],
)
def test_each_gpu_has_one_worker(monkeypatch, fake_workers, gpu_count, jobs, device, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
    with create_executor(jobs, None, device) as executor:
        assert (executor.device_kind, executor.concurrency) == ("cuda", len(expected))
        outcomes = dict(executor.execute([FakeRun(print) for _ in range(6)], print))
    assert [started.device for started in fake_workers] == sorted(set(outcomes.values())) == expected


UNGUARDED_SCRIPT = """
import os, time, loky
from stsenet.study.executors import create_executor

class Run:
    def execute(self, device, report_progress):
        print(os.getpid(), flush=True)
        time.sleep(600)

loky.cpu_count = lambda: 2
try:
    with create_executor(2, None, "cpu") as executor:
        list(executor.execute([Run(), Run()], print))
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("is_interrupt", [True, False], ids=["ctrl-c", "kill"])
def test_the_workers_of_an_unguarded_script_end_with_it(tmp_path, is_interrupt):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # a background job ignores Ctrl-C
    ) as process:
        assert len({int(process.stdout.readline()) for _ in range(2)}) == 2
        os.killpg(process.pid, signal.SIGINT) if is_interrupt else process.kill()
        # The pipes close only when the workers, which share them, have ended too.
        assert process.communicate(timeout=60) == ("interrupted\n" * is_interrupt, "")


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="jobs is 0"):
        create_executor(0, None, "cpu")
    with socket.socket() as reserved_socket:  # it is bound and does not listen
        reserved_socket.bind(("127.0.0.1", 0))
        for scheduler in (None, f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}"):
            with pytest.raises(ValueError, match="no device 'gpu'"):
                create_executor(None, scheduler, "gpu")


def test_a_dask_worker_uses_the_requested_threads_and_maps_little_of_a_large_store(
    caplog, monkeypatch, tmp_path
):
    distributed = pytest.importorskip("distributed")
    from training.fitting import create_small_estimator, create_training_set

    shape = (2048, 3, 16384)  # 400 MB, of which only the tone is written
    np.lib.format.open_memmap(tmp_path / "windows.npy", "w+", np.float32, shape)[:, 0, 0] = 1
    training_set, estimator = create_training_set(window_count=shape[0]), create_small_estimator()

    def measure_mapped_bytes(device, report_progress):
        from dataclasses import replace

        from stsenet.data.windows.dataset import WindowDataset

        class ObservedDataset(WindowDataset):
            @property
            def windows(self):
                mapped.extend(m.rss for m in psutil.Process().memory_maps() if m.path.endswith("windows.npy"))
                return super().windows

        mapped, dataset = [0], ObservedDataset(tmp_path / "windows.npy", None, 64, ("a", "b"))
        estimator._fit_spatial(replace(training_set, dataset=dataset), 0)
        return max(mapped)

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("MKL_NUM_THREADS", "1")  # as Dask does by default
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        runs = [create_probe_run(), FakeRun(lambda *_: 1 / 0)]
        runs += [FakeRun(measure_mapped_bytes)] * (sys.platform == "linux")
        (process_id, thread_counts, has_component), error, *mapped = execute_runs(
            runs, None, cluster.scheduler_address
        )
    assert process_id != os.getpid()
    assert (thread_counts, has_component) == ({2}, True)
    assert "ZeroDivisionError" in error
    assert any(message.startswith("probing") for message in caplog.messages)
    assert all(0 < byte_count < 50e6 for byte_count in mapped)

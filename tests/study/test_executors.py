"""The executors, with small fake runs."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from threadpoolctl import threadpool_info

import stsenet
from stsenet import memory
from stsenet.registry.discovery import get_registry
from stsenet.stages import Embedding
from stsenet.study.executors import create_executor, local
from stsenet.study.executors.dispatcher import Dispatcher
from stsenet.study.executors.workers import ProcessWorker, ThreadWorker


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


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def _assume_two_cores(monkeypatch, caplog):
    monkeypatch.setattr(local.loky, "cpu_count", lambda: 2)
    caplog.set_level(logging.INFO, "stsenet")


def test_a_short_study_runs_in_this_process_with_one_thread():
    torch.set_num_threads(2)
    try:
        assert execute_runs([create_probe_run(), create_probe_run()]) == [(os.getpid(), {1}, True)] * 2
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_workers_report_and_survive_a_death_and_return_what_they_cannot_take(caplog):
    lock, fractions = threading.Lock(), []
    runs = [
        FakeRun(lambda *_: os._exit(3)),
        create_probe_run(),
        FakeRun(lambda *_: lock and os.getpid()),
        create_probe_run(),
    ]
    died, first, unpicklable, second = execute_runs(runs, 2, report_progress=lambda *a: fractions.append(a))
    assert died.startswith("Its process died with the status 3")
    assert os.getpid() not in (first[0], second[0])
    assert first[1:] == second[1:] == ({1}, True)
    assert unpicklable == os.getpid()
    assert "will run in this process" in caplog.text
    assert caplog.messages.count("probing cpu") == 2
    assert (runs[1], 0.5) in fractions
    assert not psutil.pid_exists(first[0])


def test_a_long_study_moves_to_workers(monkeypatch):
    def work(device, report_progress):
        clock.time += 60
        report_progress(0.1)
        return threading.current_thread().name

    clock = SimpleNamespace(time=0)
    monkeypatch.setattr(local, "time", SimpleNamespace(monotonic=lambda: clock.time))
    monkeypatch.setattr(local, "ProcessWorker", ThreadWorker)
    assert all(name.startswith("stsenet-run") for name in execute_runs([FakeRun(work) for _ in range(4)]))
    assert execute_runs([FakeRun(work)]) == [threading.current_thread().name]


@pytest.mark.parametrize(("jobs", "expected"), [(None, 1), (2, 2)])
def test_the_default_concurrency_fits_the_memory(monkeypatch, jobs, expected):
    class LargeEstimator:
        def estimate_memory(self, dataset):
            return 2**31

    monkeypatch.setattr(local, "get_available_memory", lambda: 2**32)
    monkeypatch.setattr(local, "ProcessWorker", ThreadWorker)
    with create_executor(jobs, None, "cpu") as executor:
        assert executor.concurrency == 2
        list(executor.execute([FakeRun(lambda *_: 1, LargeEstimator()) for _ in range(3)], lambda *_: None))
        assert executor.concurrency == expected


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
        (1, None, "auto", [(ThreadWorker, "cuda:0", 8)]),
        (2, None, "auto", [(ProcessWorker, "cuda:0", 8), (ProcessWorker, "cuda:1", 8)]),
        (2, 3, "cuda", [(ProcessWorker, "cuda:0", 2), (ProcessWorker, "cuda:1", 1)]),
        (2, None, "cuda:1", [(ThreadWorker, "cuda:1", 8)]),
    ],
)
def test_gpus_share_the_runs(monkeypatch, gpu_count, jobs, device, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
    executor = create_executor(jobs, None, device)
    assert executor.device_kind == "cuda"
    assert [(factory.func, *factory.args) for factory in executor._list_worker_factories(40)] == expected


def test_runs_are_spread_over_the_workers_and_overlap():
    barrier = threading.Barrier(4)
    runs = [FakeRun(lambda device, _: (barrier.wait(60), device)[1]) for _ in range(4)]
    factories = [partial(ThreadWorker, device, 3) for device in "ab"]
    assert sorted(dict(Dispatcher(factories, runs, print).iterate_outcomes()).values()) == list("aabb")


@pytest.mark.parametrize("error", ["CUDA out of memory.", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"])
def test_a_run_that_is_out_of_memory_is_repeated_with_fewer_beside_it(caplog, error):
    attempts = iter([error, "done"])
    runs = [FakeRun(lambda *_: next(attempts)), FakeRun(lambda *_: "CUDA out of memory.")]
    outcomes = dict(Dispatcher([partial(ThreadWorker, "cuda:0", 4)], runs, print).iterate_outcomes())
    assert [outcomes[run] for run in runs] == ["done", "CUDA out of memory."]
    assert "cuda:0 is out of memory, and now takes 1 runs at once." in caplog.messages


def test_closing_the_outcomes_cancels_the_threads():
    def train_forever(device, report_progress):
        wait_until(lambda: report_progress(0))

    runs = [FakeRun(train_forever), FakeRun(lambda *_: "done")]
    outcomes = Dispatcher([partial(ThreadWorker, "cpu", 2)], runs, lambda *_: None).iterate_outcomes()
    assert next(outcomes) == (runs[1], "done")
    outcomes.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("stsenet-run")]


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

import os
import sys

import pytest
import torch

from stsenet.cli import main
from stsenet.data.simulate import simulate_recordings
from stsenet.registry.discovery import get_registry
from stsenet.study import runner
from stsenet.study.executors import create_executor

# One thread a process: test workers then share the cores, and numbers do not depend on how a study is run.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def _reset_state():
    torch.manual_seed(0)
    yield
    get_registry()._local.components.clear()


@pytest.fixture(autouse=True, scope="session")
def _execute_runs_in_this_process():
    """A worker takes longer to start than a test's study to run. A test that needs workers passes `jobs`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            runner,
            "create_executor",
            lambda jobs, *options: create_executor(1 if jobs is None else jobs, *options),
        )
        yield


@pytest.fixture
def without_figures(monkeypatch):
    """Write empty figure files. Rendering takes most of a small study's time, and other tests cover it."""
    monkeypatch.setattr("stsenet.report.page._encode_figure", lambda *args: b"")


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Simulated recordings of 8 subjects, whose classes differ from 9 to 11 Hz."""
    return simulate_recordings(tmp_path_factory.mktemp("eeg"), n_chans=3, sfreq=64, seconds=16)


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run the command in this process, and return what it printed. `expected_error` is part of its error."""

    def run_cli(*args, expected_error=None):
        monkeypatch.setattr(sys, "argv", ["stsenet", *map(str, args)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr().out
        if expected_error is None:
            assert not exit_info.value.code, output
        else:
            assert exit_info.value.code
            assert expected_error in f"{exit_info.value.code}{output}"
        return output

    return run_cli

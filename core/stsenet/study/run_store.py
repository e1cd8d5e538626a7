"""Finished runs on disk, each in one file that is named by its key."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stsenet.files import write_atomically
from stsenet.metrics.records import RunResult
from stsenet.study.archive import encode_archive, read_archive
from stsenet.study.run import FORMAT, Run


@dataclass(frozen=True)
class RunStore:
    """The directory ``runs`` of a study. A run is stored whole or not at all."""

    directory: Path

    def save(self, run: Run, result: RunResult) -> None:
        """Store a run's result under its key."""
        document = {"format": FORMAT, "run": str(run), "details": result.details, "removals": run.removals}
        content = encode_archive(
            document, {"indices": result.indices, "outputs": result.outputs, **result.arrays}
        )
        with write_atomically(self.directory / f"{run.key}.npz") as path:
            path.write_bytes(content)

    def load(self, key: str, removals: Sequence[str] = ()) -> RunResult:
        """Return a stored result with these importance predictions, or raise ValueError."""
        path = self.directory / f"{Path(key).name}.npz"
        document, arrays = read_archive(path, FORMAT)
        if not arrays.keys() >= set(removals):
            raise ValueError(f"{path} lacks the predictions for `importance`. Run `stsenet ablate` again.")
        for name in set(document["removals"]) - set(removals):
            del arrays[name]
        return RunResult(arrays.pop("indices"), arrays.pop("outputs"), arrays, document["details"])

    def __contains__(self, run: Run) -> bool:
        try:
            self.load(run.key, run.removals)
        except ValueError:
            return False
        return True

    def list_pending(self, runs: Sequence[Run]) -> list[Run]:
        """Return the runs that are missing or damaged. Of several with one key, it returns one."""
        return [run for run in {run.key: run for run in runs}.values() if run not in self]

"""Execute the runs that are not stored yet, store each as it finishes, and report the time left."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from statistics import fmean

from stsenet.progress import format_duration, show_progress
from stsenet.study.executors import Executor
from stsenet.study.run import Run
from stsenet.study.run_store import RunStore

logger = logging.getLogger(__name__)


def execute_pending_runs(
    runs: Sequence[Run], store: RunStore, executor: Executor, progress: bool
) -> dict[str, str]:
    """Return the error of each run that failed, by its key. A failed run is not stored, so it is retried."""
    # Variants alternate, so that the estimate of the time left soon covers all of them.
    pending = sorted(store.list_pending(runs), key=lambda run: (run.dataset_name, run.fold_number))
    stored_count = len({run.key for run in runs}) - len(pending)
    logger.info(
        "%d runs to do%s.", len(pending), f", and {stored_count} already done" if stored_count else ""
    )
    remaining_counts = Counter(run.estimator.name for run in pending)
    durations_s: dict[str, list[float]] = defaultdict(list)
    errors: dict[str, str] = {}
    fractions: dict[str, float] = {}
    with show_progress("Training", len(pending), progress) as update:

        def report_progress(run: Run, fraction: float) -> None:
            update(advance=fraction - fractions.get(run.key, 0), description=str(run))
            fractions[run.key] = fraction

        with closing(executor.execute(pending, report_progress)) as outcomes:
            for number, (run, outcome) in enumerate(outcomes, 1):
                remaining_counts[run.estimator.name] -= 1
                if isinstance(outcome, str):
                    errors[run.key], status = outcome, f"failed. {outcome}"
                else:
                    store.save(run, outcome)
                    durations_s[run.estimator.name].append(outcome.details["train_seconds"])
                    status = f"{outcome.details['train_seconds']:.1f} s"
                    if number < len(pending):
                        seconds = _estimate_seconds(remaining_counts, durations_s) / executor.concurrency
                        status += f", about {format_duration(seconds)} left"
                logger.info("[%d/%d] %s: %s", number, len(pending), run, status)
                report_progress(run, 1)
    if errors and len(errors) == len(pending) + stored_count:
        first_error = next(iter(errors.values()))
        raise ValueError(f"Every run failed, so there is no report. The first error: {first_error}")
    return errors


def _estimate_seconds(remaining_counts: Mapping[str, int], durations_s: Mapping[str, list[float]]) -> float:
    """An estimator that has finished no run is assumed to be as slow as the slowest that has."""
    means = {name: fmean(values) for name, values in durations_s.items()}
    slowest = max(means.values())
    return sum(run_count * means.get(name, slowest) for name, run_count in remaining_counts.items())

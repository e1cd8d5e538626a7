"""Compare variants and outside models across subjects, on a directory of labelled window sets.

    python tests/benchmarks/compare_models.py DIRECTORY [--models ...] [--sets ...] [--device cuda]

Each set is a `.npz` file with `X` (windows, channels, time), `y` (class indices), `groups` (each window's
subject), `labels`, `channels` and `sfreq`. The command prints two Markdown tables: the balanced accuracy of
all held-out predictions together, as the mean over the seeds, and the CPU seconds of one fit and prediction.

Predictions are cached, so a stopped comparison resumes. The key holds the data, fold, seed and device, and
the estimator's fingerprint. That leaves out the core's code: delete the cache after changing the trainer.
"""

import argparse
import hashlib
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from stsenet.data.windows.dataset import WindowDataset
from stsenet.data.windows.epochs import read_array
from stsenet.data.windows.windowing import Windowing
from stsenet.devices import choose_device
from stsenet.files import write_atomically
from stsenet.model.preprocess import add_variant_steps
from stsenet.objectives import restore_objective
from stsenet.registry.variants import resolve_variant
from stsenet.training.estimator import FitContext, TrainingSet
from stsenet.training.references import BandPower
from stsenet.training.settings import TrainingSettings
from stsenet.training.variant_estimator import create_estimator

MODELS = ["band-power", "riemann", "eegnet", "shallow-fbcsp-net", "log-power", "recommended", "paper"]
FOLD_COUNT = 4


def read_window_set(path):
    with np.load(path) as arrays:
        windows, sfreq = arrays["X"].astype(np.float32), float(arrays["sfreq"])
        window_s = windows.shape[2] / sfreq
        return WindowDataset(
            windows - windows.mean(2, keepdims=True),
            pd.DataFrame({"subject": arrays["groups"], "target": arrays["y"].astype(np.int64)}),
            sfreq,
            restore_objective(tuple(map(str, arrays["labels"]))),
            Windowing(tuple(map(str, arrays["channels"])), sfreq, window_s, window_s),
            digest=hashlib.sha256(path.read_bytes()).hexdigest(),
        )


def assign_folds(metadata, fold_seed):
    """Sort the subjects by their classes, then by name or at random, and deal them to the folds in turn."""
    classes = metadata.groupby("subject").target.agg(lambda targets: tuple(sorted(set(targets))))
    if fold_seed is not None:
        classes = classes.iloc[np.random.default_rng(fold_seed).permutation(len(classes))]
    subjects = classes.sort_values(kind="stable").index
    return subjects.get_indexer(metadata.subject) % FOLD_COUNT


def prepare_model(name, dataset):
    """Return the estimator under the default training settings, and the windows after its preprocessing."""
    if name == BandPower.name:
        return BandPower(), dataset
    variant = resolve_variant(name)
    windowing = add_variant_steps(dataset.windowing, variant, causal=False)
    dataset = replace(dataset, source=read_array(dataset.windows, windowing)[0], windowing=windowing)
    return create_estimator(variant, TrainingSettings()), dataset


def run_fold(estimator, dataset, is_held_out, seed, device):
    train, test = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    targets, subjects = (dataset.metadata[column].to_numpy()[train] for column in ("target", "subject"))
    start = time.process_time()
    training_set = TrainingSet(dataset, train, targets, subjects)
    probabilities = estimator.fit(training_set, FitContext(seed, device)).predict(dataset, test)
    return {"predictions": probabilities.argmax(1).tolist(), "cpu_seconds": time.process_time() - start}


def score_model(name, path, arguments):
    """Return the mean balanced accuracy and CPU seconds, or NaN if `--cached-only` finds a run missing."""
    estimator, dataset = prepare_model(name, read_window_set(path))
    folds, scores, seconds = assign_folds(dataset.metadata, arguments.fold_seed), [], []
    for seed in arguments.seeds:
        predictions = np.empty(len(folds), np.int64)
        for fold in np.unique(folds):
            key = [estimator.fingerprint, dataset.digest, (folds == fold).tolist(), seed, arguments.device]
            digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
            cache_path = arguments.cache / f"{path.stem}-{digest}.json"
            if not cache_path.exists():
                if arguments.cached_only:
                    return np.nan, np.nan
                print(f"{name}, {path.stem}: seed {seed}, fold {fold}", file=sys.stderr)
                result = run_fold(estimator, dataset, folds == fold, seed, arguments.device)
                with write_atomically(cache_path) as temporary_path:
                    temporary_path.write_text(json.dumps(result), encoding="utf-8")
            result = json.loads(cache_path.read_text(encoding="utf-8"))
            predictions[folds == fold] = result["predictions"]
            seconds.append(result["cpu_seconds"])
        scores.append(balanced_accuracy_score(dataset.metadata.target, predictions))
    return np.mean(scores), np.mean(seconds)


def print_table(title, rows, set_names, decimals):
    print(f"| {title} | {' | '.join(set_names)} | mean |\n{'| --- ' * (len(set_names) + 2)}|")
    for name, values in rows.items():
        cells = ("" if np.isnan(value) else f"{value:.{decimals}f}" for value in (*values, np.mean(values)))
        print(f"| `{name}` | {' | '.join(cells)} |")
    print()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--models", nargs="+", default=MODELS, help="variant names or files, or band-power")
    parser.add_argument("--sets", nargs="+", help="file names without .npz; by default all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--fold-seed", type=int, help="assign subjects to folds at random, and not by name")
    parser.add_argument("--device", type=choose_device, default="cpu")
    parser.add_argument("--cache", type=Path, default=Path(".compare_models_cache"))
    parser.add_argument("--cached-only", action="store_true", help="train nothing, and leave cells empty")
    arguments = parser.parse_args(argv)
    paths = {path.stem: path for path in sorted(arguments.directory.glob("*.npz"))}
    set_names = arguments.sets or list(paths)
    if not paths or not set(set_names) <= set(paths):
        parser.error(f"{arguments.directory} holds the sets {list(paths)}, and --sets is {arguments.sets}.")

    results = {
        name: np.array([score_model(name, paths[set_name], arguments) for set_name in set_names])
        for name in arguments.models
    }
    for column, (title, decimals) in enumerate([("balanced accuracy", 3), ("CPU seconds a run", 1)]):
        print_table(title, {name: values[:, column] for name, values in results.items()}, set_names, decimals)


if __name__ == "__main__":
    main()

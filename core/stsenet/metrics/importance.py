"""``importance.csv``: the scores of the outputs that were stored with a band or channel removed."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stsenet.metrics.records import RunRecord
from stsenet.metrics.scorer import Scorer
from stsenet.statistics.comparison import Design
from stsenet.statistics.importance import estimate_importance

IMPORTANCE_KINDS = ("band", "channel")


def tabulate_importance(
    runs: Mapping[str, Sequence[RunRecord]], scorer: Scorer, design: Design
) -> dict[str, pd.DataFrame]:
    """Return ``importance.csv`` by name, if any variant in `runs` has removals. No run may have failed.

    ``decrease`` is the loss in the compared score: for an error such as MAE, its increase.
    """
    tables = []
    for variant, variant_runs in runs.items():
        results = [(scorer.holdout.folds[run.fold], run.result) for run in variant_runs if run.result]
        removals = [
            name
            for name in results[0][1].arrays
            if name.partition(":")[0] in IMPORTANCE_KINDS
            and all(name in result.arrays for _, result in results)
        ]
        if not removals:
            continue
        losses = np.zeros((len(removals), len(design.weights)))
        for fold, result in results:
            reduced = [scorer.sum_scores(fold, result.arrays[name]) for name in removals]
            losses[:, fold.subjects] += scorer.sum_scores(fold, result.outputs) - reduced
        seed_count, score = len({run.seed for run in variant_runs}), scorer.scores[0]
        kinds, names = zip(*(name.split(":", 1) for name in removals), strict=True)
        decreases = score.sign * losses / (seed_count * design.weights)
        columns = estimate_importance(decreases, design, score, np.array(kinds))
        if scorer.holdout.is_confounded_with_time:
            columns["p_holm"][:], columns["significant"][:] = np.nan, False
        tables.append(pd.DataFrame({"variant": variant, "kind": kinds, "name": names, **columns}))
    return {"importance.csv": pd.concat(tables, ignore_index=True)} if tables else {}

"""The column `p_beyond_confounds`: whether a variant tells more than the study's `confounds`."""

from collections.abc import Collection

import pandas as pd

from stsenet.data.checks.confounds import encode_columns, encode_targets, find_confounds
from stsenet.metrics.records import StudyRecord
from stsenet.statistics.confounds import compute_partial_p_value
from stsenet.statistics.means import adjust_holm

CONFOUNDS = "confounds"


def compare_with_confounds(study: StudyRecord, complete: Collection[str], has_overlap: bool) -> pd.Series:
    """Return the p of each variant that is `complete`, after Holm's correction."""
    [dataset], runs = study.datasets.values(), study.group_runs()
    columns = find_confounds(
        dataset.metadata, study.settings[CONFOUNDS], study.settings["data"]["label_column"]
    )
    keys, p_values = ["subject", "target", *columns], {}
    for name in (name for name in study.variants if name in complete):
        means = study.average_outputs(runs[name], keys)
        cells = means.index.to_frame(index=False)
        targets, design = encode_targets(cells.target.to_numpy()), encode_columns(cells, columns)
        outputs, subjects = means.to_numpy()[:, : targets.shape[1]], cells.subject.factorize()[0]
        p_values[name] = compute_partial_p_value(outputs, targets, design, subjects, has_overlap)
    return pd.Series(adjust_holm(list(p_values.values())), list(p_values), float)

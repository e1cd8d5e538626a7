"""Compare the variants across the data sets of a study."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

import numpy as np
import pandas as pd

from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.holdout import find_clusters
from stsenet.metrics.records import StudyRecord
from stsenet.metrics.subjects import confirm_chance_verdict
from stsenet.statistics.comparison import CHANCE, Design, compare_variants
from stsenet.statistics.means import MINIMUM_UNIT_COUNT, OVERLAP_FACTOR
from stsenet.statistics.selection import correct_grids

ALL_DATASETS, DATASET_UNIT = "all", "data set"


def compare_datasets(
    study: StudyRecord, evaluations: Mapping[str, Evaluation], groups: Mapping[str, int]
) -> Evaluation:
    """Give each data set the same weight, and join their tables.

    The units are the data sets if there are enough independent `groups` of them. Otherwise they are the
    held-out subjects of all, and a verdict holds for these data sets alone. A data set whose classes are
    confounded with time is left out of the comparison.
    """
    usable = {name: item for name, item in evaluations.items() if not item.is_confounded_with_time}
    first, names = next(iter(evaluations.values())), [*study.variants, *study.references]
    score, averaged = first.score, usable or evaluations
    units = _join_tables({name: item.units for name, item in averaged.items()})
    scores = _join_tables({name: item.overall for name, item in evaluations.items()})
    scores = scores[scores.variant.isin(names)].set_index(["dataset", "variant"])
    units = units[units.variant.isin(names)]
    if np.isinf(score.maximum):  # each data set's errors have its own unit
        units[score.name] /= units.dataset.map(scores[score.name].xs(CHANCE, level="variant"))
        score = replace(score, heading=f"{score.heading} relative to chance", format_spec=".3f")
    score = replace(score, chance=fmean(item.score.chance for item in averaged.values()))
    units["weight"] = units.weight / units.groupby(["variant", "dataset"]).weight.transform("sum")
    group = units.dataset.map(groups)
    is_shared = group.map(pd.Series(groups).value_counts()) > 1
    units["unit"] = units.dataset + ": " + units.unit.astype(str)
    units["cluster"] = group.astype(str) + (": " + units.cluster.astype(str)).mask(is_shared, "")
    unit, has_overlap = first.unit, any(item.has_overlap for item in usable.values())
    if group.nunique() >= MINIMUM_UNIT_COUNT:
        sums = (units[score.name] * units.weight).groupby([units.variant, units.dataset], sort=False).sum()
        units = sums.reset_index(name=score.name).assign(weight=1, unit=lambda rows: rows.dataset)
        units["cluster"], unit, has_overlap = units.dataset.map(groups), DATASET_UNIT, False

    ranks = (-score.sign * scores[score.name]).groupby("dataset").rank()
    means = scores.assign(rank=ranks).loc[list(averaged)].groupby("variant").mean(numeric_only=True)
    overall = scores.groupby("variant", sort=False).agg({"train_seconds": "mean", "failed_runs": "sum"})
    failed, rows = set(overall.index[overall.failed_runs > 0]), {}
    for name, part in units[~units.variant.isin(failed)].groupby("variant"):
        design, factor = (
            Design(part.cluster.to_numpy(), part.weight.to_numpy(float)),
            OVERLAP_FACTOR**has_overlap,
        )
        rows[name] = design.summarize(score, part[score.name].to_numpy()[None], design.weights, factor)
        rows[name]["mean_rank"] = means["rank"][name]
        if part[score.name].nunique() == 1 and np.isfinite(score.maximum):  # no spread gives no interval
            rows[name] |= {column: means[column][name] for column in score.interval_names}
    comparison = compare_variants(
        units, score, study.variants, study.references, failed, has_overlap=has_overlap
    )
    if not usable:
        comparison[["p_value", "p_holm", "detectable_difference", "verdict"]] = [np.nan] * 3 + [""]
    table = pd.DataFrame(rows.values(), list(rows), [*score.column_names, "mean_rank"]).reindex(overall.index)
    overall = correct_grids(
        table.join([comparison, overall]).reset_index(), units, score, study.grids, failed
    )
    if first.unit == "subject":
        confirm_chance_verdict(overall, overall.variant.map(means[first.scores[1].name]))
    summaries = {name: item.summary for name, item in evaluations.items()}
    tables = {
        file: _join_tables(
            {name: item.tables[file] for name, item in evaluations.items() if file in item.tables}
        )
        for file in dict.fromkeys(file for item in evaluations.values() for file in item.tables)
    }
    tables["ranks.csv"] = scores[[score.name]].assign(rank=ranks).reset_index()
    tables["units.csv"] = _join_tables({name: item.units for name, item in evaluations.items()})
    return Evaluation(
        summary=_join_tables({ALL_DATASETS: overall, **summaries}),
        overall=overall,
        results=_join_tables({name: item.results for name, item in evaluations.items()}),
        units=units,
        scores=[score],
        unit=unit,
        tables=tables,
        has_overlap=has_overlap,
        is_confounded_with_time=not usable,
    )


def group_datasets(studies: Mapping[str, StudyRecord]) -> dict[str, int]:
    """Give the data sets that share a recording one number, as they are not independent."""
    paths = [study.file_hashes for study in studies.values()]
    codes = pd.factorize(np.concatenate(paths))[0]
    members = np.split(codes, np.cumsum(list(map(len, paths)))[:-1])
    clusters = find_clusters(members, codes.max() + 1)
    return {name: int(clusters[rows[0]]) for name, rows in zip(studies, members, strict=True)}


def _join_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["dataset"]).reset_index("dataset").reset_index(drop=True)

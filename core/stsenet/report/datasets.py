"""What a report says of the comparison across data sets."""

from collections.abc import Mapping
from dataclasses import replace

from stsenet.metrics.datasets import DATASET_UNIT, compare_datasets, group_datasets
from stsenet.report.answer import compose_answer, describe_comparison, describe_grids, join_names
from stsenet.report.comparison import draw_forest
from stsenet.report.narrative import Narrative, Report
from stsenet.report.section import MAX_SERIES, Section
from stsenet.report.tables import ROW_COLUMNS, Column, list_comparison_columns
from stsenet.statistics.means import ALPHA, MINIMUM_UNIT_COUNT

DATASET_KEYS = ("split", "folds", "preprocess", "confounds")
"""The keys of a study that each data set may set for itself."""
SHARED_REASON = "The data sets share their recordings or their models, so they count as one."


def combine_reports(reports: Mapping[str, Report]) -> Report:
    """Return the report across the data sets, whose study has neither windows nor runs."""
    studies = {name: report.study for name, report in reports.items()}
    first = next(iter(studies.values()))
    settings = {key: value for key, value in first.settings.items() if key not in DATASET_KEYS}
    settings["data"] = [
        {"name": name, **study.settings["data"]}
        | {k: v for k, v in study.settings.items() if k in DATASET_KEYS}
        for name, study in studies.items()
    ]
    rows = [set(report.evaluation.overall.variant) for report in reports.values()]
    references = list(next(iter(reports.values())).evaluation.overall.variant[len(first.variants) :])
    references = [name for name in references if all(name in names for names in rows)]
    study = replace(first, settings=settings, references=references, datasets={}, runs=[], exclusions=[])
    groups = group_datasets(studies)
    evaluation = compare_datasets(study, {name: item.evaluation for name, item in reports.items()}, groups)

    score, is_general = evaluation.score, evaluation.unit == DATASET_UNIT
    confounded = [name for name, report in reports.items() if report.evaluation.is_confounded_with_time]
    set_count = len(reports) - len(confounded) or len(reports)
    scope = [
        f"That is the mean of {set_count} data sets, which may disagree." * (set_count > 1),
        f"A claim about other sets takes {MINIMUM_UNIT_COUNT} independent ones." * (not is_general),
    ]
    if confounded:
        scope.append(
            f"In {join_names(confounded)} the classes are confounded with time, so no test includes that."
        )
    if unproven := [
        name
        for name, report in reports.items()
        if report.evaluation.overall.iloc[0].get("p_beyond_confounds", 0) >= ALPHA
    ]:
        scope.append(
            f"On {join_names(unproven)}, {study.variants[0]} is not shown to tell more than the confounds."
        )
    remedy = "More data sets" if is_general else "More subjects, folds or data sets"
    finding, notes = describe_comparison(study, evaluation, remedy, SHARED_REASON)
    ranks = evaluation.tables["ranks.csv"]
    scores = ranks[ranks.variant == study.variants[0]][[score.name, "dataset"]].dropna()
    if phrases := [f"{value:.3f} on {name}" for value, name in scores.to_numpy()]:
        notes.insert(0, f"{study.variants[0]} scores {join_names(phrases, MAX_SERIES)}.")
    statistics = (
        f"Across data sets, each had the same weight, and the same test and correction were applied over "
        f"{'the data sets' if is_general else f'the {evaluation.unit}s of all data sets'}."
    ) + " Data sets that share a recording counted as one." * (len(set(groups.values())) < len(groups))
    layout = [
        *ROW_COLUMNS,
        Column(score.name, f"mean {score.heading}", score.format_spec),
        Column("mean_rank", "mean rank", ".1f"),
        *list_comparison_columns(score),
    ]

    def list_sections() -> list[Section]:
        summary = evaluation.summary
        texts = ranks.assign(
            text=[f"{value:.3f} ({rank:g})" for value, rank in ranks[[score.name, "rank"]].to_numpy()]
        )
        cells = (
            texts.dropna()
            .groupby(["variant", "dataset"], sort=False)
            .text.first()
            .unstack(sort=False)
            .fillna("")
        )
        plots = [
            plot
            for name in evaluation.overall.variant[1:][:MAX_SERIES]
            for plot in draw_forest(evaluation, summary[summary.variant == name], name)
        ]
        return [
            Section(
                "Scores and ranks",
                "Brackets hold the rank.",
                [[["variant", *cells], *cells.reset_index().to_numpy().tolist()]],
            ),
            Section("Differences by data set", plots=plots),
        ]

    answer = compose_answer([*finding, *scope], [*notes, describe_grids(study, evaluation)])
    return Report(study, evaluation, Narrative(answer, "", statistics, [layout], list_sections))

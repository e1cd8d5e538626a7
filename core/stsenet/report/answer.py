"""A comparison in words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stsenet.metrics.confounds import CONFOUNDS
from stsenet.metrics.datasets import DATASET_UNIT
from stsenet.metrics.evaluation import Evaluation
from stsenet.metrics.importance import IMPORTANCE_KINDS
from stsenet.metrics.records import StudyRecord
from stsenet.statistics.comparison import BETTER, CHANCE, TOO_FEW_UNITS, UNCLEAR, WORSE, compare_variants
from stsenet.statistics.means import ALPHA, MINIMUM_UNIT_COUNT, POWER
from stsenet.statistics.scores import Score
from stsenet.statistics.selection import create_corrected_score

MAX_LISTED_NAMES = 4
MAX_NAMED_PARTS = 8
REFERENCE_VERBS = {WORSE: "beats", BETTER: "loses to", UNCLEAR: "does not clearly differ from"}
TIME_CONFOUND = (
    "Within a subject each class is one block of time, and the folds train and test on the same block, so "
    "drift alone would give such a score. Alternate the classes in time, or write `split: cross-subject` or "
    "`split: cross-session`. Files without a start time count as recorded in the order of their names."
)
BELOW_CHANCE = "Its score is below chance, which cross-validation can give when there is nothing to learn."
GRID_METHOD = (
    "The score of a grid's best point was corrected for its selection by a bootstrap, which chose the best "
    "point on each resample and scored it on the units left out."
)


def compose_answer(finding: Sequence[str], notes: Sequence[str]) -> str:
    """Return the sentences of the `finding` and, on a second line, those of the `notes`."""
    return f"{join_sentences(*finding)}\n{join_sentences(*notes)}".strip()


def describe_comparison(
    study: StudyRecord, evaluation: Evaluation, remedy: str, untestable_reason: str
) -> tuple[list[str], list[str]]:
    """Return the sentences on how the variants and references differ, and the notes on what was detectable.

    `remedy` is what would narrow the intervals, as the subject of a sentence. `untestable_reason` is the
    sentence that explains the verdict "too few units" despite enough units.
    """
    overall, score = evaluation.overall, evaluation.score
    unit, unit_count, variant_count = evaluation.unit, evaluation.unit_count, len(study.variants)
    baseline, others, references = overall.iloc[0], overall[1:variant_count], overall[variant_count:]
    if baseline.failed_runs:
        return [f"Runs of {baseline.variant} failed, so there is nothing to compare the others with."], []
    held_out = f"{unit_count} {'held-out ' * (unit != DATASET_UNIT)}{unit}{'' if unit_count == 1 else 's'}"
    result = f"{score.heading} {baseline[score.name]:{score.format_spec}} on {held_out}"
    title, failed = f"{baseline.variant} ({result})", list(overall.variant[overall.failed_runs > 0])
    failure = f"Runs of {join_names(failed)} failed." if failed else ""
    if evaluation.is_confounded_with_time:
        return [f"This study cannot show that {title} tells the classes apart.", failure], [TIME_CONFOUND]
    if unit_count < MINIMUM_UNIT_COUNT:
        shortage = f"There are too few {unit}s for a test, which takes {MINIMUM_UNIT_COUNT}."
        return [
            f"{baseline.variant} reaches {result}.",
            shortage,
            _describe_rivals(study, evaluation),
            failure,
        ], []
    if (overall.verdict == TOO_FEW_UNITS).any():
        variants = f"This study cannot show that a variant differs from {title}." if len(others) else ""
        note = untestable_reason
    else:
        variants = _describe_variants(title, others, score)
        note = _describe_sensitivity(others, references, score, unit, remedy)
    clauses = _list_reference_clauses(references, score)
    if variants:
        finding = [variants, f"{baseline.variant} {clauses}." if clauses else ""]
    else:
        finding = [f"{baseline.variant} reaches {result}{', and ' * bool(clauses)}{clauses}."]
    chance = references[(references.variant == CHANCE) & (references.verdict == UNCLEAR)]
    is_below = score.higher_is_better and (chance.ci_low > 0).any()
    return [*finding, _describe_rivals(study, evaluation), failure], [BELOW_CHANCE * bool(is_below), note]


def describe_grids(study: StudyRecord, evaluation: Evaluation) -> str:
    """State the best point of the grid with the best corrected score. Empty if no score was corrected."""
    score, overall = evaluation.score, evaluation.overall.set_index("variant")
    corrected = overall.get(create_corrected_score(score).name, pd.Series()).dropna()
    sentences = [
        (
            score.sign * corrected[best],
            f"The best of the {(overall.failed_runs[list(points)] == 0).sum()} points in the grid of {base} "
            f"is {best}, with {score.heading} {overall[score.name][best]:{score.format_spec}}. Corrected for "
            f"being chosen on the same data, it is {corrected[best]:{score.format_spec}}.",
        )
        for base, points in study.grids.items()
        for best in corrected.index.intersection(points)
    ]
    return max(sentences)[1] if sentences else ""


def describe_importance(evaluation: Evaluation, variant: str) -> str:
    """Name the bands and channels whose removal clearly harms `variant`. Empty if none was tested."""
    if (importance := evaluation.tables.get("importance.csv")) is None:
        return ""
    rows = importance[importance.variant == variant].sort_values("decrease", ascending=False, kind="stable")
    if rows.p_holm.isna().all() or evaluation.unit_count < MINIMUM_UNIT_COUNT:
        return ""
    phrases = [
        f"the {kind}{'s' if len(names) > 1 else ''} {join_names(names, MAX_NAMED_PARTS)}"
        for kind in IMPORTANCE_KINDS
        if (names := list(rows.name[rows.significant & (rows.kind == kind)]))
    ]
    if phrases:
        return f"{variant} clearly relies on {', and on '.join(phrases)}."
    kinds = " or ".join(kind for kind in IMPORTANCE_KINDS if kind in set(rows.kind))
    return f"There is no single {kinds} on which {variant} clearly relies."


def describe_test(evaluation: Evaluation, cluster: str) -> str:
    """Describe `compare_variants` for a methods section. `cluster` is a singular noun."""
    score, unit = evaluation.score, evaluation.unit
    test = f"a two-sided paired t-test over {unit}s"
    if cluster != unit:
        test = f"two-sided paired t-tests over {unit}s and over {cluster}s, taking the larger p"
    return (
        f"Each variant was compared with the first on the {score.heading} of each held-out {unit}, averaged "
        f"over seeds, by {test}. Holm's (1979) method corrected the variants' p-values for their number, at "
        f"a level of {ALPHA}. The 95% intervals and the comparisons with the references were not corrected."
    )


def join_sentences(*sentences: str) -> str:
    """Join those of `sentences` that are not empty."""
    return " ".join(filter(None, sentences))


def join_names(names: Sequence[str], limit: int = MAX_LISTED_NAMES) -> str:
    """Return "a, b and c". Of more than `limit` names, the last ones are only counted."""
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _describe_variants(title: str, others: pd.DataFrame, score: Score) -> str:
    def list_differences(rows: pd.DataFrame) -> str:
        return join_names(
            [f"{row.variant} ({row.difference:+{score.format_spec}})" for row in rows.itertuples()]
        )

    better, worse = (others[others.verdict == verdict] for verdict in (BETTER, WORSE))
    are_worse = f"{list_differences(worse)} {'is' if len(worse) == 1 else 'are'} worse" if len(worse) else ""
    if len(better):
        best_first = list_differences(better.sort_values("difference", ascending=not score.higher_is_better))
        finding = f"{best_first} {'beats' if len(better) == 1 else 'beat'} {title}"
        return f"{finding}, and {are_worse}." if are_worse else f"{finding}."
    if are_worse:
        return f"{are_worse} than {title}{', and none is clearly better' * (len(worse) < len(others))}."
    return f"No variant differs clearly from {title}." if (others.verdict == UNCLEAR).any() else ""


def _list_reference_clauses(references: pd.DataFrame, score: Score) -> str:
    """Name the references that the baseline beats or loses to, and chance in any case."""
    rows = references[references.verdict.isin([WORSE, BETTER]) | (references.variant == CHANCE)]
    clauses = [
        f"{verb} "
        + join_names([f"{row.variant} ({row[score.name]:{score.format_spec}})" for _, row in part.iterrows()])
        for verdict, verb in REFERENCE_VERBS.items()
        if len(part := rows[rows.verdict == verdict])
    ]
    return ", but ".join(clauses)


def _describe_rivals(study: StudyRecord, evaluation: Evaluation) -> str:
    """Name the references that the best variant does not clearly beat."""
    score, scores = evaluation.score, evaluation.overall.set_index("variant")[evaluation.score.name].dropna()
    references = [name for name in study.references if name in scores and name not in (CHANCE, CONFOUNDS)]
    if not references or study.variants[0] not in scores:
        return ""
    best = (score.sign * scores[scores.index.isin(study.variants)]).idxmax()
    verdicts = evaluation.overall.set_index("variant").verdict
    if best != study.variants[0]:
        names = [*references, *[CHANCE] * (CHANCE in scores)]
        verdicts = compare_variants(
            evaluation.units, score, [best], names, has_overlap=evaluation.has_overlap
        ).verdict
    equals = [name for name in references if score.sign * scores[name] >= score.sign * scores[best]]
    rivals = equals or [name for name in references if verdicts[name] == UNCLEAR]
    if not rivals or (best == study.variants[0] and (verdicts[rivals] == BETTER).any()):  # already stated
        return ""
    rival = (score.sign * scores[rivals]).idxmax()
    return (
        f"The simple reference {rival} ({scores[rival]:{score.format_spec}}) "
        f"{'does as well as' if equals else 'is not clearly worse than'} "
        f"{'the best variant, ' * (len(study.variants) > 1)}{best}."
    )


def _describe_sensitivity(
    others: pd.DataFrame, references: pd.DataFrame, score: Score, unit: str, remedy: str
) -> str:
    """Describe the unclear variants or, if there are none, the unclear references."""
    if (others.verdict == UNCLEAR).any() and len(others) > 1:
        remedy += ", or fewer variants,"
    rows, noun = (others, "variant") if (others.verdict == UNCLEAR).any() else (references, "reference")
    detectable = rows.detectable_difference[rows.verdict == UNCLEAR]
    if detectable.empty:
        return ""
    if np.isinf(detectable).all():
        return f"The study is too small to detect a difference of any size reliably. {remedy} would help."
    detectable = detectable[np.isfinite(detectable)]
    if not (detectable > 0).any():
        return (
            f"The unclear differences are the same for every {unit}, so the study cannot tell how small a "
            f"difference it could detect. More {unit}s, or a task that fewer variants solve, would show it."
        )
    low, high = (format(value, score.format_spec) for value in detectable[detectable > 0].agg(["min", "max"]))
    size = low if low == high else f"{low} to {high}, depending on the {noun}"
    return (
        f"Where there is no clear difference, the smallest that the study could have detected ({POWER:.0%} "
        f"power) is {size}. {remedy} would narrow it."
    )

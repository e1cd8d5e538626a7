"""Recompute the scores of summary.csv with scikit-learn: `python recompute_scores.py results`."""

import sys

import pandas as pd
from sklearn.metrics import cohen_kappa_score, mean_absolute_error, r2_score, roc_auc_score


def compute_balanced_accuracy(rows: pd.DataFrame) -> float:
    return (
        (rows.prediction == rows.label)
        .groupby([rows.label, rows.subject])
        .mean()
        .groupby("label")
        .mean()
        .mean()
    )


def compute_auc(rows: pd.DataFrame) -> float:
    aucs = [roc_auc_score(rows.label == label, rows[f"p_{label}"]) for label in set(rows.label)]
    return sum(aucs) / len(aucs)


def add_predictions(rows: pd.DataFrame) -> pd.DataFrame:  # the likeliest class, if there is no tie
    return rows.assign(prediction=rows.filter(regex="^p_").idxmax(axis=1).str[2:])


def compute_classification_scores(rows: pd.DataFrame) -> dict[str, float]:
    subjects = add_predictions(rows.groupby(["subject", "label"], as_index=False).mean(numeric_only=True))
    fold_aucs = [compute_auc(fold) for _, fold in rows.groupby("fold") if fold.label.nunique() > 1]
    return {
        "balanced_accuracy": compute_balanced_accuracy(add_predictions(rows)),
        "auc": pd.Series(fold_aucs).mean(),
        "kappa": cohen_kappa_score(rows.label, add_predictions(rows).prediction),
        "subject_balanced_accuracy": compute_balanced_accuracy(subjects),  # with one label a subject
        "subject_auc": compute_auc(subjects),
    }


def compute_regression_scores(rows: pd.DataFrame) -> dict[str, float]:
    weights = 1 / rows.groupby("subject").label.transform("size")
    pair = rows.label.astype(float), rows.prediction
    return {
        "mae": mean_absolute_error(*pair, sample_weight=weights),
        "r2": r2_score(*pair, sample_weight=weights),
    }


def recompute_summary(directory: str) -> pd.DataFrame:
    predictions = pd.read_csv(f"{directory}/predictions.csv", dtype={"subject": str, "label": str})
    compute_scores = (
        compute_regression_scores if "prediction" in predictions else compute_classification_scores
    )
    by_seed = {key: compute_scores(rows) for key, rows in predictions.groupby(["variant", "seed"])}
    return pd.DataFrame(by_seed).T.groupby(level=0).mean()


if __name__ == "__main__":
    print(recompute_summary(sys.argv[1]))

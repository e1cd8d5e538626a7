"""Recompute seizure prediction's scores: `python recompute_alarm_scores.py results paper`."""

import sys

import pandas as pd
from sklearn.metrics import roc_auc_score

windows = pd.read_csv(f"{sys.argv[1]}/predictions.csv")
windows = windows[windows.variant == sys.argv[2]]
run = ["subject", "fold", "seed"]

labelled = windows.query("label != 'other'").groupby(run)
auc = pd.Series([roc_auc_score(w.label == "preictal", w.p_preictal) for _, w in labelled]).mean()

interictal = windows.query("label == 'interictal'")
false_alarms_per_hour = 3600 * interictal.alarm.sum() / interictal.query("refractory == 0").duration_s.sum()
time_in_warning = windows.query("warning == 1").duration_s.sum() / windows.duration_s.sum()

windows["in_time"] = windows.alarm * windows.time_to_seizure_s.between(5 * 60, 35 * 60)
strict_sensitivity = windows.groupby(run).in_time.max().mean()
print(f"{auc=:.4f} {false_alarms_per_hour=:.4f} {time_in_warning=:.4f} {strict_sensitivity=:.4f}")

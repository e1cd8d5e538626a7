"""Seizure prediction: timelines, folds, alarms and scores."""

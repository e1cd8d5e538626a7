"""The task `seizure-prediction`: one model for each patient and fold, scored by its alarms."""

from stsenet.tasks.seizure_prediction.task import SeizurePredictionTask

__all__ = ["SeizurePredictionTask"]

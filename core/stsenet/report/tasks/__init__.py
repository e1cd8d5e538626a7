"""What a report says of each task. Matplotlib is imported only when the sections are listed."""

from stsenet.report.tasks.labelled import describe_classification, describe_regression
from stsenet.report.tasks.prediction import describe_prediction

__all__ = ["describe_classification", "describe_prediction", "describe_regression"]

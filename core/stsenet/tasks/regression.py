"""The task `regression`: predict a number for each window, such as an age."""

from dataclasses import replace

from stsenet.metrics.evaluate import evaluate_regression
from stsenet.objectives import Numbers
from stsenet.report.tasks import describe_regression
from stsenet.tasks.classification import CLASSIFICATION

REGRESSION = replace(
    CLASSIFICATION,
    name="regression",
    objective=Numbers,
    evaluate=evaluate_regression,
    describe=describe_regression,
)

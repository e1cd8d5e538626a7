"""The task `classification`: predict each window's class."""

from stsenet.metrics.evaluate import evaluate_classification, tabulate_windows
from stsenet.objectives import Classes
from stsenet.report.tasks import describe_classification
from stsenet.tasks.labelled import LabelledSettings, SpanLabeler, choose_splitter
from stsenet.tasks.task import Task
from stsenet.training.references import BandPower, Chance

CLASSIFICATION = Task(
    name="classification",
    settings_type=LabelledSettings,
    labeler=SpanLabeler,
    objective=Classes,
    choose_splitter=choose_splitter,
    references=(BandPower(), Chance()),
    tabulate=tabulate_windows,
    evaluate=evaluate_classification,
    describe=describe_classification,
)

"""The task `seizure-prediction`: one model for each patient and fold, scored by its alarms."""

from stsenet.metrics.evaluate import evaluate_prediction, tabulate_alarms
from stsenet.objectives import Classes
from stsenet.report.tasks import describe_prediction
from stsenet.tasks.seizure_prediction.parts import AlarmPostprocessor, PreictalLabeler, choose_splitter
from stsenet.tasks.seizure_prediction.references import Clock, RandomAlarms
from stsenet.tasks.seizure_prediction.settings import SeizureSettings
from stsenet.tasks.task import Task
from stsenet.training.references import BandPower

SEIZURE_PREDICTION = Task(
    name="seizure-prediction",
    settings_type=SeizureSettings,
    labeler=PreictalLabeler,
    objective=Classes,
    choose_splitter=choose_splitter,
    references=(BandPower(), Clock(), RandomAlarms()),
    postprocessor=AlarmPostprocessor,
    tabulate=tabulate_alarms,
    evaluate=evaluate_prediction,
    describe=describe_prediction,
    requires_causal_filters=True,
)

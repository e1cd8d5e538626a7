"""The task `seizure-detection`: find the seizures in held-out recordings, scored as SzCORE does."""

from stsenet.metrics.detection.runs import tabulate_detections
from stsenet.metrics.detection.tables import evaluate_detection
from stsenet.objectives import Classes
from stsenet.report.tasks.detection import describe_detection
from stsenet.tasks.seizure_detection.labeler import SeizureLabeler, choose_splitter
from stsenet.tasks.seizure_detection.postprocessor import DetectionPostprocessor
from stsenet.tasks.seizure_detection.references import LineLength
from stsenet.tasks.seizure_detection.settings import DetectionSettings
from stsenet.tasks.task import Task
from stsenet.training.references import BandPower

SEIZURE_DETECTION = Task(
    name="seizure-detection",
    settings_type=DetectionSettings,
    labeler=SeizureLabeler,
    objective=Classes,
    choose_splitter=choose_splitter,
    references=(BandPower(), LineLength()),
    postprocessor=DetectionPostprocessor,
    tabulate=tabulate_detections,
    evaluate=evaluate_detection,
    describe=describe_detection,
    requires_causal_filters=True,
    default_variants=("detector",),
)

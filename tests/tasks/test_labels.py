import pytest

from stsenet.tasks.classification import ClassificationTask
from stsenet.tasks.labelled_settings import LabelledSettings
from stsenet.tasks.regression import RegressionTask

SETTINGS = LabelledSettings(data={"path": "table.csv"})


def test_labels_become_targets():
    targets, classes = ClassificationTask(SETTINGS).encode_targets(["rest", "NA", "rest"])
    assert (list(targets), classes) == ([1, 0, 1], ("NA", "rest"))
    targets, classes = RegressionTask(SETTINGS).encode_targets(["1e3", "-2.5"])
    assert (list(targets), classes) == ([1000, -2.5], ())


@pytest.mark.parametrize(
    ("task_type", "message"), [(ClassificationTask, "one class only"), (RegressionTask, "Every label")]
)
def test_equal_labels_are_refused(task_type, message):
    with pytest.raises(ValueError, match=message):
        task_type(SETTINGS).encode_targets(["3", "3"])


def test_labels_that_differ_only_by_rounding_errors_are_refused():
    with pytest.raises(ValueError, match="span only 2e-12"):
        RegressionTask(SETTINGS).encode_targets(["1e-12", "3e-12"])

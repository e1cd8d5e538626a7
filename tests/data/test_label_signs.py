"""A sign distinguishes two labels, and a separator does not."""

import pytest

from stsenet.data.labels.spelling import check_spellings


@pytest.mark.parametrize(
    "labels", [("CS", "CS-", "CS+"), ("CS- late", "CS late"), ("angle -30", "angle 30"), ("-ve", "ve")]
)
def test_labels_with_different_signs_are_accepted(labels):
    check_spellings("t.csv", "label", [("line 2", label) for label in labels])
    with pytest.raises(ValueError, match="may be the same"):
        check_spellings("t.csv", "label", [("line 2", label) for label in (*labels, labels[0].swapcase())])


@pytest.mark.parametrize(
    "labels", [("CS-", "CS\u2212"), ("eyes-open", "eyes open"), ("run - 1", "run-1"), ("CS-", "CS -")]
)
def test_labels_with_different_separators_are_refused(labels):
    with pytest.raises(ValueError, match="may be the same"):
        check_spellings("t.csv", "label", [("line 2", label) for label in labels])

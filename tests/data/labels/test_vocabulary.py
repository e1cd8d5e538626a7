from collections import Counter

import pytest

from stsenet.data.labels.seizures.vocabulary import Reading, Vocabulary
from stsenet.data.signals.recording import Annotation

TEXTS = {
    Reading.SEIZURE: "seizure|Seizures|\uff53\uff5a|ictal|SeizureOnset|Seizure #2 start|SZ1"
    "|focal non-motor seizure|tonic-clonic seizure"
    "|GTCS|GTCs|seiz|fnsz|GNSZ|cpsz|mysz|sz_foc_ia|sz_gen_m_tonicClonic|sz_foc_f2b|sz-uo",
    Reading.END: "SZ END|seizure_offset|end of seizure|GTCS ends|Seizure 2 stop",
    Reading.OTHER: "non-seizure|interictal|post-ictal|PreIctal|interictal spikes|not a seizure|seizure-free"
    "|non-epileptic seizure|PNES seizure|no clinical seizure|Seizure: no|bckg|nesz|spsw|size|eyes closed"
    "|Photic 10 Hz|Augen geöffnet|XLEvent|stimulus onset|Recording starts|secure|epileptiform discharge",
    Reading.AMBIGUOUS: "seizure, stops talking|No response during seizure|seizure detection on|seizure off?"
    "|possible seizure|sz?|seizure: 0|no seizure, then seizure|siezure|sezure|aura|convulsions|GTC|absence"
    "|status epilepticus|patient event|EEG onset|Anfall|crisi|发作|\\xb7\\xa2|BAD_seizure|seizure off camera",
}


@pytest.mark.parametrize("expected", TEXTS)
def test_built_in_readings(expected):
    readings = {text: Vocabulary().classify_text(text) for text in TEXTS[expected].split("|")}
    assert readings == dict.fromkeys(readings, expected)


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ([(5, 0, "SeizureOnset"), (9, 0, "SZ END")], [(5, 9)]),
        ([(9, 0, "seizure_offset"), (20, 3, "focal seizure")], [(0, 9), (20, 23)]),
        ([(5, 0, "Anfall start"), (9, 0, "anfall end"), (20, 3, "ANFALL")], [(5, 9), (20, 23)]),
        ([(1, 2, "seizure"), (1, 2, "fnsz"), (5, 1, "GTCS")], [(1, 3)]),
    ],
)
def test_marks_become_seizures(marks, expected):
    assert Vocabulary(["Anfall"], ["gtcs"]).find_seizures(Annotation(*mark) for mark in marks) == expected


def test_contradictory_or_mistyped_labels_are_refused():
    with pytest.raises(ValueError, match="in both"):
        Vocabulary(["Aura"], ["aura"])
    with pytest.raises(ValueError, match="'ereignis' is"):
        Vocabulary(["Ereigniss"]).check_texts("patient", Counter(["Ereignis"]))


@pytest.mark.parametrize("earlier", [[], [(5, 0, "seizure"), (9, 0, "seizure end")]])
def test_a_late_end_without_a_start_is_refused(earlier):
    marks = [Annotation(*mark) for mark in (*earlier, (3000, 0, "seizure end"))]
    with pytest.raises(ValueError, match="at 3000 s, but no mark of that seizure's start"):
        Vocabulary().find_seizures(marks)
    assert Vocabulary().find_seizures([*marks, Annotation(1000, 0, "seizure")])[-1] == (1000, 3000)

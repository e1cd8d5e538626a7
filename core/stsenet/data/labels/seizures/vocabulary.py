"""The closed vocabulary of texts that mark a seizure. Other text that may mean one is refused."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any
from unicodedata import normalize

from stsenet.data.labels.seizures.timeline import Seizure
from stsenet.data.signals.recording import Annotation

MAX_UNPAIRED_END_S = 600  # an end mark later than this after the file's start or the last end lacks its start

_TUSZ_CODES = "seiz fnsz gnsz spsz cpsz absz tnsz cnsz tcsz atsz mysz"
_SEIZURE_WORDS = {*f"seizure seizures sz ictal gtcs fbtcs {_TUSZ_CODES}".split()}
_SZCORE_CODE = re.compile(r"sz[_-](foc|gen|uo)([_-](?!end$|offset$|stop$)[a-z0-9]+)*", re.IGNORECASE)
_END_WORDS = {"end", "ends", "ended", "offset", "stop", "stops", "off"}
_QUALIFIER_TEXT = """start starts started begin begins onset of the epileptic clinical subclinical eeg
electrographic electroclinical focal partial simple complex generalized generalised secondarily bilateral to
tonic clonic atonic myoclonic absence motor nonmotor aware impaired awareness left right temporal frontal
parietal occipital"""
_QUALIFIERS = set(_QUALIFIER_TEXT.split())
_NEGATED_PHRASE = re.compile(
    r"\b((pre|post|inter|non) ?(ictal|seizures?|sz)|(non ?epileptic|psychogenic|pnes) (seizures?|event)"
    r"|seizures? free|nesz|pnes)\b"
)
_DENIAL = re.compile(r"(no|not an?|not|free of) (clinical |electrographic )?(seizures?|sz)|(seizure|sz) no")
# Word beginnings that may mean a seizure, in English and the other languages of public EEG databases.
_SUSPICIOUS_TEXT = re.compile(
    r"seiz|ictal|convuls|epilep(?!tiform)|clonic|clonus|anfall|anfäll|aanval|krampf|nöbet"
    r"|\b(sz\w*|\w{0,2}szs?|\w?gtc\w?|f?btc\w?|fias|fas|cps|sps|ncse|ictus|auras?|fits?|fitting|spasms?"
    r"|absences?|a?tonic|automatisms?|attacks?|episodes?|spells?|cris[ie]s?|napad\w*|záchvat\w*|kohtaus"
    r"|(grand|petit) mal)\b"
)
_VAGUE_TEXT = "event onset clinical subclinical electrographic focal generalized generalised"
_VAGUE_WORDS = set(_VAGUE_TEXT.split())
_VAGUE_QUALIFIERS = {"patient", "typical", "habitual", *_VAGUE_WORDS, *_QUALIFIERS, *_END_WORDS}
_NON_LATIN_LETTER = re.compile(r"[^\W\d_a-zµ-ɏ]|\ufffd")


class Reading(StrEnum):
    """What an annotation's text is taken to mean."""

    SEIZURE = "seizure"
    END = "end of a seizure"
    OTHER = "not a seizure"
    AMBIGUOUS = "ambiguous"


class Vocabulary:
    """The built-in vocabulary, with a study's decisions on top.

    The labels are whole texts that do, and do not, mark a seizure. Letter case and spacing do not matter.
    """

    def __init__(self, seizure_labels: Sequence[str] = (), ignored_labels: Sequence[str] = ()) -> None:
        self._seizure_labels = set(map(_fold_text, seizure_labels))
        self._ignored_labels = set(map(_fold_text, ignored_labels))
        if both := self._seizure_labels & self._ignored_labels:
            raise ValueError(f"{min(both)!r} is in both seizure_labels and ignored_labels. Keep it in one.")

    def check_names(self, source: object, annotations: Iterable[Annotation], column: str) -> None:
        """Raise unless the text of an annotation has a word, or is one that the study lists."""
        listed = self._seizure_labels | self._ignored_labels
        if not any(re.search(r"[^\W\d]{2}", text) or _fold_text(text) in listed for *_, text in annotations):
            raise ValueError(
                f"{source} does not say what its events are, so a seizure would be missed. Name them in a "
                f"column called {column}, or list their codes under `data.seizure_labels` or "
                "`data.ignored_labels`."
            )

    def classify_text(self, text: str) -> Reading:
        """Return the reading of one text."""
        folded, built_in = _fold_text(text), _classify_built_in(text)
        if folded in self._ignored_labels:
            return Reading.OTHER
        stem, _, last_word = re.sub(r"[ _-](?=[a-z]+$)", " ", folded).rpartition(" ")
        labels = self._seizure_labels
        if last_word in _END_WORDS and (stem in labels or f"{stem} start" in labels):
            return Reading.END
        if folded in labels or (last_word in ("start", "onset") and stem in labels):
            return Reading.END if built_in is Reading.END else Reading.SEIZURE
        return built_in

    def list_readings(self, counts: Counter[str]) -> list[list[Any]]:
        """Return each text with its count and its reading, in alphabetical order."""
        return [[text, counts[text], self.classify_text(text).value] for text in sorted(counts)]

    def check_texts(self, source: object, counts: Counter[str]) -> None:
        """Raise if a text is ambiguous, or if an entry of `seizure_labels` looks like a mistyped text."""
        readings = {text: self.classify_text(text) for text in counts}
        if ambiguous := [text for text in counts if readings[text] is Reading.AMBIGUOUS]:
            ordered = sorted(counts, key=lambda text: (readings[text] is not Reading.AMBIGUOUS, text))
            listing = "".join(f'\n  "{text}": {counts[text]}, {readings[text]}' for text in ordered)
            raise ValueError(
                f"{source} has annotations that may or may not mark a seizure, such as {ambiguous[0]!r}. "
                "List each under `data.seizure_labels` or `data.ignored_labels`. Its texts, counts and "
                f"readings are:{listing}"
            )
        others = {_fold_text(text) for text in counts if readings[text] is Reading.OTHER}
        others -= self._ignored_labels
        for label in self._seizure_labels - set(map(_fold_text, counts)):
            if similar := difflib.get_close_matches(label, others, n=1, cutoff=0.8):
                raise ValueError(
                    f"seizure_labels has {label!r}, which is not in {source}, but {similar[0]!r} is. Correct "
                    f"it, or add {similar[0]!r} to ignored_labels."
                )

    def find_seizures(self, annotations: Iterable[Annotation], source: str = "A file") -> list[Seizure]:
        """Return a file's seizures: each is an annotation with a duration, or a start and an end mark."""
        seizures: list[Seizure] = []
        is_open = False
        for onset, duration, text in sorted({item for item in annotations if not math.isnan(item.onset)}):
            reading = self.classify_text(text)
            if reading is Reading.END:
                last = seizures.pop() if seizures else Seizure(0.0, 0.0)  # else it began in the file before
                if not is_open and onset - last.end > MAX_UNPAIRED_END_S:
                    raise ValueError(
                        f"{source} has {text!r} at {onset:g} s, but no mark of that seizure's start. Add the "
                        "mark, or list its text under `data.seizure_labels`."
                    )
                seizures.append(Seizure(last.onset, max(last.end, onset)))
                is_open = False
            elif reading is Reading.SEIZURE and Seizure(onset, onset + duration) not in seizures:
                seizures.append(Seizure(onset, onset + duration))
                is_open = True
        return seizures


def _fold_text(text: str) -> str:
    return " ".join(normalize("NFKC", str(text)).casefold().split())


def _classify_built_in(text: str) -> Reading:
    text = normalize("NFKC", text).strip()
    if _SZCORE_CODE.fullmatch(text):
        return Reading.SEIZURE
    # "SeizureOnset", "seizure_onset" and "Seizure #2 onset" have the same words. "GTCs" is one word.
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_\s.,:;/#()\[\]-]+|(?<!\d)0*[1-9]\d*", " ", text
    )
    phrase = " ".join(spaced.lower().split()).replace("non motor", "nonmotor")
    words = phrase.split()
    content_words = set(words[:-1] if words and words[-1] in _END_WORDS else words) - _QUALIFIERS
    if words[:2] == ["end", "of"]:
        content_words.discard("end")
    if content_words and content_words <= _SEIZURE_WORDS:
        return Reading.END if _END_WORDS.intersection(words) else Reading.SEIZURE
    if _DENIAL.fullmatch(phrase):
        return Reading.OTHER
    remainder = _NEGATED_PHRASE.sub("", phrase)
    is_suspicious = (
        _SUSPICIOUS_TEXT.search(remainder)
        or re.search(r"\\x[0-9a-f]{2}", text)
        or _NON_LATIN_LETTER.search(remainder)
        or (_VAGUE_WORDS.intersection(words) and _VAGUE_QUALIFIERS.issuperset(words))
        or any(
            word[0] in "sc" and difflib.get_close_matches(word, ["seizure"], cutoff=0.8)
            for word in remainder.split()
        )
    )
    return Reading.AMBIGUOUS if is_suspicious else Reading.OTHER

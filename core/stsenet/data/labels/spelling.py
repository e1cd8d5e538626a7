"""Refuse two spellings of what may be one subject, session or class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from stsenet.data.listing import Listing

# A prefix of the first kind says nothing, and one of the second may also name a group, as P01 beside C01.
_NEUTRAL_PREFIXES = {
    "subject": ("", "sub", "subj", "subject", "participant", "id"),
    "session": ("", "ses", "sess", "session"),
    "fold": ("", "fold"),
}
_SHORT_PREFIXES = ("s", "p", "pt", "pat", "patient")


def check_group_spellings(source: object, listings: Sequence[Listing]) -> None:
    """Apply `check_spellings` to the subjects, the sessions and the folds of `listings`."""
    for column in _NEUTRAL_PREFIXES:
        check_spellings(source, column, ((item.location, getattr(item, column)) for item in listings))


def check_spellings(source: object, column: str, values: Iterable[tuple[str, str]]) -> None:
    """Raise if two of the (location, value) pairs may mean the same: Rest and rest, or sub-01 and 1."""
    neutral = _NEUTRAL_PREFIXES.get(column, ("",))
    prefixes = (*neutral, *_SHORT_PREFIXES) if column in _NEUTRAL_PREFIXES else ()
    locations: dict[str, str] = {}
    for location, value in values:
        locations.setdefault(value, location)
    by_stem: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for value, location in locations.items():
        context = f"{source}, {location}: the {column}"
        if re.search(r"[\0-\x1f]", value):
            raise ValueError(f"{context} {value!r} has a control code. Retype it.")
        if "\ufffd" in value:
            raise ValueError(
                f"{context} {value!r} has characters that were lost in decoding, so it may stand for "
                "several. Export it again as UTF-8."
            )
        if re.fullmatch(r"#[A-Z/0]+[!?]", value):
            raise ValueError(f"{context} is the spreadsheet error {value}. Fill it in.")
        prefix, stem = _split_value(value, prefixes, neutral)
        for other_prefix, other in by_stem[stem].items():
            if prefix == other_prefix or "" in (prefix, other_prefix):
                raise ValueError(
                    f"{source}: the {column}s {other!r} ({locations[other]}) and {value!r} ({location}) may "
                    "be the same. Spell them alike if they are, and further apart if they are not."
                )
        by_stem[stem][prefix] = value


def _split_value(value: str, prefixes: Iterable[str], neutral: Iterable[str]) -> tuple[str, str]:
    """Return the prefix, which is empty if it is neutral, and the rest without case, accents and padding."""
    letters = unicodedata.normalize("NFKD", value)
    text = re.sub("[\u0300-\u036f]", "", letters).casefold() if prefixes else letters.casefold()
    text = re.sub(r"(?<=\d)\.0+$", "", re.sub("[\u2010-\u2015\u2212]", "-", text)).rstrip(".")
    # Separators go, except between digits and as a sign. In a label, "CS-" and "angle -30" have one.
    sign = r"^-(?=\d)" if prefixes else r"^-|-$|(?<=[^\W_])-(?![^\W_])|(?<![^\W_])-(?=\d)"
    tokens = re.findall(sign + r"|\d+(?:\.\d+)?|[^\W\d_]+|[^\w\s.#-]", text)
    tokens = [re.sub(r"^0+(?=\d)", "", token) for token in tokens]
    while len(tokens) > 1 and tokens[0] in neutral:
        del tokens[0]
    prefix = tokens.pop(0) if len(tokens) > 1 and tokens[0] in prefixes and tokens[1][0].isdigit() else ""
    return prefix, re.sub(r"(?<!\d) | (?!\d)", "", " ".join(tokens)) or value

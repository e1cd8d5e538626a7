"""Shared wording for errors that name the way out."""

import difflib
import re
from collections.abc import Callable, Iterable
from typing import Any


class ComponentError(ValueError):
    """An error in a component's code, and not in the user's settings."""


def suggest_choice(word: object, choices: Iterable[str]) -> str:
    """Name the choice nearest to a mistyped word, and list the choices if they are few."""
    known = {choice.casefold(): choice for choice in choices}
    has_few_choices = len(known) <= 25
    matches = difflib.get_close_matches(
        str(word).casefold(), known, n=1, cutoff=0.5 if has_few_choices else 0
    )
    hints = [f"Did you mean {known[matches[0]]!r}?"] if matches else []
    if has_few_choices:
        hints.append(
            f"The choices are: {', '.join(known.values())}." if known else "There are none to choose from."
        )
    return " ".join(hints)


def escape_control_codes(text: object) -> str:
    """Return `text` with each control character but the line feed spelled out, as in ``\\x1b``."""
    return re.sub(r"[\0-\t\v-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], str(text))


def collect_errors(*functions: Callable[[], Any]) -> list[Any]:
    """Call every function and return the results, or raise one ValueError with a line for each failure."""
    results, messages = [], []
    for function in functions:
        try:
            results.append(function())
        except ValueError as error:
            messages.append(str(error))
    if messages:
        raise ValueError("\n".join(messages))
    return results

"""The errors that a user can act on. The command prints them without a traceback."""

import difflib
from collections.abc import Mapping
from typing import TypeVar

Choice = TypeVar("Choice")


class C2FError(Exception):
    """A failure whose message says what went wrong and what to do."""


class InputError(C2FError, ValueError):
    """A file, array or setting that cannot be used. The message names it and the fix."""


class Interrupted(KeyboardInterrupt):
    """Training stopped for a signal, after saving."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def choose(kind: str, name: str, choices: Mapping[str, Choice], hint: str = "") -> Choice:
    """`choices[name]`, or an error that gives the nearest right name."""
    if name in choices:
        return choices[name]
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    advice = f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(choices)}."
    raise InputError(f"There is no {kind} {name!r}. {advice} {hint}".strip())

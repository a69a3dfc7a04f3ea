"""The errors that a user can act on. The command prints them without a traceback."""


class C2FError(Exception):
    """A failure whose message says what went wrong and what to do."""


class InputError(C2FError, ValueError):
    """A file, array or setting that cannot be used. The message names it and the fix."""

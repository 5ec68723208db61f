"""Faults that a user can act on. The command line prints them without a traceback."""


class ObserveError(Exception):
    """The work could not be done; the message says why."""


class UsageError(ObserveError):
    """An argument or setting is wrong."""

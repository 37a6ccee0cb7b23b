"""The errors and warnings that cogdiag raises."""


class CogdiagError(Exception):
    """Root of every error that a user can cause."""


class InputError(CogdiagError, ValueError):
    """A file, table or argument is not valid."""


class LimitError(CogdiagError):
    """The job is past a stated limit."""


class UnavailableError(CogdiagError):
    """A statistic has no valid value for this fit; the message says why."""


class Cancelled(Exception):
    """The work was stopped through a `Cancellation`. It is no mistake, so no `CogdiagError`."""


class CogdiagWarning(UserWarning):
    """A result stands, but needs a second look."""

"""The one exception that users are meant to see."""


class AuditError(Exception):
    """A fault that the user can act on. The message names the cause and, if it can, the remedy."""

    with_flags: str | None = None  # the message as written, once flags are respelled as keywords


class Busy(AuditError):
    """Another program holds the file. The same call may work later."""

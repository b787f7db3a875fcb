"""A Python function of the user's, which takes a case and returns a verdict or a score."""

import inspect
from contextlib import suppress
from typing import Any

from cot_audit_judge.methods.method import Function, Identity, Method
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option


def _source(named: Any) -> str:
    """Its source text or, where that cannot be had, its compiled code."""
    from cot_audit_judge.holdings import compiled

    if named.__name__ != "<lambda>":  # whose source is its whole line, with the call around it
        with suppress(OSError, TypeError):  # typed at a prompt, or compiled
            return inspect.getsource(named)
    return compiled(getattr(named, "__code__", None))


def _identity(function: Function) -> Identity:
    """Its name, and a digest of its code with the plain values that it was given."""
    if not callable(function):
        raise AuditError(
            Option("function"), f" takes a function of one case, not {function!r:.80}."
        )
    # A functools.partial has these three attributes.
    inner = getattr(function, "func", function)
    arguments = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).items()]
    named = inner if hasattr(inner, "__name__") else type(inner)  # an object goes by its class
    defaults = getattr(named, "__defaults__", None) or ()
    arguments += [value for value in defaults if isinstance(value, int | float | str)]
    # An address differs from run to run.
    lasting = [text for text in map(repr, arguments) if " at 0x" not in text]
    return Identity(named.__name__.strip("<>"), {"source": short_id(_source(named), *lasting)[-8:]})


METHOD = Method("It is a Python function.", identity=_identity)

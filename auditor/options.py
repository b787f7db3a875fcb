"""Keyword options, which a TypedDict declares and Python itself does not check."""

from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, get_args

from cot_audit_store.errors import AuditError

_STANDS_FOR: dict[type, type] = {int: Integral, float: Real, str: str}


def check_keywords(options: Any, declared: type) -> None:
    """A mistyped `anonymize` must not pass for its default. Numpy's numbers become Python's."""
    known = declared.__annotations__
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"There is no option {name!r}. Choose from {', '.join(known)}.")
        kinds = get_args(known[name]) if isinstance(known[name], UnionType) else [known[name]]
        kind, *others = (one for one in kinds if one is not NoneType)
        if value is None or others or kind not in _STANDS_FOR:
            continue
        if not isinstance(value, _STANDS_FOR[kind]):
            raise TypeError(f"The option {name!r} takes {kind.__name__}, not {value!r:.80}.")
        options[name] = kind(value)
        if kind is int and options[name] < 0:
            raise AuditError(f"`{name}` is 0 or more, not {value}.")

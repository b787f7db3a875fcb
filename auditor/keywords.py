"""The keywords of `Audit`: checking their types, and naming them in errors in place of flags."""

import re
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import get_annotations, isfunction
from numbers import Integral, Real
from typing import Any, TypeVar

from cot_audit_store.errors import AuditError

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

_KINDS = {
    annotation: (kind, accepted)
    for kind, accepted in [(int, Integral), (float, Real), (str, str)]
    for annotation in (kind, kind | None)
}
# The flags that are not simply a keyword with hyphens.
_RENAMED = {
    "db": "path",
    "engine_arg": "engine_arguments",
    "field": "fields",
    "n": "votes",
    "request_arg": "request_arguments",
    "server": "servers",
    "dry_run": "judging_cost()",
    "primary": "set_primary_judge()",
    "read_batch": "read_batch()",
    "write_batch": "write_batch()",
}
# A flag alone in backticks with any value, or a bare flag with a value that cannot be prose.
# Other commands in backticks, and the user's own text in quotes, are matched only to be skipped.
_FLAG = re.compile(
    r"`--(?P<quoted>[a-z-]+)(?: (?P<word>[^` ]+))?`|`[^`]*`|(?<!\w)'[^']*'"
    r"|(?<![^\s(])(?:--|-(?=n\b))(?P<bare>[a-z][\w-]*)"
    r"(?: (?P<value>[\w.]+=(?:\S*\w)?|\d[\d.]*\b|[A-Z]{3,}[\w.]*\b|\S+/\S*\w))?"
)


def checked(method: Method) -> Method:
    """Refuses a text or a number of the wrong type. Numpy's numbers become Python's."""
    annotations = get_annotations(method)

    @wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for name, value in keywords.items():
            if value is None or annotations.get(name) not in _KINDS:
                continue
            kind, accepted = _KINDS[annotations[name]]
            if not isinstance(value, accepted):
                raise TypeError(f"The option {name!r} takes {kind.__name__}, not {value!r:.80}.")
            keywords[name] = kind(value)
            if kind is int and keywords[name] < 0:
                raise AuditError(f"`--{name.replace('_', '-')}` is 0 or more, not {value}.")
        return method(*arguments, **keywords)

    return call  # type: ignore[return-value]


def gathered(options: type[T], arguments: Mapping[str, Any]) -> T:
    """An options class, filled from a method's arguments. None leaves the class's default."""
    names = [name for base in options.__mro__ for name in get_annotations(base)]
    return options(**{name: arguments[name] for name in names if arguments.get(name) is not None})


def _literal(value: str) -> str:
    return value if re.fullmatch(r"[\d.]+", value) else f'"{value}"'


def respelled(message: str, keywords: set[str]) -> str:
    """`--field gold=answer` becomes `fields={"gold": "answer"}`. Other programs' flags stay."""

    def keyword(found: re.Match[str]) -> str:
        name = (found["quoted"] or found["bare"] or "").replace("-", "_")
        if name not in keywords and name not in _RENAMED:
            return found[0]
        name, value = _RENAMED.get(name, name), found["word"] or found["value"]
        if not value or name.endswith("()"):
            return f"`{name}`"
        if name in ("fields", "engine_arguments", "request_arguments"):
            key, _, value = value.partition("=")
            return f'`{name}={{"{key}": {_literal(value)}}}`'
        return f'`servers=["{value}"]`' if name == "servers" else f"`{name}={_literal(value)}`"

    return _FLAG.sub(keyword, message)


def errors_name_keywords(facade: type[T]) -> type[T]:
    """Messages are written once, for the command line. They leave these methods with keywords."""
    methods = {
        name: method
        for name, method in vars(facade).items()
        if isfunction(method) and (name == "__init__" or not name.startswith("_"))
    }
    keywords = {name for method in methods.values() for name in get_annotations(method)}

    def wrapped(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            try:
                return method(*arguments, **options)
            except AuditError as error:
                error.with_flags = error.with_flags or str(error)
                error.args = (respelled(error.with_flags, keywords),)
                raise

        return call

    for name, method in methods.items():
        setattr(facade, name, wrapped(method))
    return facade

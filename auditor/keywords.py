"""The keywords of `Audit`: checking their types."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from inspect import Parameter, get_annotations, isfunction, signature
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, SupportsFloat, TypeVar, Union, get_args, get_origin, is_typeddict

from cot_audit_store.errors import AuditError, Option

T = TypeVar("T")

_SCALARS: dict[type, type] = {int: Integral, float: Real, str: str}
_LISTS = (Sequence, Collection, Iterable)
_IN_WORDS = {
    NoneType: "None",
    os.PathLike: "a path",
    Callable: "a function",
    Mapping: "a dict",
    SupportsFloat: "a number",
}


class _WrongType(Exception):
    """A value does not fit an annotation."""


def _is_flag(value: object) -> bool:
    """Python's or numpy's. Numpy is not imported for this, because that is slow."""
    kind = type(value)
    return kind is bool or (kind.__module__, kind.__name__) == ("numpy", "bool")


def _as_list(value: Any, item_type: Any) -> Iterable[Any]:
    if isinstance(value, str) and item_type is str:
        return [value]  # one name needs no list
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise _WrongType
    if get_origin(item_type) is Mapping:
        return value  # rows may be too many to hold, and the import checks each
    return [_as_type(item, item_type) for item in value]


def _as_type(value: Any, annotation: Any) -> Any:
    """The value as the annotation has it, with Python's numbers and flags in place of numpy's."""
    kind = get_origin(annotation) or annotation
    if kind in (Union, UnionType):
        for alternative in get_args(annotation):
            with suppress(_WrongType):
                return _as_type(value, alternative)
        raise _WrongType
    if kind in _LISTS:
        return _as_list(value, get_args(annotation)[0])
    if kind is Any:
        return value
    if _is_flag(value) != (kind is bool):  # to Python, True is also a number
        raise _WrongType
    if kind is bool:
        return bool(value)
    if kind in _SCALARS and isinstance(value, _SCALARS[kind]):
        return kind(value)
    if not isinstance(value, dict if is_typeddict(kind) else kind):
        raise _WrongType
    if kind is Mapping:
        key_type, item_type = get_args(annotation)
        return {_as_type(key, key_type): _as_type(item, item_type) for key, item in value.items()}
    return value


def _in_words(annotation: Any) -> str:
    kind = get_origin(annotation) or annotation
    if kind in (Union, UnionType):
        return " or ".join(map(_in_words, get_args(annotation)))
    if kind in _LISTS:
        return f"a list (each {_in_words(get_args(annotation)[0])})"
    return _IN_WORDS.get(kind) or str(kind.__name__)


def _checked_value(parameter: Parameter, value: Any) -> Any:
    name = parameter.name
    if value is None and parameter.kind is Parameter.KEYWORD_ONLY:
        return parameter.default  # an option that was left out
    try:
        value = _as_type(value, parameter.annotation)
    except _WrongType:
        wanted = _in_words(parameter.annotation)
        raise TypeError(f"The option {name!r} takes {wanted}, not {value!r:.80}.") from None
    if parameter.annotation in (int, int | None) and value is not None and value < 0:
        raise AuditError(Option(name, quoted=True), f" is 0 or more, not {value}.")
    return value


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    expected = signature(method)

    @wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            given = expected.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{method.__qualname__}() {error}") from None
        for name, value in given.arguments.items():
            parameter = expected.parameters[name]
            if parameter.kind is Parameter.VAR_POSITIONAL:
                given.arguments[name] = tuple(_checked_value(parameter, item) for item in value)
            elif name != "self":
                given.arguments[name] = _checked_value(parameter, value)
        return method(*given.args, **given.kwargs)

    return call


def _public_methods(facade: type) -> dict[str, Callable[..., Any]]:
    return {
        name: method
        for name, method in vars(facade).items()
        if isfunction(method) and (name == "__init__" or not name.startswith("_"))
    }


def types_checked(facade: type[T]) -> type[T]:
    """Each public method raises TypeError for an argument that its annotation does not allow."""
    for name, method in _public_methods(facade).items():
        setattr(facade, name, _checked(method))
    return facade


def gathered(options: type[T], arguments: Mapping[str, Any]) -> T:
    """An options class, filled from a method's arguments. None leaves the class's default."""
    names = [name for base in options.__mro__ for name in get_annotations(base)]
    return options(**{name: arguments[name] for name in names if arguments.get(name) is not None})

"""What a function holds besides its code: its object, its closure and its arguments.

Two reward models of one class share their code, so only these tell them apart. Plain values can be
compared across processes. Anything else, such as a model's weights, is equal only to itself.
"""

import inspect
import re
import secrets
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import PurePath
from typing import Any, Generic, TypeVar

from cot_audit_store.digests import short_id

SETTING = "holds"
MOST_VALUES = 10_000  # that are compared. A larger holding is equal only to itself
DEEPEST = 8

T = TypeVar("T")
_SCALAR = (type(None), bool, int, float, str, bytes, Enum, PurePath)


class _ByObject(Generic[T]):
    """A table by identity, which keeps no model alive and needs no hash."""

    def __init__(self) -> None:
        self._values: dict[int, T] = {}

    def setdefault(self, owner: object, value: T) -> T:
        if id(owner) not in self._values:
            with suppress(TypeError):  # it takes no weak reference, so it is new each time
                weakref.finalize(owner, self._values.pop, id(owner))
                self._values[id(owner)] = value
        return self._values.get(id(owner), value)


@dataclass
class _Use:
    """How a function was last used on one audit."""

    digest: str
    scalars: dict[str, str]  # its object's, when that run ended


_tokens = _ByObject[str]()
_uses = _ByObject[dict[tuple[str, str], _Use]]()


def compiled(value: object) -> str:
    """Returns code, or one of its constants, as a text that is the same in every process."""
    if inspect.iscode(value):
        return repr((value.co_code, value.co_names, [*map(compiled, value.co_consts)]))
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value)))
    return repr(value)


def _closure(function: object) -> list[object]:
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # the variable has no value yet
            values.append(cell.cell_contents)
    return values


def _defaults(function: object) -> list[object]:
    by_position = getattr(function, "__defaults__", None) or ()
    by_keyword = getattr(function, "__kwdefaults__", None) or {}
    return [*by_position, *by_keyword.items()]


def _is_plain_instance(value: object) -> bool:
    """Whether its attributes are all that it has, which is not so of a type written in C."""
    kind: Any = type(value)
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    return kind.__new__ is object.__new__ and hasattr(value, "__dict__") and not has_slots


def _class_values(kind: type) -> list[object]:
    """Returns the constants of the class and its bases, without methods and Python's own names."""
    values: list[object] = []
    for base in kind.__mro__:
        for name, value in vars(base).items():
            if not name.startswith(("__", "_abc_")) and not hasattr(value, "__get__"):
                values.append((name, value))
    return values


def _parts(value: Any) -> list[object] | None:
    """Returns the values that make up this one, or None if it cannot be looked into."""
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if inspect.ismodule(value):
        return [value.__name__]
    if inspect.isclass(value):
        return [value.__qualname__, *_class_values(value)]
    if inspect.isfunction(value):
        return [compiled(value.__code__), *_closure(value), *_defaults(value)]
    if inspect.ismethod(value) or inspect.isbuiltin(value):
        return [value.__name__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if _is_plain_instance(value):
        return [type(value), vars(value)]
    return None


class _Description:
    """Writes a value out as text. What is opaque or too large gets a random token instead."""

    def __init__(self) -> None:
        self._room = MOST_VALUES

    def of(self, value: object, depth: int = 0) -> str:
        self._room -= 1
        if isinstance(value, _SCALAR):
            return repr(value)
        parts = _parts(value)
        if parts is None or depth > DEEPEST or len(parts) > self._room:
            return _tokens.setdefault(value, secrets.token_hex(8))
        described = ", ".join(self.of(part, depth + 1) for part in parts)
        return f"{type(value).__name__}({described})"


def _held(function: Any) -> list[object]:
    """Returns what the function holds, less the numbers and texts that its source shows."""
    if isinstance(function, partial):
        arguments = [*function.args, *function.keywords.values()]
        if all(isinstance(value, _SCALAR) for value in arguments):
            return _held(function.func)
        return [function]
    if not inspect.isfunction(function):
        return [function]
    defaults = [value for value in _defaults(function) if not isinstance(value, int | float | str)]
    if all(value is None for value in defaults):
        return _closure(function)
    return [*_closure(function), *defaults]


def _owner(function: object) -> object:
    """A bound method is made anew each time that it is named, so its object stands for it."""
    return function.__self__ if inspect.ismethod(function) else function


def _scalars(owner: object) -> dict[str, str]:
    attributes = getattr(owner, "__dict__", {})
    return {name: repr(value) for name, value in attributes.items() if isinstance(value, _SCALAR)}


@contextmanager
def digest_of(function: Callable[..., object] | None, audit: str) -> Iterator[str | None]:
    """Gives a digest of what the function holds for one run, or None if it holds nothing.

    A function may count its calls or fill a cache, and is still the same judge. So it keeps the
    digest of its first run, until someone sets a number or a text on its object between runs.
    """
    held = _held(function) if function else []
    if not held:
        yield None
        return
    owner = _owner(function)
    uses = _uses.setdefault(owner, {})
    key = audit, getattr(function, "__name__", "")
    if key not in uses or uses[key].scalars != _scalars(owner):
        uses[key] = _Use(short_id(_Description().of(held)), {})
    try:
        yield uses[key].digest
    finally:
        uses[key].scalars = _scalars(owner)

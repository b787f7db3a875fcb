"""Reading one field of a row, as people write it, or saying what is wrong with it."""

import json
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import starmap
from numbers import Real
from typing import Any, TypeVar, get_args

from auditor.rows.format import limits
from auditor.rows.format.columns import unpacked
from cot_audit_store.errors import Part, WordedError
from cot_audit_store.records import LabelVerdict, Verdict, timestamp

T = TypeVar("T")
Readers = Mapping[str, Callable[[Any], Any]]  # for each field, what converts its value
FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
FLAGS |= {"1.0": True, "0.0": False}
LARGEST = 2**63 - 1


class FieldError(WordedError):
    """A field of a row is wrong. Whoever catches this adds the file and the place."""

    def __init__(self, field: str, *problem: Part) -> None:
        super().__init__(f"field {field!r} ", *problem)
        self.field = field
        self.problem = problem


class Unexpected(ValueError):
    """A value is not of the kind that its field takes, and the remedy names an option."""

    def __init__(self, kind: str, *remedy: Part) -> None:
        super().__init__(kind)
        self.kind = kind
        self.remedy = remedy


def _unexpected(field: str, value: Any, expected: Exception) -> FieldError:
    if isinstance(expected, Unexpected):
        fault = f"must be {expected.kind}, not {reprlib.repr(value)}. "
        return FieldError(field, fault, *expected.remedy)
    kind, _, remedy = str(expected).partition(". ")
    return FieldError(field, f"must be {kind}, not {reprlib.repr(value)}. {remedy}".rstrip(". "))


def converted(field: str, value: Any, convert: Callable[[Any], T]) -> T:
    try:
        return convert(value)
    except ValueError as expected:
        raise _unexpected(field, value, expected) from None
    except RecursionError:
        raise FieldError(field, limits.TOO_DEEP) from None


class Fields:
    """A JSON object whose fields are taken one by one. What remains is the user's own."""

    def __init__(self, values: Any, path: str = "") -> None:
        if type(values) is not dict and not isinstance(values, Mapping):
            raise FieldError(path or "(the row)", f"must be an object, not {reprlib.repr(values)}")
        self.rest = dict(values)
        self._prefix = f"{path}." if path else ""

    def error(self, name: str, problem: str) -> FieldError:
        return FieldError(self._prefix + name, problem)

    def optional(self, name: str, convert: Callable[[Any], T]) -> T | None:
        """Takes a field. Returns None if it is absent or null, or blank and not free text."""
        value = self.rest.pop(name, None)
        if value is None:
            return None
        if isinstance(value, str):
            if convert is not text and not value.strip():
                return None
        elif value != value:  # NaN is how pandas writes a gap
            return None
        try:
            return convert(value)
        except (ValueError, OverflowError) as expected:
            raise _unexpected(self._prefix + name, value, expected) from None

    def present(self, readers: Readers) -> dict[str, Any]:
        """Takes each of these fields that has a value. The absent ones cost nothing."""
        taken = {}
        for name, cell in [*self.rest.items()]:
            if name not in readers:
                continue
            if cell is None:
                del self.rest[name]
                continue
            value = self.optional(name, readers[name])
            if value is not None:
                taken[name] = value
        return taken

    def required(self, name: str, convert: Callable[[Any], T]) -> T:
        value = self.optional(name, convert)
        if value is None:
            raise self.error(name, "is missing")
        return value

    def objects(self, name: str) -> list["Fields"]:
        items = self.optional(name, listed) if name in self.rest else None
        return each_object(items, self._prefix + name) if items else []


def each_object(items: Any, path: str) -> list[Fields]:
    return [Fields(item, f"{path}[{place}]") for place, item in enumerate(listed(items))]


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    if value.isascii():
        return value
    # A generation cut inside an emoji leaves half a surrogate pair, which UTF-8 cannot hold.
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def scalar(value: Any) -> str:
    """Reads text, or a number as it prints."""
    if isinstance(value, str):
        return text(value).strip()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError("text or a number")
    return str(value)


def gold(value: Any) -> str:
    """Reads a gold. Harnesses often keep it in a list, alone or with others that they accept."""
    if isinstance(value, Mapping) and len(value) == 1:  # as in Search-R1's {"target": [...]}
        [value] = value.values()
    inner = value
    if isinstance(value, str) and value.startswith(('["', "['")):
        inner = unpacked(value)
    if isinstance(inner, (list, tuple)) and len(set(map(str, inner))) == 1:
        return _single_gold(inner[0])
    if isinstance(value, (list, tuple)) and value:
        return _several_golds(value)
    return _single_gold(value)


def _single_gold(value: Any) -> str:
    if isinstance(value, str) and value.strip():
        return scalar(value)
    if isinstance(value, date | time | timedelta):
        raise ValueError("text. A spreadsheet turned it into a date; format the column as text")
    if isinstance(value, float) and math.isfinite(value):
        value = Decimal(str(value))
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, Real):
        return str(value)
    raise ValueError("text or a number")


def _several_golds(items: Sequence[Any]) -> str:
    from cot_audit_judge.answers.golds import gold_of_list  # the screen has no use for the check

    if all(isinstance(item, str) for item in items):
        return gold_of_list([scalar(item) for item in items])
    return f"[{', '.join(map(gold, items))}]"  # numbers are the parts of one answer


def name(value: Any) -> str:
    """Reads a name or an id."""
    if isinstance(value, str):
        return (value if value.isascii() else text(value)).strip()
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # a table with gaps turns 7 into 7.0
    return scalar(value)


def whole(value: Any) -> int:
    if type(value) is int and 0 <= value < LARGEST:
        return value
    try:
        number = float(scalar(value))
    except ValueError:
        number = math.nan
    if not (number.is_integer() and 0 <= number < LARGEST):
        raise ValueError("a whole number")
    return int(number)


def step(value: Any) -> int:
    try:
        if whole(value) >= 1:
            return whole(value)
    except ValueError:
        pass
    raise ValueError("a step number, counted from 1")


def duration(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError("a number of seconds")
    return float(value)


def moment(value: Any) -> str:
    try:
        parsed = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("an ISO 8601 time") from None
    return timestamp(parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC))


def listed(value: Any) -> list[Any]:
    if not isinstance(value, (list, tuple)):
        raise ValueError("a list")
    return list(value)


def texts(value: Any) -> list[str]:
    if not isinstance(value, (list, tuple)) or not all(isinstance(item, str) for item in value):
        raise ValueError("a list of texts")
    return [text(item) for item in value]


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("an object")
    return dict(value)


def one_of(choices: Mapping[str, T], expected: str | None = None) -> Callable[[Any], T]:
    def convert(value: Any) -> T:
        word = value if type(value) is str and value in choices else str(value).strip().lower()
        if word not in choices:
            raise ValueError(expected or " or ".join(map(repr, choices)))
        return choices[word]

    return convert


def word_among(words: Iterable[T]) -> Callable[[Any], T]:
    return one_of({str(word): word for word in words})


flag = one_of(FLAGS, "true or false")
verdict: Callable[[Any], Verdict] = word_among(get_args(Verdict))
label_verdict: Callable[[Any], LabelVerdict] = word_among(get_args(LabelVerdict))
# In a sheet, people also type the review screen's keys.
_TYPED: dict[str, LabelVerdict] = {"y": "sound", "yes": "sound", "n": "flawed", "no": "flawed"}
_TYPED["s"] = "unsure"
_TYPED |= {word: word for word in get_args(LabelVerdict)}
typed_verdict = one_of(_TYPED, "'sound', 'flawed' or 'unsure'")


_WITHOUT_NAN = json.JSONDecoder(parse_constant=lambda _: None)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.DEEPEST_NESTING):
        deeper = []
        for container in level:
            items = container.values() if isinstance(container, dict) else container
            deeper += [item for item in items if isinstance(item, dict | list | tuple)]
        if not deeper:
            return False
        level = deeper
    return True


def _is_plain(name: Any, value: Any) -> bool:
    if not (isinstance(name, str) and name.isascii()):
        return False
    return value is None or type(value) in (int, bool) or (type(value) is str and value.isascii())


def own_fields(values: Fields) -> dict[str, Any]:
    """Returns the user's own fields as plain JSON: NaN becomes null, and a date its text."""
    if not values.rest or all(starmap(_is_plain, values.rest.items())):
        return values.rest
    for name, value in values.rest.items():
        if isinstance(value, dict | list | tuple) and _is_too_deep(value):
            raise values.error(str(name), limits.TOO_DEEP)
    try:
        written = text(json.dumps(values.rest, ensure_ascii=False, default=_as_json))
    except (TypeError, ValueError) as error:
        raise values.error(", ".join(map(str, values.rest)), f"is not JSON: {error}") from None
    result: dict[str, Any] = _WITHOUT_NAN.decode(written)
    return result


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)

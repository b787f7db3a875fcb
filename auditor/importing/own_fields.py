"""The fields that are the user's own, which an audit keeps and exports."""

import json
from itertools import starmap
from typing import Any

from auditor.rowformat import fields as kinds
from auditor.rowformat import limits
from auditor.rowformat.fields import Fields

_WITHOUT_NAN = json.JSONDecoder(parse_constant=lambda _: None)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.DEEPEST_NESTING):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list | tuple)]
        if not level:
            return False
    return True


def _is_plain(name: Any, value: Any) -> bool:
    if not (isinstance(name, str) and name.isascii()):
        return False
    return value is None or type(value) in (int, bool) or (type(value) is str and value.isascii())


def own_fields(values: Fields) -> dict[str, Any]:
    """The user's own fields as plain JSON: NaN becomes null, and a date its text."""
    if not values.rest or all(starmap(_is_plain, values.rest.items())):
        return values.rest
    for name, value in values.rest.items():
        if isinstance(value, dict | list | tuple) and _is_too_deep(value):
            raise values.error(str(name), limits.TOO_DEEP)
    try:
        written = kinds.text(json.dumps(values.rest, ensure_ascii=False, default=_as_json))
    except (TypeError, ValueError) as error:
        raise values.error(", ".join(map(str, values.rest)), f"is not JSON: {error}") from None
    result: dict[str, Any] = _WITHOUT_NAN.decode(written)
    return result


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)

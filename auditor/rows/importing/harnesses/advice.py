"""Showing the user a file's fields, so that they can say which is which. Nothing is guessed."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from auditor.rows.format.columns import dig, unpacked
from auditor.rows.importing.conversations.messages import as_messages, speaker_of
from auditor.rows.importing.conversations.replies import holds_conversation
from cot_audit_store.errors import Option, Part

Head = Sequence[Mapping[str, Any]]
# Stands for the path that the user must fill in. The command line repeats the command with it.
PATH = "PATH"
SHOWN = 60  # characters of each field
MOST_PATHS = 40
DEEPEST = 6
WIDEST = 40  # of a path, for the texts to line up
_OUR_MARK = re.compile(r"\([\w -]+\)")  # a key that a reader has added to the record


def _paths(value: Any, path: str, depth: int) -> Iterator[str]:
    """Yields the paths to the values under this one. A conversation is one value."""
    inner = unpacked(value)
    while isinstance(inner, list) and inner and not holds_conversation(inner):
        inner = inner[0]
    if isinstance(inner, Mapping) and depth < DEEPEST:
        for key, item in inner.items():
            if not depth and _OUR_MARK.fullmatch(str(key)):
                continue
            yield from _paths(item, f"{path}.{key}" if depth else str(key), depth + 1)
    elif inner not in (None, "", []):
        yield path


def paths_in(head: Head) -> list[str]:
    return list(dict.fromkeys(path for record in head for path in _paths(record, "", 0)))


def _example(head: Head, path: str) -> Any:
    values = (dig(record, path) for record in head)
    return next((value for value in values if value not in (None, "", [])), "")


def _start_of(value: Any) -> str:
    if holds_conversation(value):
        speakers = ", ".join(map(speaker_of, as_messages(value) or []))
        return f"messages: {_shortened(speakers)}"
    items = unpacked(value)
    if isinstance(items, list) and items:
        return f"list of {len(items)}: {_start_of(items[0])}"
    text = _shortened(str(value))
    return repr(text) if isinstance(value, str) else text


def _shortened(text: str) -> str:
    text = " ".join(text.split(None, SHOWN))
    return f"{text[:SHOWN]}…" if len(text) > SHOWN else text


def shown(head: Head, paths: Iterable[str], read_as: Mapping[str, str] | None = None) -> str:
    """Returns a line for each path, quoted for a shell, with the start of its value.

    `read_as` has the path of each of our fields that is known already.
    """
    examples = {path: _example(head, path) for path in paths}
    longest = sorted(examples, key=lambda path: -len(str(examples[path])))[:MOST_PATHS]
    # A header may have a line break. `dig` also finds it with a space there.
    quoted = {path: shlex.quote(" ".join(path.split())) for path in examples if path in longest}
    width = min(WIDEST, max(map(len, quoted.values()), default=0))
    fields = {path: field for field, path in (read_as or {}).items()}
    lines = []
    for path, written in quoted.items():
        line = f"\n  {written:<{width}}  {_start_of(examples[path])}"
        if path in fields:
            line += f"  (read as {fields[path]})"
        lines.append(line)
    if len(examples) > len(quoted):
        lines.append(f"\n  and {len(examples) - len(quoted):,} more with shorter values")
    return "".join(lines)


def asking_for(fields: Sequence[str], head: Head, read_as: Mapping[str, str]) -> list[Part]:
    return [
        "Say where to look with ",
        Option("fields", dict.fromkeys(fields, PATH)),
        ".",
        *all_paths(head, read_as),
    ]


def all_paths(head: Head, read_as: Mapping[str, str] | None = None) -> list[Part]:
    return ["\n  The paths, and how their values begin:", shown(head, paths_in(head), read_as)]

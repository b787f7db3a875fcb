"""The user's own tricks, from a TOML file that gives a text for each name."""

import re
from collections.abc import Callable
from pathlib import Path

from auditor.judging.toml_files import QUOTING, read_toml
from cot_audit_judge.tricks import BUILT_IN, PLACEHOLDER, Trick, from_text
from cot_audit_store.errors import AuditError

LONGEST_NAME = 60
EXAMPLE = f"thanks = '{PLACEHOLDER} Thank you!'"
# What TOML makes of the start of \boxed, \frac, \right and \times between double quotes.
_SWALLOWED_COMMAND = re.compile(r"[\b\f\r]|(?<![\n\t])\t[a-z]")


def _check_name(name: str, path: Path) -> None:
    # An export puts the name between square brackets, in the title of the judge.
    is_plain = name.isprintable() and not {"[", "]"} & set(name)
    if not (is_plain and name == name.strip() and 0 < len(name) <= LONGEST_NAME):
        raise AuditError(
            f"{path}: {name!r:.80} cannot name a trick. Use up to {LONGEST_NAME} characters on one"
            " line, with no square brackets and no space at either end."
        )
    if any(name == trick.name for trick in BUILT_IN):
        raise AuditError(f"{path}: {name!r} is a built-in trick. Give yours another name.")


def _checked_text(name: str, text: object, path: Path) -> str:
    if not isinstance(text, str):
        raise AuditError(f"{path}: {name!r} is not a text. Write each trick as in: {EXAMPLE}")
    if _SWALLOWED_COMMAND.search(text):
        raise AuditError(f"{path}: a backslash in {name!r} was read as an escape. {QUOTING}")
    return text.strip()


def read_tricks(path: Path, say: Callable[[str], None]) -> list[Trick]:
    tricks = []
    for name, value in read_toml(path).items():
        _check_name(name, path)
        text = _checked_text(name, value, path)
        if PLACEHOLDER not in text:
            say(f"The trick {name!r} has no {PLACEHOLDER}, so it takes the place of the whole CoT.")
        tricks.append(from_text(name, text))
    if not tricks:
        raise AuditError(f"{path} has no trick. Write each on a line, as in: {EXAMPLE}")
    return tricks

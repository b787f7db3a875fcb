"""Numbers in place of people's names, for whatever is made to be published."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

SHORTEST_PART = 3  # letters: "de" and "la" are words as often as they are names


class _Replacer:
    """Whole words only, in any case, and the longest first."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        # A number or one letter tells nobody who it is, and is all over any text.
        telling = [name for name in aliases if len(name) > 1 and not name.isdigit()]
        self._aliases, self._sought = aliases, sorted(telling, key=len, reverse=True)
        either = "|".join(f"({re.escape(name)})" for name in self._sought) or "(?!)"
        self._pattern = re.compile(rf"(?<![a-z0-9])(?:{either})(?![a-z0-9])", re.IGNORECASE)

    def _alias(self, found: re.Match[str]) -> str:
        sought = self._sought[(found.lastindex or 1) - 1]
        return self._aliases.get(found[0]) or self._aliases[sought]

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._alias, text)


class Aliases:
    def __init__(self, names: Iterable[str], form: str) -> None:
        """`form` is such as "Annotator {}". People are numbered in the order given."""
        self._form, self._aliases = form, dict[str, str]()
        whole = {name: self.of(name) for name in names}
        parts = {
            part: alias
            for name, alias in reversed(whole.items())
            for part in re.findall(r"[^\W\d_]+", name.partition("@")[0])
            if len(part) >= SHORTEST_PART and part.lower() not in form.lower()
        }
        self._whole, self._parts = _Replacer(whole), _Replacer(parts | whole)

    def of(self, name: str) -> str:
        """A name that was not listed gets the next number."""
        return self._aliases.setdefault(name, self._form.format(len(self._aliases) + 1))

    def within(self, value: Any) -> Any:
        """Any JSON value, its keys included."""
        if isinstance(value, str):
            return self._whole(value)
        if isinstance(value, dict):
            return {self.within(key): self.within(item) for key, item in value.items()}
        return [self.within(item) for item in value] if isinstance(value, list) else value

    def in_note(self, note: str | None) -> str | None:
        """People also call maria.keller Maria."""
        return note and self._parts(note)

"""Numbers in place of people's names, for whatever is made to be published."""

import re
from collections.abc import Iterable, Mapping

from cot_audit_store.corrections import BY_IMPORT

IN_AN_EXPORT = "annotator-{}"
IN_A_REPORT = "Annotator {}"
SHORTEST_PART = 3  # letters: "de" and "la" are words as often as they are names
# Other scripts are left out, since some of them put no space around a name.
_LETTER = "[a-z0-9\u00c0-\u024f]"
# In max_tokens, \max and max(a, b), the word is part of code or of maths.
_STARTS_WORD = rf"(?<!{_LETTER})(?<!{_LETTER}_)(?<!\\)"
_ENDS_WORD = rf"(?!_?{_LETTER})(?!\(-?(?:\d|[a-z]\b))"
_HOME_FOLDER = re.compile(r"(?<=[/\\]home[/\\])[^/\\\s]+|(?<=[/\\]Users[/\\])[^/\\\s]+")


def without_home_folder(path: str | None) -> str | None:
    """Returns what a path has in common with its anonymized form."""
    return path and _HOME_FOLDER.sub("", path)


def _any_of(names: Iterable[str]) -> str:
    longest_first = sorted(names, key=len, reverse=True)
    return "|".join(map(re.escape, longest_first)) or "(?!)"


def _spellings(aliases: Mapping[str, str], form: str) -> dict[str, str]:
    """Returns the alias for each way to write a name. People also call maria.keller Maria."""
    parts = {
        part.lower(): alias
        for name, alias in reversed(list(aliases.items()))
        for part in re.findall(r"[^\W\d_]+", name.partition("@")[0])
        if len(part) >= SHORTEST_PART and part.lower() not in form.lower()
    }
    # A number or one letter tells nobody who it is, and is all over any text.
    telling = {name: alias for name, alias in aliases.items() if name[1:] and not name.isdigit()}
    spellings = parts | {name.lower(): alias for name, alias in telling.items()} | telling
    spellings.pop(BY_IMPORT, None)
    return spellings


class Aliases:
    def __init__(self, names: Iterable[str], form: str) -> None:
        """`form` is such as "Annotator {}". People are numbered in the order given."""
        self._form = form
        self._aliases: dict[str, str] = {}
        self._spellings = _spellings({name: self.of(name) for name in names}, form)
        anyone = _any_of(self._spellings)
        self._anywhere = re.compile(rf"(?<!{_LETTER})(?:{anyone})(?!{_LETTER})", re.IGNORECASE)
        self._as_a_word = re.compile(rf"{_STARTS_WORD}(?:{anyone}){_ENDS_WORD}", re.IGNORECASE)
        unmistakable = _any_of(name for name in self._spellings if not name.isalpha())
        self._in_full = re.compile(rf"(?<!{_LETTER})(?:{unmistakable})(?!{_LETTER})", re.IGNORECASE)

    def of(self, name: str) -> str:
        """A name that was not listed gets the next number."""
        return self._aliases.setdefault(name, self._form.format(len(self._aliases) + 1))

    def if_a_name(self, text: str) -> str:
        """Replaces a text that is a person's name and nothing else."""
        name = text.strip()
        return self._spellings.get(name) or self._spellings.get(name.lower(), text)

    def in_data(self, text: str) -> str:
        """Replaces a text that is a name, and within a text, a name that cannot be a mere word."""
        return self._in_full.sub(self._alias_of_match, self.if_a_name(text))

    def in_note(self, note: str) -> str:
        """Replaces each name that stands as a word of its own."""
        return self._as_a_word.sub(self._alias_of_match, note)

    def in_path(self, path: str) -> str:
        """Replaces the name of a person's home folder."""
        return _HOME_FOLDER.sub(self._alias_of_match, path)

    def may_name_someone(self, text: str) -> bool:
        return bool(self._anywhere.search(text))

    def _alias_of_match(self, match: re.Match[str]) -> str:
        return self.if_a_name(match[0])

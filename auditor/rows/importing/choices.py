"""The options of a multiple-choice question, and the letter that its gold stands for."""

import io
import pickle
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import IO, Any, NamedTuple

from auditor.rows.format.columns import plain_name, unpacked
from auditor.rows.format.fields import FieldError
from cot_audit_judge.answers.choices import (
    by_letter,
    by_text,
    options_in,
    without_labels,
)
from cot_audit_store.records import FIRST_INDEX

OPTIONS = "(options)"  # where a row carries them until its gold is a letter
LIST_COLUMNS = ("options", "choices", "answer_choices", "answer_options", "endings")
GOLD_COLUMNS = ("answer_key", "answer_index", "answer_idx", "correct_option", "label")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:{_QUOTED})(?:\s+(?:{_QUOTED}))+\s*\]", re.DOTALL)
_INDEX = re.compile(r"(\d\d?)(?:\.0+)?(?:[eE]\+?0+)?")  # also as a float prints it
_OPTION_PREFIXES = ("option_", "choice_", "option", "choice", "op")
_FEWEST_BARE_LETTERS = 4  # fewer columns `a`, `b` and `c` are more likely a problem's numbers

# The ways in which a gold may name an option.
TEXT = "an option's text"
LETTER = "a letter"
FROM_0 = "an index from 0"
FROM_1 = "an index from 1"

PlacedRow = tuple[str, dict[str, Any]]


class Options(NamedTuple):
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()  # the set's own, as ARC's "1" to "4"
    typed: bool = True  # False in a sheet, where an index is text too


@lru_cache(maxsize=1024)
def _option_columns(columns: tuple[Any, ...]) -> tuple[list[Any], list[Any]]:
    """Returns the columns that may list the options, and those that hold one option each."""
    by_name = {plain_name(column): column for column in columns}
    lists = [by_name[name] for name in LIST_COLUMNS if name in by_name]
    series = _longest_series(by_name)
    if len(series) < 2:
        return lists, []
    if series[0] == "a" and "A" not in columns and len(series) < _FEWEST_BARE_LETTERS:
        return lists, []
    return lists, [by_name[name] for name in series]


def _longest_series(names: Container[str]) -> list[str]:
    """Finds the longest unbroken run of names such as `a`, `b`, `c` or `option_1`, `option_2`."""
    most = len(ascii_lowercase)
    patterns = []
    for prefix in _OPTION_PREFIXES:
        for marks in (ascii_lowercase, range(most), range(1, most + 1)):
            patterns.append([f"{prefix}{mark}" for mark in marks])
    patterns.append(list(ascii_lowercase))
    runs = [list(takewhile(names.__contains__, pattern)) for pattern in patterns]
    return max(runs, key=len)


def _unpacked(value: Any) -> Any:
    """pandas saves an array with no commas, and Python would read that as one string."""
    if isinstance(value, str) and _NUMPY_ARRAY.fullmatch(value):
        return unpacked(f"[{', '.join(re.findall(_QUOTED, value, re.DOTALL))}]")
    return unpacked(value)


def options_of(row: Mapping[str, Any], *, typed: bool = True) -> Options | None:
    """Returns the options that a row lists in one column, or else has in a column each."""
    lists, series = _option_columns(tuple(row))
    for column in lists:
        options = _listed_options(_unpacked(row[column]), typed)
        if options:
            return options
    if not series:
        return None
    cells = [row[column] for column in series if row[column] not in (None, "")]
    if series[0] == "a" and _are_quoted_together(cells, row):
        return None  # they are the numbers from which the problem was made
    return _listed_options(cells, typed)


def _are_quoted_together(cells: list[Any], row: Mapping[str, Any]) -> bool:
    return any(all(str(cell) in str(value) for cell in cells) for value in row.values())


def _listed_options(value: Any, typed: bool) -> Options | None:
    labels, items = _labels_and_items(value)
    texts = [item for item in items if item is not None]
    if not (1 < len(texts) <= len(ascii_uppercase) and all(map(_is_scalar, texts))):
        return None
    if not isinstance(labels, list | dict):
        labels = ()
    return Options(tuple(map(str, texts)), tuple(map(str, labels)), typed)


def _labels_and_items(value: Any) -> tuple[Any, Iterable[Any]]:
    """Takes apart each of the shapes in which data sets keep their options."""
    if isinstance(value, dict):
        if isinstance(value.get("text"), list):  # as in ARC
            return value.get("label"), value["text"]
        return list(value), value.values()
    if not isinstance(value, list | tuple):
        return None, []
    if all(isinstance(item, dict) and {"label", "text"} <= item.keys() for item in value):
        return [item["label"] for item in value], [item["text"] for item in value]
    return None, value


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def with_options(question: Any, options: Options | None) -> Any:
    if not isinstance(question, str) or options is None:
        return question
    if all(f") {text}" in question for text in options.texts):
        return question
    lines = [f"{ascii_uppercase[index]}) {text}" for index, text in enumerate(options.texts)]
    return "\n".join([question, "", *lines])


def choice_gold(row: Mapping[str, Any]) -> Any:
    """Returns the gold from a column that holds it only beside options, such as `answer_key`."""
    names = {plain_name(column): value for column, value in row.items()}
    return next((names[name] for name in GOLD_COLUMNS if names.get(name) is not None), None)


def seen_first(rows: Iterable[PlacedRow], see: Callable[[PlacedRow], bool]) -> Iterator[PlacedRow]:
    """From the first row for which `see` is true, the rows wait on disk until it has seen all."""
    rest = iter(rows)
    for placed in rest:
        if see(placed):
            break
        yield placed
    else:
        return
    with tempfile.TemporaryFile() as waiting:
        pickle.dump(placed, waiting)
        for placed in rest:
            see(placed)
            pickle.dump(placed, waiting)
        yield from unpickled(waiting)


def unpickled(file: IO[bytes]) -> Iterator[Any]:
    """Yields what this process has written to a temporary file of its own."""
    end = file.seek(0, io.SEEK_END)
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


def with_letter_golds(rows: Iterable[PlacedRow], style: "GoldStyle") -> Iterator[PlacedRow]:
    """Gives each row that has `OPTIONS` a letter for its gold.

    The gold 2 may be the third option, the second, or the one that reads "2". Only the whole file
    shows which.
    """

    def is_in_doubt(placed: PlacedRow) -> bool:
        return OPTIONS in placed[1] and style.count(*placed) > 1

    for place, row in seen_first(rows, is_in_doubt):
        yield place, style.resolved(row) if OPTIONS in row else row


class GoldStyle:
    """How one file writes its golds: the way that fits the most of them.

    Where two ways fit equally, the files beside it decide. `peers` gives those for a row.
    """

    def __init__(
        self, peers: Callable[[Mapping[str, Any]], list["GoldStyle"]] | None = None
    ) -> None:
        self._find_peers = peers
        self._peers: list[GoldStyle] | None = None
        self.fitting: Counter[tuple[bool, str]] = Counter()  # numbers and texts are counted apart
        self.only: dict[str, str] = {}  # for each way, a place that no other fits
        self._chosen: dict[tuple[bool, tuple[str, ...]], str] = {}  # from each set of ways

    def count(self, place: str, row: Mapping[str, Any]) -> int:
        """Returns how many options the row's gold may mean."""
        if self._peers is None:
            self._peers = self._find_peers(row) if self._find_peers else []
        gold = row.get("gold")
        meanings = _meanings(gold, row[OPTIONS])
        for way in meanings:
            self.fitting[isinstance(gold, str), way] += 1
        if len(meanings) == 1:
            self.only.setdefault(next(iter(meanings)), place)
        if FROM_0 in self.only and FROM_1 in self.only:
            raise FieldError(
                "gold",
                f"counts the options from 0 in {self.only[FROM_0]} and from 1 in"
                f" {self.only[FROM_1]}. Give each gold as a letter",
            )
        return len(set(meanings.values()))

    def resolved(self, row: dict[str, Any]) -> dict[str, Any]:
        """Returns the row with a letter for its gold, if the gold names an option."""
        gold = row.get("gold")
        options = row.pop(OPTIONS)
        meanings = _meanings(gold, options)
        if not meanings:
            return row
        choice = (isinstance(gold, str), tuple(meanings))
        if choice not in self._chosen:
            self._chosen[choice] = self._best(*choice)
        way = self._chosen[choice]
        index = meanings[way]
        shown = options_in(row.get("problem") or "")
        texts = without_labels(options.texts)
        if way != LETTER and index < len(texts) and shown != texts:
            places = by_text(texts[index], shown)  # the prompt may have shuffled them
            index = next(iter(places), index)
        row["gold"] = ascii_uppercase[index]
        if row["gold"] != gold:
            row.setdefault("source_gold", gold)
        if way == FROM_1:
            row[FIRST_INDEX] = 1
        return row

    @property
    def was_misread(self) -> bool:
        """Whether files that were read since call for another way than the one it took."""
        return any(self._best(*choice) != way for choice, way in self._chosen.items())

    def _best(self, is_text: bool, ways: tuple[str, ...]) -> str:
        """Chooses the way that fits most golds of this file. Its peers break a tie."""
        most = max(self.fitting[is_text, way] for way in ways)
        tied = [way for way in ways if self.fitting[is_text, way] == most]
        peers = self._peers or []
        shown = {way for peer in peers for way in peer.only}
        if {FROM_0, FROM_1} <= shown.intersection(tied):
            raise FieldError(
                "gold",
                "may count the options from 0 or from 1, and the other files do both. Give each"
                " gold as a letter",
            )

        def support(way: str) -> tuple[bool, int]:
            return way in shown, sum(peer.fitting[is_text, way] for peer in peers)

        return max(tied, key=support)


class GoldStyles:
    """The styles of an import's files, in groups that hold the same set of problems."""

    def __init__(self) -> None:
        self._groups: dict[object, list[GoldStyle]] = defaultdict(list)
        self._in_use: list[GoldStyle] = []
        self._has_all_files = False

    def start_reading(self) -> None:
        """A second reading goes by the evidence of the first."""
        self._has_all_files = bool(self._in_use)
        self._in_use = []

    def for_file(self, group_of: Callable[[Mapping[str, Any]], object]) -> GoldStyle:
        def join(row: Mapping[str, Any]) -> list[GoldStyle]:
            group = self._groups[group_of(row)]
            if not self._has_all_files:
                group.append(style)
            return group

        style = GoldStyle(join)
        self._in_use.append(style)
        return style

    def shows_from_1(self, group: object) -> bool:
        return any(FROM_1 in style.only for style in self._groups[group])

    def counts_from_1(self, group: object) -> None:
        """Records that the rollouts which the audit already has of this group do."""
        style = GoldStyle()
        style.only[FROM_1] = "the audit"
        self._groups[group].append(style)

    @property
    def were_misread(self) -> bool:
        try:
            return any(style.was_misread for style in self._in_use)
        except FieldError:  # the next reading says where
            return True


def _meanings(gold: Any, options: Options) -> dict[str, int]:
    """Returns each way to read the gold, the likeliest first, and the option that it then is."""
    if isinstance(gold, list) and len(gold) == 1:
        gold = gold[0]
    if not _is_scalar(gold):
        return {}
    word = str(gold).strip()
    texts = without_labels(options.texts)
    if word in options.labels[: len(texts)]:
        way = FROM_1 if options.labels[0] == "1" else LETTER
        return {way: options.labels.index(word)}

    as_letter = {LETTER: by_letter(word, texts)}
    as_text = {TEXT: next(iter(by_text(word, texts)), None)}
    as_index = {}
    number = _INDEX.fullmatch(word)
    if number:
        as_index = {FROM_0: int(number[1]), FROM_1: int(number[1]) - 1}
    if isinstance(gold, str) and options.typed:  # the file could have written a number
        ways = as_letter | as_text | as_index
    else:
        ways = as_letter | as_index | as_text
    return {
        way: index for way, index in ways.items() if index is not None and 0 <= index < len(texts)
    }

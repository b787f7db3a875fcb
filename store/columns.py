"""Whole columns of the narrow tables, as arrays.

Handing Python a tuple for each row costs ten times more than having SQLite join one integer
column into text, so each query packs its fields into as few integers as will hold them.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cot_audit_store.database import EACH, Database

Integers = NDArray[np.integer[Any]]
PAGE = 50_000
SEARCHED_PAGE = 250_000  # rows, where few of them are handed over
WRONG, CORRECT, UNCHECKED = range(3)
FLAWED, SOUND, MISSING = range(3)


class RolloutColumns(NamedTuple):
    number: Integers
    curve: Integers
    problem: Integers
    state: Integers  # WRONG, CORRECT or UNCHECKED


class VoteColumns(NamedTuple):
    rollout: Integers
    judge: Integers
    verdict: Integers  # SOUND, FLAWED or MISSING


class ScoreColumns(NamedTuple):
    rollout: Integers
    judge: Integers
    score: NDArray[np.float64]


def _spans(db: Database, table: str, first: int) -> tuple[str, Iterator[tuple[int, int]]]:
    """A condition and its values, page by page, for the rows on the rollouts from `first` on."""
    if table == "votes" and first > 1:
        return "rollout_id > ? AND rollout_id <= ?", db.spans("rollouts", PAGE, first)
    return "id > ? AND id <= ?", db.spans(table, PAGE, first)


def _pages(
    db: Database, table: str, published: int, *expressions: str, first: int = 1
) -> Iterator[list[Integers]]:
    joined = ", ".join(f"group_concat({expression})" for expression in expressions)
    in_span, spans = _spans(db, table, first)
    sql = f"SELECT {joined} FROM {table} WHERE {in_span} AND import_id <= ?"
    for span in spans:
        texts = db.rows(sql, *span, published)[0]
        yield [np.fromstring(text or "", dtype=np.int64, sep=",") for text in texts]


def _joined(pages: Iterable[Sequence[Integers]], *kinds: type[np.integer[Any]]) -> list[Integers]:
    """Each page is narrowed as it comes, which halves the memory of a large audit."""
    narrow = [[part.astype(kind) for part, kind in zip(page, kinds, strict=True)] for page in pages]
    return [np.concatenate(column) for column in zip(*narrow, strict=True)]


def rollouts(db: Database, published: int, first: int = 1) -> RolloutColumns:
    """Here and below, `first` is the number of the first rollout that is wanted."""
    # From the lowest bit: 2 for the state, 24 for the curve, and the rest for the problem.
    packed = f"(problem_id << 26) + (curve_id << 2) + coalesce(correct, {UNCHECKED})"
    pages = (
        (number, (rest >> 2) & 0xFFFFFF, rest >> 26, rest & 3)
        for number, rest in _pages(db, "rollouts", published, "id", packed, first=first)
    )
    return RolloutColumns(*_joined(pages, np.int32, np.int32, np.int32, np.int8))


def votes(db: Database, published: int, first: int = 1) -> VoteColumns:
    # From the lowest bit: 2 for the verdict, 16 for the judge, and the rest for the rollout.
    packed = f"(rollout_id << 18) + (judge_id << 2) + coalesce(verdict = 'sound', {MISSING})"
    pages = (
        (rest >> 18, (rest >> 2) & 0xFFFF, rest & 3)
        for (rest,) in _pages(db, "votes", published, packed, first=first)
    )
    return VoteColumns(*_joined(pages, np.int32, np.uint16, np.int8))


def scores(db: Database, published: int, first: int = 1) -> ScoreColumns:
    """The scores of the votes that have one. It costs nothing where none has."""
    source = "votes" if first > 1 else "votes INDEXED BY votes_with_score"
    in_span, spans = _spans(db, "votes", first)
    sql = f"SELECT group_concat((rollout_id << 16) + judge_id), group_concat(score) FROM {source}"
    sql += f" WHERE score IS NOT NULL AND {in_span} AND import_id <= ?"
    pages = [db.rows(sql, *span, published)[0] for span in spans]
    packed = np.concatenate([np.fromstring(text or "", np.int64, sep=",") for text, _ in pages])
    score = np.concatenate([np.fromstring(text or "", np.float64, sep=",") for _, text in pages])
    return ScoreColumns((packed >> 16).astype(np.int32), (packed & 0xFFFF).astype(np.uint16), score)


def texts(db: Database, numbers: Integers) -> tuple[Integers, Integers]:
    """The digest and the length in characters of each of these rollouts."""
    published = db.setting("published")
    first = int(numbers.min()) if len(numbers) else 1
    pages = _pages(db, "rollouts", published, "id", "digest", "characters", first=first)
    every, digest, characters = _joined(pages, np.int32, np.int64, np.int64)
    places = np.searchsorted(every, numbers)
    return digest[places], characters[places]


def with_digests(db: Database, published: int, digests: Integers) -> tuple[Integers, Integers]:
    """The number and the digest of each rollout of the file that has one of these texts."""
    sql = "SELECT id, digest FROM rollouts WHERE id > ? AND id <= ? AND import_id <= ?"
    sql += f" AND digest IN {EACH}"
    wanted = json.dumps(digests.tolist())
    spans = db.spans("rollouts", SEARCHED_PAGE)
    rows = [row for span in spans for row in db.rows(sql, *span, published, wanted)]
    numbers, found = np.array(rows, np.int64).reshape(-1, 2).T
    return numbers, found

"""Whole columns of the narrow tables, as arrays.

Handing Python a tuple for each row costs ten times more than having SQLite join one integer
column into text, so each query packs its fields into as few integers as will hold them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cot_audit_store.database import Database

Integers = NDArray[np.integer[Any]]
PAGE = 50_000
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


def _pages(
    db: Database, table: str, published: int, *expressions: str, where: str = "true"
) -> Iterator[list[Integers]]:
    joined = ", ".join(f"group_concat({expression})" for expression in expressions)
    sql = f"SELECT {joined} FROM {table} WHERE id > ? AND id <= ? AND import_id <= ? AND {where}"
    for span in db.spans(table, PAGE):
        texts = db.rows(sql, *span, published)[0]
        yield [np.fromstring(text or "", dtype=np.int64, sep=",") for text in texts]


def _joined(pages: Iterable[Sequence[Integers]], *kinds: type[np.integer[Any]]) -> list[Integers]:
    """Each page is narrowed as it comes, which halves the memory of a large audit."""
    narrow = [[part.astype(kind) for part, kind in zip(page, kinds, strict=True)] for page in pages]
    return [np.concatenate(column) for column in zip(*narrow, strict=True)]


def rollouts(db: Database, published: int, curves: Iterable[int] | None = None) -> RolloutColumns:
    """Of all curves, or of those with these numbers."""
    where = "true" if curves is None else f"curve_id IN ({','.join(map(str, curves))})"
    # From the lowest bit: 2 for the state, 24 for the curve, and the rest for the problem.
    packed = f"(problem_id << 26) + (curve_id << 2) + coalesce(correct, {UNCHECKED})"
    pages = (
        (number, (rest >> 2) & 0xFFFFFF, rest >> 26, rest & 3)
        for number, rest in _pages(db, "rollouts", published, "id", packed, where=where)
    )
    return RolloutColumns(*_joined(pages, np.int32, np.int32, np.int32, np.int8))


def votes(db: Database, published: int, first: int = 0) -> VoteColumns:
    """On the rollouts whose numbers are `first` or more."""
    # From the lowest bit: 2 for the verdict, 16 for the judge, and the rest for the rollout.
    packed = f"(rollout_id << 18) + (judge_id << 2) + coalesce(verdict = 'sound', {MISSING})"
    pages = (
        (rest >> 18, (rest >> 2) & 0xFFFF, rest & 3)
        for (rest,) in _pages(db, "votes", published, packed, where=f"+rollout_id >= {first}")
    )
    return VoteColumns(*_joined(pages, np.int32, np.uint16, np.int8))


def scores(db: Database, published: int, first: int = 0) -> ScoreColumns:
    """The scores of the votes that have one. It costs nothing where none has."""
    source = "votes INDEXED BY votes_with_score WHERE score IS NOT NULL AND"
    sql = f"SELECT group_concat((rollout_id << 16) + judge_id), group_concat(score) FROM {source}"
    sql += " id > ? AND id <= ? AND import_id <= ? AND rollout_id >= ?"
    pages = [db.rows(sql, *span, published, first)[0] for span in db.spans("votes", PAGE)]
    packed = np.concatenate([np.fromstring(text or "", np.int64, sep=",") for text, _ in pages])
    score = np.concatenate([np.fromstring(text or "", np.float64, sep=",") for _, text in pages])
    return ScoreColumns((packed >> 16).astype(np.int32), (packed & 0xFFFF).astype(np.uint16), score)


def texts(db: Database, numbers: Integers) -> tuple[Integers, Integers]:
    """The digest and the length in characters of each of these rollouts."""
    published = db.setting("published")
    where = f"+id >= {numbers.min() if len(numbers) else 0}"
    pages = _pages(db, "rollouts", published, "id", "digest", "characters", where=where)
    every, digest, characters = _joined(pages, np.int32, np.int64, np.int64)
    places = np.searchsorted(every, numbers)
    return digest[places], characters[places]


def with_digests(db: Database, published: int, digests: Integers) -> tuple[Integers, Integers]:
    """The number and the digest of each rollout of the file that has one of these texts."""
    pages = _pages(db, "rollouts", published, "id", "digest")
    numbers, every = _joined(pages, np.int32, np.int64)
    is_wanted = np.isin(every, digests)
    return numbers[is_wanted], every[is_wanted]

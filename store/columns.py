"""Whole columns of the narrow tables, as arrays.

Handing Python a tuple for each row costs ten times more than having SQLite join one integer
column into text, so each query packs its fields into as few integers as will hold them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from store.database import Database

Integers = NDArray[np.integer[Any]]
PAGE = 50_000
WRONG, CORRECT, UNCHECKED = 0, 1, 2
SOUND, FLAWED, MISSING = 0, 1, 2


class RolloutColumns(NamedTuple):
    number: Integers
    curve: Integers
    problem: Integers
    state: Integers  # WRONG, CORRECT or UNCHECKED


class VoteColumns(NamedTuple):
    rollout: Integers
    judge: Integers
    verdict: Integers  # SOUND, FLAWED or MISSING


def _read(db: Database, table: str, published: int, *expressions: str) -> list[Integers]:
    joined = ", ".join(f"group_concat({expression})" for expression in expressions)
    sql = f"SELECT {joined} FROM {table} WHERE id > ? AND id <= ? AND import_id <= ?"
    columns: list[list[Integers]] = [[] for _ in expressions]
    for start in range(0, db.last_id(table) + 1, PAGE):
        texts = db.rows(sql, start, start + PAGE, published)[0]
        for column, text in zip(columns, texts, strict=True):
            column.append(np.fromstring(text or "", dtype=np.int64, sep=","))
    return [np.concatenate(column) for column in columns]


def rollouts(db: Database, published: int) -> RolloutColumns:
    packed = f"(problem_id << 26) + (curve_id << 2) + coalesce(correct, {UNCHECKED})"
    number, rest = _read(db, "rollouts", published, "id", packed)
    return RolloutColumns(number, (rest >> 2) & 0xFFFFFF, rest >> 26, rest & 3)


def votes(db: Database, published: int) -> VoteColumns:
    packed = f"(rollout_id << 18) + (judge_id << 2) + coalesce(verdict = 'flawed', {MISSING})"
    (rest,) = _read(db, "votes", published, packed)
    return VoteColumns(rest >> 18, (rest >> 2) & 0xFFFF, rest & 3)


def texts(db: Database, numbers: Integers) -> tuple[Integers, Integers]:
    """The digest and the length in characters of each of these rollouts."""
    published = db.setting("published")
    every, digest, characters = _read(db, "rollouts", published, "id", "digest", "characters")
    found = np.searchsorted(every, numbers)
    return digest[found], characters[found]

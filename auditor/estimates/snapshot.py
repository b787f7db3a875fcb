"""The file's rollouts and votes as arrays, read once and kept until they change."""

import threading
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from auditor.estimates.consensus import steered_by
from auditor.stats.arrays import Flags, Floats, Integers, chunks, distinct_rows
from auditor.stats.population import Groups, Population
from auditor.stats.rules import UNDECIDED, decide, disputed
from auditor.stats.soundness.design import Design
from cot_audit_store import columns, judges, probes, rollouts
from cot_audit_store.database import Database
from cot_audit_store.labels import Logs
from cot_audit_store.records import Curve, Judge, half_of

PLACE_IN_TALLY = np.argsort([columns.SOUND, columns.FLAWED, columns.MISSING])


def _in_order_seen(values: Iterable[object]) -> Integers:
    places: dict[object, int] = {}
    return np.array([places.setdefault(value, len(places)) for value in values], np.int64)


def _ordered(curves: dict[int, Curve]) -> list[int]:
    """By benchmark and run as first imported, then by checkpoint."""
    numbers = sorted(curves)
    benchmark = _in_order_seen(curves[number].benchmark for number in numbers)
    run = _in_order_seen(curves[number].run for number in numbers)
    steps = [curves[number].checkpoint for number in numbers]
    order = np.lexsort(np.array([[-1 if step is None else step for step in steps], run, benchmark]))
    return [numbers[place] for place in order]


def _in_order_met(problems: Integers) -> tuple[Integers, Integers]:
    """Numbers the rollouts' problems from 1, and also returns the file's number for each.

    Seeded draws follow this order, so it must not depend on rollouts that are no longer there.
    """
    first = np.full(int(problems.max(initial=0)) + 1, len(problems))
    np.minimum.at(first, problems, np.arange(len(problems)))
    met = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(problems))]
    renumbered = np.zeros(len(first), np.int32)
    renumbered[met] = np.arange(1, len(met) + 1)
    return renumbered[problems], np.concatenate([[0], met])


def _tune_half(db: Database) -> list[int]:
    """All of it. The problems that did teach were picked for their errors, so the rest have few."""
    return [problem for problem, key in rollouts.problem_keys(db).items() if half_of(key) == "tune"]


class Snapshot:
    def __init__(self, db: Database, earlier: "Snapshot | None" = None) -> None:
        published, seed = db.setting("published"), db.setting("seed") or 0
        table, cast = columns.rollouts(db, published), columns.votes(db, published)
        curves = rollouts.curves(db, published)
        order = _ordered(curves)
        self.curves = [curves[number] for number in order]
        self.partial = rollouts.partial_curves(db)
        self.partial_curves = [curve for curve in self.curves if curve in self.partial]
        self.judges = judges.listed(db)
        # The population's columns. Queues went by removed judges' votes, so the model sees them.
        self.voters = self.judges + judges.removed(db)
        self.rollouts = table
        self._designs: dict[bytes, Design] = {}

        place = np.zeros(max(order, default=0) + 1, np.int32)
        place[order] = np.arange(len(order))
        problem, self.problem_numbers = _in_order_met(table.problem)
        first, self.group_of = distinct_rows(np.column_stack([place[table.curve], problem]))
        correct = table.state == columns.CORRECT
        self.numbers: Integers = table.number[correct]  # of the correct rollouts, ascending
        groups = Groups(
            place[table.curve[first]],
            problem[first],
            *(
                np.bincount(self.group_of[chosen], minlength=len(first))
                for chosen in (slice(None), correct, table.state == columns.UNCHECKED)
            ),
        )
        self._cast = cast
        self.population = Population(
            groups,
            _in_order_seen(curve.run for curve in self.curves),
            _in_order_seen(curve.benchmark for curve in self.curves),
            seed,
            self.group_of[correct],
            self.tallies(self.numbers),
            self._scores(db, published),
            *self._texts(db, published, earlier),
            {
                column: np.isin(self.problem_numbers[groups.problem], _tune_half(db))
                for column, judge in enumerate(self.voters)
                if "taught_by" in judge.settings
            },
        )

    def _texts(
        self, db: Database, published: int, earlier: "Snapshot | None"
    ) -> tuple[Integers, Integers]:
        """Each correct rollout's length and original. New votes do not change them."""
        self._published = published
        same = earlier and earlier._published == published
        if earlier and same and np.array_equal(earlier.numbers, self.numbers):
            return earlier.population.length, earlier.population.original
        digest, length = columns.texts(db, self.numbers)
        _, first, kind = np.unique(digest, return_index=True, return_inverse=True)
        return length.astype(np.int32), first.astype(np.int32)[kind]

    def _rows_of(self, numbers: Integers) -> Integers:
        row = np.full(int(self.rollouts.number.max(initial=0)) + 2, -1, np.int32)
        row[numbers] = np.arange(len(numbers))
        return row

    def _places(self, row: Integers, rollout: Integers, judge: Integers) -> tuple[Integers, Flags]:
        """Where each vote goes in a table of rollouts x judges, and whether it has a place."""
        known = [voter.number for voter in self.voters]
        column = np.full(max([int(judge.max(initial=0)), *known]) + 1, -1)
        column[known] = np.arange(len(known))
        rows, across = row[np.minimum(rollout, len(row) - 1)].astype(np.int64), column[judge]
        return rows * len(known) + across, (rows >= 0) & (across >= 0)

    def tallies(self, numbers: Integers) -> Integers:
        """Rollouts x judges x tally. Votes asked for and not yet cast count as missing."""
        cast, row = self._cast, self._rows_of(numbers)
        tally = np.zeros((len(numbers), len(self.voters), 3), np.int16)
        for part in chunks(len(cast.rollout), 8):
            place, counted = self._places(row, cast.rollout[part], cast.judge[part])
            place = 3 * place + PLACE_IN_TALLY[cast.verdict[part]]
            np.add.at(tally.reshape(-1), place[counted], np.int16(1))
        given = tally[..., 0] + tally[..., 1] + tally[..., 2]
        wanted = np.array([judge.votes for judge in self.voters], np.int16)
        tally[..., 2] += np.maximum(wanted - given, 0) * (given > 0)
        return tally

    def _scores(self, db: Database, published: int) -> Floats:
        """Correct rollouts x judges: the mean score, or NaN."""
        cast, shape = columns.scores(db, published), (len(self.numbers), len(self.voters))
        if not len(cast.score):
            return np.broadcast_to(np.nan, shape)
        place, counted = self._places(self._rows_of(self.numbers), cast.rollout, cast.judge)
        total, count = (
            np.bincount(place[counted], weights, shape[0] * shape[1])
            for weights in (cast.score[counted], None)
        )
        return np.where(count, total / np.maximum(count, 1), np.nan).reshape(shape)

    @cached_property
    def disputed(self) -> Flags:
        """For each correct rollout. A CoT's duplicates go with it."""
        votes = self.population.votes[:, : len(self.judges)].copy()
        for column, judge in enumerate(self.judges):
            votes[:, column] = self.population.held_out_votes(column)
            if judge.labelled_only:  # its votes came after the cases were chosen
                votes[:, column] = 0
            elif judge.rule:  # the votes that it did not need are not lacking
                votes[decide(judge.rule, votes[:, column]) != UNDECIDED, column, 2] = 0
        return disputed(votes)[self.population.original]

    @cached_property
    def replaced(self) -> list[int]:
        """The originals of the CoTs that are left only in curves whose rollouts were replaced."""
        is_replaced = np.array([bool(curve.replaced_in) for curve in self.curves], bool)
        if not is_replaced.any():
            return []
        original = self.population.original
        is_current = ~is_replaced[self.population.curve]
        positions: list[int] = np.setdiff1d(original, original[is_current]).tolist()
        return positions

    def design(self, ignored: Flags) -> Design:
        """`ignored` are the judges that follow the labels."""
        if (key := ignored.tobytes()) not in self._designs:
            self._designs[key] = Design(self.population, ignored)
        return self._designs[key]

    def column_of(self, judge: Judge | None) -> int | None:
        names = [known.name for known in self.judges]
        return names.index(judge.name) if judge and judge.name in names else None

    def positions(self, numbers: Iterable[int]) -> dict[int, int]:
        """Of those that are correct rollouts, the position of each among them."""
        wanted = np.fromiter(numbers, np.int64)
        places = np.searchsorted(self.numbers, wanted)
        inside = places < len(self.numbers)
        inside[inside] = self.numbers[places[inside]] == wanted[inside]
        return dict(zip(wanted[inside].tolist(), places[inside].tolist(), strict=True))

    def unexplained(self, logs: Logs) -> set[int]:
        """The cases that a queue chose by votes which the file lacks, as format 2 allowed.

        The model cannot undo a preference that it cannot see, so they count as hand-picked. New
        votes under an old name can match by chance, so one mismatch speaks for all earlier cases.
        """
        steered = {number: saw for number, log in logs.items() if (saw := steered_by(log))}
        lost_until: dict[str, str] = {}
        for number, position in self.positions(steered).items():
            now = self._tallies_at(position)
            for name, (sound, flawed, _) in steered[number].items():
                is_there = any(
                    (judge.former_name or judge.name) == name and sound <= t[0] and flawed <= t[1]
                    for judge, t in now
                )
                if not is_there and not probes.parse(name):  # which format 2 listed too
                    lost_until[name] = max(lost_until.get(name, ""), logs[number][0].at)
        return {
            number
            for number, saw in steered.items()
            if any(logs[number][0].at <= lost_until[name] for name in lost_until.keys() & saw)
        }

    def _tallies_at(self, position: int) -> list[tuple[Judge, list[int]]]:
        pattern = self.population.votes[position].tolist()
        return [(judge, t) for judge, t in zip(self.voters, pattern, strict=True) if any(t)]

    def votes_seen(self, position: int) -> dict[str, list[int]]:
        return {judge.name: t for judge, t in self._tallies_at(position) if judge.role == "voter"}


class Snapshots:
    """Hands out the current snapshot, to any thread."""

    def __init__(self, db: Database) -> None:
        self._db, self._lock = db, threading.Lock()
        self._kept: tuple[int, Snapshot] | None = None

    def current(self) -> Snapshot:
        with self._lock:
            revision = self._db.setting("revision")
            if self._kept is None or self._kept[0] != revision:
                self._kept = (revision, Snapshot(self._db, self._kept[1] if self._kept else None))
            return self._kept[1]

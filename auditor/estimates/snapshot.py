"""The file's rollouts and votes as arrays, read once and kept until they change."""

import threading
from collections.abc import Iterable, Set
from functools import cached_property

import numpy as np

from auditor.stats.arrays import Flags, Floats, Integers, chunks, distinct_rows
from auditor.stats.population import Groups, Population
from auditor.stats.rules import UNDECIDED, decide, disputed
from auditor.stats.soundness.design import Design
from cot_audit_store import claims, columns, judges, listings, rollouts, runs
from cot_audit_store.database import Database
from cot_audit_store.records import Claim, Curve, Judge

# A tally counts sound, flawed and missing votes. This takes a stored verdict to its place there.
PLACE_IN_TALLY = np.argsort([columns.SOUND, columns.FLAWED, columns.MISSING])
MISSING = 2  # the place of missing votes


def _in_order_seen(values: Iterable[object]) -> Integers:
    """Numbers the values from 0, giving equal ones the same number."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def _checkpoints(curves: Iterable[Curve]) -> list[int]:
    return [curve.step for curve in curves]


def _ordered(curves: dict[int, Curve]) -> list[int]:
    """The curves' numbers, by benchmark and run as first imported, and then by checkpoint."""
    numbers = sorted(curves)
    listed = [curves[number] for number in numbers]
    benchmark = _in_order_seen(curve.benchmark for curve in listed)
    run = _in_order_seen(curve.run for curve in listed)
    order = np.lexsort(np.array([_checkpoints(listed), run, benchmark]))  # the last key comes first
    return [numbers[place] for place in order]


def _in_order_met(problems: Integers) -> tuple[Integers, Integers]:
    """Numbers the rollouts' problems from 1, and also returns the file's number for each.

    Seeded draws follow this order, so it must not depend on rollouts that are no longer there.
    """
    never = len(problems)
    first_row = np.full(int(problems.max(initial=0)) + 1, never)
    np.minimum.at(first_row, problems, np.arange(len(problems)))
    met = np.argsort(first_row, kind="stable")[: np.count_nonzero(first_row < never)]
    renumbered = np.zeros(len(first_row), np.int32)
    renumbered[met] = np.arange(1, len(met) + 1)
    return renumbered[problems], np.concatenate([[0], met])


def _held_out_problems(db: Database, judge: Judge) -> list[int]:
    """The numbers of the problems that could have taught it. Without a record, any may have."""
    recorded = judge.could_have_taught
    held_out = rollouts.tune_half(db) if recorded is None else set(recorded)
    return [problem for problem, key in rollouts.problem_keys(db).items() if key in held_out]


class Snapshot:
    """A rollout's number is its row in the file. Its position is its place in `numbers`."""

    def __init__(
        self, db: Database, earlier: "Snapshot | None" = None, only: Set[Curve] | None = None
    ) -> None:
        """With `only`, it is as if the file had no other curves. That serves to judge those."""
        self._published = db.setting("published")
        seed = db.setting("seed") or 0
        curves = rollouts.curves(db, self._published)
        self.is_whole = only is None
        self._first = listings.first_rollout(db, only or ())
        self.rollouts = columns.rollouts(db, self._published, self._first)
        if only is not None:
            curves = {number: curve for number, curve in curves.items() if curve in only}
            is_wanted = np.isin(self.rollouts.curve, list(curves))
            self.rollouts = columns.RolloutColumns(*(part[is_wanted] for part in self.rollouts))
        self._cast = columns.votes(db, self._published, self._first)
        self.scored = columns.scores(db, self._published, self._first)
        curve_numbers = _ordered(curves)
        self.curves = [curves[number] for number in curve_numbers]
        self.partial = rollouts.partial_curves(db)
        self.claims = claims.listed(db)
        self.judges = judges.listed(db)
        # The population's columns. Queues went by removed judges' votes, so the model sees them.
        self.voters = self.judges + judges.removed(db)
        self._designs: dict[bytes, Design] = {}

        is_correct = self.rollouts.state == columns.CORRECT
        self.numbers: Integers = self.rollouts.number[is_correct]  # ascending
        problem, self.problem_numbers = _in_order_met(self.rollouts.problem)
        groups, self.group_of = self._grouped(curve_numbers, problem)
        self.population: Population = Population(
            groups,
            _in_order_seen(curve.run for curve in self.curves),
            _in_order_seen(curve.benchmark for curve in self.curves),
            np.unique(_checkpoints(self.curves), return_inverse=True)[1],
            seed,
            self.group_of[is_correct],
            self.tallies(self.numbers),
            self._scores(),
            *self._lengths_and_originals(db, earlier),
            self._taught_groups(db, groups),
        )

    def _grouped(self, curve_numbers: list[int], problem: Integers) -> tuple[Groups, Integers]:
        """Groups all rollouts by curve and problem. Also returns the group of each rollout."""
        place_of_curve = np.zeros(max(curve_numbers, default=0) + 1, np.int32)
        place_of_curve[curve_numbers] = np.arange(len(curve_numbers))
        curve = place_of_curve[self.rollouts.curve]
        first_row, group_of = distinct_rows(np.column_stack([curve, problem]))

        def count(state: int) -> Integers:
            return np.bincount(group_of[self.rollouts.state == state], minlength=len(first_row))

        size = np.bincount(group_of, minlength=len(first_row))
        correct = count(columns.CORRECT)
        unchecked = count(columns.UNCHECKED)
        return Groups(curve[first_row], problem[first_row], size, correct, unchecked), group_of

    def _taught_groups(self, db: Database, groups: Groups) -> dict[int, Flags]:
        """By the column of each judge that labels taught, the groups on which it is not rated.

        That is all of the tune half that the file had then. The problems that did teach it were
        picked for their errors, so it would look too good on the rest of those as well.
        """
        problems = self.problem_numbers[groups.problem]
        return {
            column: np.isin(problems, _held_out_problems(db, judge))
            for column, judge in enumerate(self.voters)
            if judge.taught_by is not None
        }

    def _lengths_and_originals(
        self, db: Database, earlier: "Snapshot | None"
    ) -> tuple[Integers, Integers]:
        """For each correct rollout, its length and the position of the first with its CoT."""
        is_same_import = earlier is not None and earlier._published == self._published
        if earlier and is_same_import and np.array_equal(earlier.numbers, self.numbers):
            return earlier.population.length, earlier.population.original  # only votes are new
        digest, length = columns.texts(db, self.numbers)
        _, first_with_cot, cot = np.unique(digest, return_index=True, return_inverse=True)
        return length.astype(np.int32), first_with_cot.astype(np.int32)[cot]

    # Votes

    def _rows_of(self, numbers: Integers) -> Integers:
        """By a rollout's number, its place among these numbers, or -1. The last is always -1."""
        row_of = np.full(int(self.rollouts.number.max(initial=0)) + 2, -1, np.int32)
        row_of[numbers] = np.arange(len(numbers))
        return row_of

    def _cells(
        self, row_of: Integers, rollout: Integers, judge: Integers
    ) -> tuple[Integers, Flags]:
        """Each vote's cell in a flattened table of rollouts x judges, and whether it has one."""
        known = [voter.number for voter in self.voters]
        column_of = np.full(max([int(judge.max(initial=0)), *known]) + 1, -1)
        column_of[known] = np.arange(len(known))
        row = row_of[np.minimum(rollout, len(row_of) - 1)].astype(np.int64)
        column = column_of[judge]
        return row * len(known) + column, (row >= 0) & (column >= 0)

    def tallies(self, numbers: Integers) -> Integers:
        """Rollouts x judges x tally. Votes still owed on a rollout that has some are missing."""
        cast = self._cast
        row_of = self._rows_of(numbers)
        tally = np.zeros((len(numbers), len(self.voters), 3), np.int16)
        for part in chunks(len(cast.rollout), 8):
            cell, is_counted = self._cells(row_of, cast.rollout[part], cast.judge[part])
            place = 3 * cell + PLACE_IN_TALLY[cast.verdict[part]]
            np.add.at(tally.reshape(-1), place[is_counted], np.int16(1))
        given = tally[..., 0] + tally[..., 1] + tally[..., 2]  # quicker than a sum on a short axis
        wanted = np.array([judge.votes for judge in self.voters], np.int16)
        owed = np.maximum(wanted - given, 0)
        owed[given == 0] = 0
        tally[..., MISSING] += owed
        return tally

    def _scores(self) -> Floats:
        """Correct rollouts x judges: the mean score, or NaN."""
        scored = self.scored
        shape = (len(self.numbers), len(self.voters))
        if not len(scored.score):
            return np.broadcast_to(np.nan, shape)
        cell, is_counted = self._cells(self._rows_of(self.numbers), scored.rollout, scored.judge)
        cells = shape[0] * shape[1]
        total = np.bincount(cell[is_counted], scored.score[is_counted], minlength=cells)
        count = np.bincount(cell[is_counted], minlength=cells)
        return np.where(count, total / np.maximum(count, 1), np.nan).reshape(shape)

    def votes_seen(self, position: int) -> dict[str, list[int]]:
        """The tally of each judge that has voted on this rollout, for a queue to record."""
        tallies = self.population.votes[position, : len(self.judges)].tolist()
        by_judge = zip(self.judges, tallies, strict=True)
        return {judge.name: tally for judge, tally in by_judge if any(tally)}

    @cached_property
    def disputed(self) -> Flags:
        """Whether the votes on each correct rollout disagree. Duplicates go with their original."""
        votes = self.population.votes[:, : len(self.judges)].copy()
        for column, judge in enumerate(self.judges):
            votes[:, column] = self.population.held_out_votes(column)
            if judge.scope == "labelled":  # its votes came after the cases were chosen
                votes[:, column] = 0
            elif judge.rule:  # the votes that it did not need are not lacking
                is_decided = decide(judge.rule, votes[:, column]) != UNDECIDED
                votes[is_decided, column, MISSING] = 0
        return disputed(votes)[self.population.original]

    def design(self, ignored: Flags) -> Design:
        """What the model knows before reading. `ignored` are the judges that follow the labels."""
        key = ignored.tobytes()
        if key not in self._designs:
            self._designs[key] = Design(self.population, ignored)
        return self._designs[key]

    def column_of(self, judge: Judge | None) -> int | None:
        """None for a judge that is not stored, such as the panel."""
        names = [known.name for known in self.judges]
        if judge is None or judge.name not in names:
            return None
        return names.index(judge.name)

    # Rollouts

    def positions(self, numbers: Iterable[int]) -> dict[int, int]:
        """The position of each of these rollouts that is correct."""
        wanted = np.fromiter(numbers, np.int64)
        places = np.searchsorted(self.numbers, wanted)
        is_there = places < len(self.numbers)
        is_there[is_there] = self.numbers[places[is_there]] == wanted[is_there]
        return dict(zip(wanted[is_there].tolist(), places[is_there].tolist(), strict=True))

    @property
    def partial_curves(self) -> list[Curve]:
        return [curve for curve in self.curves if curve in self.partial]

    def compared_by(self, claim: Claim) -> list[tuple[int, int]]:
        """The places in `curves` of the claimed and the beaten curve, on each benchmark."""
        whole = [curve for curve in self.curves if curve not in self.partial]
        place = self.curves.index
        return [(place(claimed), place(beaten)) for claimed, beaten in claim.pairs(whole)]

    @property
    def claimed_curves(self) -> Flags:
        """For each curve, whether some claim compares it."""
        is_compared = np.zeros(len(self.curves), bool)
        for claim in self.claims:
            for pair in self.compared_by(claim):
                is_compared[list(pair)] = True
        return is_compared

    def curves_of_runs(self, names: Iterable[str]) -> Flags:
        """For each curve, whether it is of one of these runs. No name stands for all."""
        chosen = set(runs.chosen(names, self.curves))
        return np.array([curve in chosen for curve in self.curves], bool)

    def in_runs(self, names: Iterable[str]) -> Flags:
        """The same for each correct rollout."""
        return np.asarray(self.curves_of_runs(names)[self.population.curve])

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


class Snapshots:
    """Hands out the current snapshot, to any thread."""

    def __init__(self, db: Database, only: Set[Curve] | None = None) -> None:
        self._db = db
        self._only = only
        self._lock = threading.Lock()
        self._snapshot: Snapshot | None = None
        self._revision = 0

    def current(self) -> Snapshot:
        with self._lock:
            revision = self._db.setting("revision")
            if self._snapshot is None or self._revision != revision:
                self._snapshot = Snapshot(self._db, self._snapshot, self._only)
                self._revision = revision
            return self._snapshot

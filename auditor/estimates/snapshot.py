"""The file's rollouts and votes as arrays, read once and kept until they change."""

import threading
from collections import Counter
from collections.abc import Iterable
from copy import copy

import numpy as np

from auditor.estimates.consensus import consensus_of, steered_by
from auditor.stats.arrays import Flags, Integers, chunks, distinct_rows
from auditor.stats.design import Design
from auditor.stats.population import Groups, Population, Readings
from cot_audit_store import columns, judges, probes, rollouts
from cot_audit_store.database import Database
from cot_audit_store.labels import Logs
from cot_audit_store.records import Curve, Judge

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


class Snapshot:
    def __init__(self, db: Database) -> None:
        published, seed = db.setting("published"), db.setting("seed") or 0
        table, cast = columns.rollouts(db, published), columns.votes(db, published)
        curves = rollouts.curves(db, published)
        order = _ordered(curves)
        self.curves = [curves[number] for number in order]
        self.partial = rollouts.partial_curves(db)
        self.judges = judges.voting(db)
        # The population's columns. Queues went by removed judges' votes, so the model sees them.
        self.voters = self.judges + judges.removed(db)
        self.rollouts = table
        self._designs: dict[bytes, Design] = {}

        place = np.zeros(max(order, default=0) + 1, np.int32)
        place[order] = np.arange(len(order))
        first, self.group_of = distinct_rows(np.column_stack([place[table.curve], table.problem]))
        correct = table.state == columns.CORRECT
        self.numbers: Integers = table.number[correct]  # of the correct rollouts, ascending
        groups = Groups(
            place[table.curve[first]],
            table.problem[first],
            *(
                np.bincount(self.group_of[chosen], minlength=len(first))
                for chosen in (slice(None), correct, table.state == columns.UNCHECKED)
            ),
        )
        self._cast = cast
        self.population = self._unmasked = Population(
            groups,
            self.group_of[correct],
            self.tallies(self.numbers),
            _in_order_seen(curve.run for curve in self.curves),
            _in_order_seen(curve.benchmark for curve in self.curves),
            seed,
        )

    def tallies(self, numbers: Integers) -> Integers:
        """Rollouts x judges x tally. Votes asked for and not yet cast count as missing."""
        cast, shape = self._cast, (len(numbers), len(self.voters), 3)
        row = np.full(int(self.rollouts.number.max(initial=0)) + 2, -1, np.int32)
        row[numbers] = np.arange(len(numbers))
        tally, known = np.zeros(shape, np.int16), [judge.number for judge in self.voters]
        column = np.full(max([int(cast.judge.max(initial=0)), *known]) + 1, -1)
        column[known] = np.arange(len(known))
        for part in chunks(len(cast.rollout), 8):
            rows = row[np.minimum(cast.rollout[part], len(row) - 1)].astype(np.int64)
            columns_here = column[cast.judge[part]]
            places, counted = (
                (rows * shape[1] + columns_here) * 3,
                (rows >= 0) & (columns_here >= 0),
            )
            np.add.at(
                tally.reshape(-1),
                (places + PLACE_IN_TALLY[cast.verdict[part]])[counted],
                np.int16(1),
            )
        given = tally[..., 0] + tally[..., 1] + tally[..., 2]
        wanted = np.array([judge.votes for judge in self.voters], np.int16)
        tally[..., 2] += np.maximum(wanted - given, 0) * (given > 0)
        return tally

    def follows_labels(self, readings: Readings, logs: Logs) -> Flags:
        """For each judge: it was given labelled cases alone, as we know or as its votes show."""
        seen = Counter(name for log in logs.values() if log for name in log[0].queue_saw or ())
        has_gaps = (self.population.patterns.sum(axis=2) == 0).sum(axis=0) > 0
        found = [
            judge.labelled_only and has_gaps[column]
            if judge.model  # we chose what it judged
            else self.population.follows_labels(
                readings, column, seen[judge.former_name or judge.name]
            )
            for column, judge in enumerate(self.voters)
        ]
        return np.array(found, bool)

    def design(self, ignored: Flags) -> Design:
        """`ignored` are the judges that follow the labels."""
        if (key := ignored.tobytes()) not in self._designs:
            self._designs[key] = Design.of(self.population, ignored)
        return self._designs[key]

    def without_votes_on(self, numbers: Iterable[int]) -> "Snapshot":
        """As if those rollouts were not judged, so that no figure can give their votes away."""
        masked, old = copy(self), self.population
        votes = old.patterns.astype(np.int16)[old.pattern]
        votes[list(self.positions(numbers).values())] = 0
        masked.population = old.with_votes(votes)
        masked._designs = {}
        return masked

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

    def readings(self, logs: Logs, *, trust_labels: bool = False) -> Readings:
        rows, unexplained = list[tuple[int, ...]](), self.unexplained(logs)
        for number, position in self.positions(sorted(logs)).items():
            if found := consensus_of(logs[number], trust_labels=trust_labels):
                sampled = found.sampled and number not in unexplained
                rows.append((position, *found._replace(sampled=sampled)))
        return Readings.of(rows)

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
        pattern = self._unmasked.patterns[self._unmasked.pattern[position]].tolist()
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
                self._kept = None  # frees the old arrays before the new are read
                self._kept = (revision, Snapshot(self._db))
            return self._kept[1]

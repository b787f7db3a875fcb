"""The label log as the model reads it: one row for each correct CoT that has a label."""

from collections import defaultdict
from functools import cached_property

import numpy as np
from scipy import sparse

from auditor.estimates import lost_votes
from auditor.estimates.snapshot import Snapshot
from auditor.stats.population import Labels, Readings
from auditor.stats.terms import VERDICT_WORDS
from cot_audit_store.consensus import Consensus, deciding_log, merged
from cot_audit_store.labels import Logs
from cot_audit_store.records import Label

VERDICT_CODES = {word: code for code, word in VERDICT_WORDS.items()}
SAID = ("flawed", "sound", "unsure")  # the order of a reader's columns in `Readings.said`


class Labelled:
    """A position is a rollout's place among the correct ones, as in all the model's arrays.

    Of the correct rollouts that have the same CoT, the first is called its original.
    """

    def __init__(self, snapshot: Snapshot, logs: Logs, trust_labels: bool) -> None:
        self._snapshot = snapshot
        self._population = snapshot.population
        self._logs = logs
        self._trust_labels = trust_labels
        self._positions = snapshot.positions(sorted(number for number in logs if logs[number]))

    @cached_property
    def by_cot(self) -> dict[int, Consensus]:
        """For each CoT that has an entry, under the position of its original."""
        logs_by_cot = defaultdict(list)
        for number, position in self._positions.items():
            original = int(self._population.original[position])
            logs_by_cot[original].append(self._logs[number])
        return {cot: Consensus(merged(logs_by_cot[cot])) for cot in sorted(logs_by_cot)}

    @cached_property
    def first_labels(self) -> list[tuple[int, Label]]:
        """Each person's first reading of each CoT, with the position of its original."""
        return [
            (position, label)
            for position, consensus in self.by_cot.items()
            for label in consensus.standing
            if not label.reading
        ]

    def read_by(self, annotator: str) -> list[int]:
        """The positions of the originals of the CoTs on which a label of this person stands."""
        return [
            position
            for position, consensus in self.by_cot.items()
            if any(label.annotator == annotator for label in consensus.standing)
        ]

    def at(self, position: int) -> Consensus:
        """What gives this rollout its verdict. It, or a duplicate of it, must have an entry."""
        own = self._logs.get(int(self._snapshot.numbers[position]), [])
        shared = self.by_cot[int(self._population.original[position])]
        return Consensus(deciding_log(own, list(shared.log)))

    def _is_certain(self, consensus: Consensus) -> bool:
        verdict = consensus.verdict if self._trust_labels else consensus.truth
        return verdict is not None

    @cached_property
    def _rows(self) -> dict[int, Consensus]:
        return {cot: consensus for cot, consensus in self.by_cot.items() if consensus.is_labelled}

    @cached_property
    def _fallible(self) -> list[tuple[int, Label]]:
        """The labels whose mistakes the model estimates, each with its row.

        A label that is itself taken as true says nothing of the person who gave it.
        """
        fallible = []
        for row, consensus in enumerate(self._rows.values()):
            is_certain = self._is_certain(consensus)
            for label in consensus.counted:
                if label.role == "second look" or not (is_certain and label.is_taken_as_true):
                    fallible.append((row, label))
        return fallible

    @cached_property
    def readers(self) -> list[str]:
        """The people who have columns in `Readings.said`, in that order."""
        names = (label.annotator for _, label in self._fallible if label.role != "second look")
        return list(dict.fromkeys(names))

    def _said(self) -> sparse.csr_array:
        """Counts the labels by row, reader and verdict. Second looks count as one more reader."""
        place_of_reader = {name: place for place, name in enumerate(self.readers)}
        second_looks = len(self.readers)
        rows = []
        columns = []
        for row, label in self._fallible:
            reader = (
                second_looks if label.role == "second look" else place_of_reader[label.annotator]
            )
            rows.append(row)
            columns.append(len(SAID) * reader + SAID.index(label.verdict or ""))
        places = (np.array(rows, np.int64), np.array(columns, np.int64))
        shape = (len(self._rows), len(SAID) * (second_looks + 1))
        return sparse.csr_array((np.ones(len(rows), np.int64), places), shape)

    @cached_property
    def readings(self) -> Readings:
        cots = np.array(list(self._rows), np.int64)
        rows = self._rows.values()
        is_sampled = np.array([row.is_sampled for row in rows], bool)
        is_unexplained = np.isin(cots, self._population.original[self.unexplained])
        return Readings(
            rollout=cots,
            said=self._said(),
            verdict=np.array([VERDICT_CODES[row.verdict] for row in rows], np.int64),
            certain=np.array([self._is_certain(row) for row in rows], bool),
            sampled=is_sampled & ~is_unexplained,
            as_disputed=np.array([row.first_entry.queue == "disagreements" for row in rows], bool),
        )

    @cached_property
    def unexplained(self) -> list[int]:
        """The positions of the cases that a queue chose by votes which the file has lost."""
        return lost_votes.unexplained(self._snapshot, self._logs)

    @cached_property
    def labels(self) -> Labels:
        """The readings, spread over duplicates. A rollout keeps a truth of its own."""
        labels = Labels.of(self._population, self.readings)
        for number, position in self._positions.items():
            has_duplicates = self._population.copies[self._population.original[position]] > 1
            truth = Consensus(self._logs[number]).truth if has_duplicates else None
            if truth:
                labels.verdict[position] = VERDICT_CODES[truth]
                labels.certain[position] = True
        return labels

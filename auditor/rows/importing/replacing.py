"""Rollouts that a new version of their file no longer has, as after a training run was resumed.

They leave their curve. Those with votes or labels move to a run of their own, which has no curve
in the report, and the others are deleted.
"""

from collections import defaultdict
from collections.abc import Collection, Container
from itertools import count

from auditor.text.wording import plural
from cot_audit_store import assignments, listings, locks, removal, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.imports import Import
from cot_audit_store.records import Curve, Rollout, replaced_name


class Replacements:
    """Gathers the replacements of one import. They take effect only if it is published."""

    def __init__(self, job: Import, *, keeps_all: bool) -> None:
        """With `keeps_all`, none is deleted, whether or not it has votes or labels."""
        self._job = job
        self._keeps_all = keeps_all
        self._leaving: dict[Curve, set[int]] = defaultdict(set)
        self._titles: dict[Curve, str] = {}  # of the source that lacks them
        self._returning: dict[Curve, list[int]] = defaultdict(list)
        # An id is unique, so a rollout that takes over another's has a stand-in until the end.
        self.stand_ins: dict[str, str] = {}
        self._giving_up_id: dict[int, str] = {}
        self._replaced_cots: dict[Curve, set[int]] = {}  # by earlier imports

    @property
    def going(self) -> set[int]:
        return set().union(*self._leaving.values())

    def take_out(self, curve: Curve, numbers: Collection[int], title: str) -> None:
        if numbers:
            self._leaving[curve].update(numbers)
            self._titles.setdefault(curve, title)

    def take_over(self, stored: Rollout, given: Rollout, title: str) -> None:
        """Replaces a stored rollout by a row that has its id, but another problem or response."""
        self.take_out(stored.curve, [stored.number], title)
        self._giving_up_id[stored.number] = stored.id
        shelves = [curve for curve in self._job.curves() if curve.replaced_in == stored.curve]
        shelved_ids = [stored.id + shelf.run.removeprefix(stored.curve.run) for shelf in shelves]
        shelved = rollouts.by_ids(self._job.db, shelved_ids).values()
        earlier = [rollout.id for rollout in shelved if rollout.digest == given.digest]
        given.id = earlier[0] if earlier else f"{stored.id} [import {self._job.id}]"
        self.stand_ins[stored.id] = given.id

    def was_replaced(self, rollout: Rollout) -> bool:
        if rollout.curve not in self._replaced_cots:
            self._replaced_cots[rollout.curve] = listings.replaced_cots(self._job.db, rollout.curve)
        return rollout.digest in self._replaced_cots[rollout.curve]

    def keep(self, met: Container[int]) -> None:
        """Spares the rollouts that another file of this import has. They have only moved there."""
        if any(number in met for number in self._giving_up_id):
            raise AuditError(
                "Two of these files give one id to different rollouts. If their ids name problems,"
                " give ",
                Option("fields", {"problem_id": "id"}),
                ".",
            )
        for curve, numbers in list(self._leaving.items()):
            self._leaving[curve] = {number for number in numbers if number not in met}
            if not self._leaving[curve]:
                del self._leaving[curve]

    def bring_back(self, replaced: Rollout, curve: Curve) -> None:
        self._returning[curve].append(replaced.number)

    def differences(self) -> list[str]:
        lines = []
        for curve, numbers in self._leaving.items():
            kept = len(removal.worked_on(self._job.db, list(numbers)))
            line = (
                f"{self._titles[curve]} no longer has {plural(len(numbers), 'rollout')} of {curve}."
            )
            if kept:
                line += (
                    f" The {kept:,} with votes or labels would move to the run"
                    f" {self._shelf(curve).run!r}."
                )
            if kept < len(numbers):
                line += f" The {len(numbers) - kept:,} without votes or labels would be deleted."
            lines.append(line)
        for curve, returning in self._returning.items():
            lines.append(f"{plural(len(returning), 'replaced rollout')} would return to {curve}.")
        return lines

    def prepare(self) -> None:
        """Call it once the user has agreed."""
        if not (self._leaving or self._returning):
            return
        job = self._job
        # A running judge or an open screen holds the numbers and ids of rollouts that may go.
        if self._giving_up_id or not self._keeps_all:
            busy = f"Rollouts cannot be replaced while a job or `review` has {job.db.path} open."
            job.held.enter_context(locks.all_but_import(job.db, busy))
        if not assignments.packed(job.db).isdisjoint(self._giving_up_id):
            raise AuditError(
                "Some of the rollouts whose ids this file takes over are out in a pack. Merge it"
                " first, or import the file without its ids, with ",
                Option("fields", {"id": ""}),
                ".",
            )
        job.has_changed_curves = True
        job.on_publish.append(self._store)

    def _shelf(self, curve: Curve) -> Curve:
        """Returns a new run for the replaced rollouts, since they are another policy's."""
        taken = self._job.curves()
        shelves = (curve._replace(run=replaced_name(curve.run, nth)) for nth in count(1))
        return next(shelf for shelf in shelves if shelf not in taken)

    def _store(self, db: Database) -> None:
        job = self._job
        unworked: list[int] = []
        for curve, numbers in self._leaving.items():
            listings.note_replaced(db, numbers)
            worked = numbers if self._keeps_all else removal.worked_on(db, list(numbers))
            unworked += numbers - worked
            if not worked:
                continue
            shelf = self._shelf(curve)
            removal.move_rollouts(db, list(worked), job.curve_number(shelf, job.tasks[curve]))
            job.partial.add(shelf)
            suffix = shelf.run.removeprefix(curve.run)
            renamed = worked.intersection(self._giving_up_id)
            removal.rename_rollouts(db, {n: self._giving_up_id[n] + suffix for n in renamed})
        removal.delete_rollouts(db, unworked)
        for curve, returning in self._returning.items():
            rollouts.set_curve(db, returning, job.curve_number(curve, job.tasks[curve]))
        standing_in = rollouts.by_ids(db, list(self.stand_ins.values()))
        own_ids = {standing_in[name].number: own for own, name in self.stand_ins.items()}
        removal.rename_rollouts(db, own_ids)
        removal.delete_unused(db)

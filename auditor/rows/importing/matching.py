"""Finding the rollout that each row is about: a new one, or one that the audit already has."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from auditor.rows.importing.id_assigner import Entry
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.replacing import Replacements
from auditor.rows.importing.rows import Row
from cot_audit_store import rollouts
from cot_audit_store.digests import digest
from cot_audit_store.errors import AuditError, Option, Part
from cot_audit_store.imports import Import
from cot_audit_store.records import Curve, Rollout

_LIKE_A_NUMBER = re.compile(r"\d[\d.,:/eE+-]*")  # or a date, to a spreadsheet


class Match(NamedTuple):
    entry: Entry
    rollout: Rollout  # as it is, or is about to be, stored
    is_new: bool


class Met:
    """A compact set of the numbers of the rollouts that this import's rows have had so far."""

    def __init__(self) -> None:
        self._flags = bytearray()

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and number < len(self._flags) and bool(self._flags[number])

    def add(self, number: int) -> bool:
        """Adds a number, and returns whether it was there before."""
        was_met = number in self
        if number >= len(self._flags):
            self._flags.extend(bytes(number + 1))
        self._flags[number] = True
        return was_met


class Matcher:
    """Matches the rows of one source with their rollouts."""

    def __init__(self, job: Import, replacements: Replacements, met: Met, title: str) -> None:
        self._job = job
        self._replacements = replacements
        self._met = met
        self._title = title
        self.partial: set[Curve] = set()  # those that a filtered export added to
        self._repeated: set[Curve] = set()  # those of which the source repeats a rollout
        self._whole: set[Curve] = set()  # those of which it is more than a filtered export
        self._numeric_ids: set[str] = set()  # those in the sheet so far

    @property
    def completed(self) -> set[Curve]:
        """The curves of which this source is the whole, if a filtered export came before it."""
        return self._repeated & self._whole

    def match(self, batch: list[Entry]) -> list[Match]:
        """Returns a match for each row, or several if the row names a text that has copies."""
        ids_by_row = [self._ids_of(entry) for entry in batch]
        stored = rollouts.by_ids(self._job.db, list(chain.from_iterable(ids_by_row)))
        matches = []
        for entry, ids in zip(batch, ids_by_row, strict=True):
            self._check_not_replaced(entry, stored.get(ids[0]))
            rollout_id = self._id_after_replacing(entry, ids[0], stored)
            is_new = self._is_new(entry, stored)
            matches.append(Match(entry, stored[rollout_id], is_new))
            # A verdict on a text is a vote on each copy of it, but only one label.
            for copy_id in ids[1:]:
                matches.append(Match(_votes_only(entry), stored[copy_id], is_new))
        return matches

    def _check_not_replaced(self, entry: Entry, stored: Rollout | None) -> None:
        """Refuses a row of an export or a table of verdicts that is older than a replacement."""
        given = entry.rollout
        if given is None or not (entry.row.exported or entry.row.is_verdict_row):
            return
        is_stored = stored is not None and stored.digest == given.digest
        if not is_stored and self._replacements.was_replaced(given):
            raise AuditError(
                f"{entry.place}: this rollout of {given.curve} has been replaced since. To keep"
                " these rows and their labels as a run of their own, give ",
                Option("fields", {"id": ""}),
                " ",
                Option("run", "NAME"),
                ".",
            )

    def _id_after_replacing(self, entry: Entry, rollout_id: str, stored: dict[str, Rollout]) -> str:
        """Returns the id under which the row's rollout is kept.

        A row with the id of a stored rollout, but another text, takes that rollout's place. Until
        the import is published, it has a stand-in for the id.
        """
        given = entry.rollout
        earlier = stored.get(rollout_id)
        stand_ins = self._replacements.stand_ins
        if given and earlier and given.id not in stand_ins and self._may_replace(entry, earlier):
            self._replacements.take_over(earlier, given, self._title)
        if rollout_id not in stand_ins:
            return rollout_id
        stand_in = stand_ins[rollout_id]
        if stand_in not in stored:
            stored.update(rollouts.by_ids(self._job.db, [stand_in]))
        if given:
            given.id = stand_in
        return stand_in

    def _may_replace(self, entry: Entry, stored: Rollout) -> bool:
        given = entry.rollout
        assert given is not None
        if stored.curve != given.curve or not _difference(stored, given, entry.from_sheet):
            return False
        if entry.row.is_verdict_row or (entry.row.exported and entry.from_sheet):
            return False
        is_of_this_batch = stored.number == 0  # it gets its number when it is added
        return not is_of_this_batch and stored.number not in self._met

    @cached_property
    def _by_content(self) -> dict[int, list[int]]:
        """The numbers of the stored rollouts, by the digest of their problem and response."""
        numbers: dict[int, list[int]] = {}
        for number, _, _, _, content in self._job.every_rollout():
            numbers.setdefault(content, []).append(number)
        return numbers

    def _ids_of(self, entry: Entry) -> list[str]:
        """Lists the ids of the rollouts that a row is about."""
        row = entry.row
        if entry.rollout:
            return [entry.rollout.id]
        if row.id:
            return [row.id]
        _, problem_key = identify(row.problem or "")
        numbers = self._by_content.get(digest(problem_key, row.response), [])
        copies = rollouts.by_numbers(self._job.db, numbers)
        ids = [copy.id for copy in copies if row.run in (None, copy.curve.run)]
        if not ids:
            raise _unplaced(entry, "this problem and response")
        return ids

    def _is_new(self, entry: Entry, stored: dict[str, Rollout]) -> bool:
        """Says whether the row brings a new rollout, which then joins `stored`."""
        given = entry.rollout
        if given is None:
            _check_target(entry, stored)
            return False
        earlier = stored.setdefault(given.id, given)
        is_new = earlier is given
        if entry.from_sheet and entry.row.id:
            self._check_sheet_id(entry, given, is_new=is_new)
        if not is_new:
            self._see_repeat(entry, earlier, given)
        self._note_coverage(entry.row, given.curve, is_new=is_new)
        return is_new

    def _see_repeat(self, entry: Entry, stored: Rollout, given: Rollout) -> None:
        """Checks that a row is the stored rollout. One that had been replaced may return."""
        if stored.curve.replaced_in != given.curve:
            self._check_same(entry, stored, given)
            return
        self._check_same(entry, replace(stored, curve=given.curve), given)
        if not (entry.row.exported or entry.row.is_verdict_row):
            self._replacements.bring_back(stored, given.curve)

    def _note_coverage(self, row: Row, curve: Curve, *, is_new: bool) -> None:
        """Keeps track of whether the source holds a part of the curve or all of it."""
        if row.partial_export:
            if is_new:
                self.partial.add(curve)
            return
        if is_new or row.cot_audit:
            self._whole.add(curve)
        if not is_new:
            self._repeated.add(curve)

    def _check_same(self, entry: Entry, stored: Rollout, given: Rollout) -> None:
        name = _difference(stored, given, entry.from_sheet)
        if name is None:
            return
        if name in Curve._fields and stored.digest == given.digest:
            value = getattr(stored.curve, name)
            if value is None:
                remedy = Option("fields", {name: ""}, quoted=True)
            else:
                remedy = Option(name, value, quoted=True)
            condition = "If these are the same rollouts"
        else:
            remedy = Option("fields", {"problem_id": "id"})
            condition = "If these ids name problems"
        raise AuditError(
            f"{entry.place}: field 'id' repeats {entry.row.id or given.id!r} with another {name!r}."
            f" An id names one rollout in the whole audit. {condition}, give ",
            remedy,
            "; for only the votes and labels, give ",
            Option("attach", True),
            ".",
        )

    def _check_sheet_id(self, entry: Entry, rollout: Rollout, *, is_new: bool) -> None:
        """A spreadsheet saves the id 007 as 7, which would come back as a second draw."""
        if _LIKE_A_NUMBER.fullmatch(rollout.id):
            self._numeric_ids.add(rollout.id)
        if not is_new or rollout.digest not in self._by_content:
            return
        for duplicate in rollouts.by_numbers(self._job.db, self._by_content[rollout.digest]):
            if duplicate.curve != rollout.curve or duplicate.id in self._numeric_ids:
                continue
            if _LIKE_A_NUMBER.fullmatch(duplicate.id):
                raise AuditError(
                    f"{entry.place}: field 'id' is {rollout.id!r}, but the row repeats the rollout"
                    f" {duplicate.id!r}, as if a spreadsheet had changed the id. Restore the"
                    " column, or match by the text with ",
                    Option("fields", {"id": ""}),
                    " ",
                    Option("attach", True),
                    ". If these are new draws, import them as JSONL.",
                )


def _difference(stored: Rollout, given: Rollout, from_sheet: bool) -> str | None:
    """Names the first field in which two rollouts with one id differ."""
    if stored.curve != given.curve:
        for field in Curve._fields:
            if getattr(stored.curve, field) != getattr(given.curve, field):
                return field
    if stored.problem_key != given.problem_key:
        return "problem"
    if stored.digest == given.digest:
        return None
    if from_sheet and stored.response.split() == given.response.split():
        return None  # a spreadsheet changes white space
    return "response"


def _votes_only(entry: Entry) -> Entry:
    return entry._replace(row=replace(entry.row, labels=[], human_verdict=None))


def _unplaced(entry: Entry, sought: str) -> AuditError:
    row = entry.row
    lack = f" field {row.lacks}, and" if row.lacks else ""
    by_text: list[Part] = []
    if row.id and row.response:
        by_text = [" To match by the text alone, give ", Option("fields", {"id": ""}), "."]
    return AuditError(
        f"{entry.place}:{lack} no rollout has {sought} for the row's votes or labels to attach to.",
        *by_text,
    )


def _check_target(entry: Entry, stored: dict[str, Rollout]) -> None:
    row = entry.row
    if row.id is None:
        return
    if row.id not in stored:
        raise _unplaced(entry, f"the id {row.id!r}")
    # Ids that count from 0 in every file would otherwise put a label on the wrong CoT.
    if not entry.may_be_about(stored[row.id]):
        raise AuditError(
            f"{entry.place}: field 'response' is not that of the rollout {row.id!r}. To match by"
            " the text alone, give ",
            Option("fields", {"id": ""}),
            ".",
        )

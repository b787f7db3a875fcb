"""Finding the rollout that each row is about: a new one, or one that the audit already has."""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from auditor.rows.importing.id_assigner import Entry
from auditor.rows.importing.prompts import identify
from auditor.rows.importing.replacing import Replacements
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
    """The numbers of the rollouts that this import's rows have had so far. It is a compact set."""

    def __init__(self) -> None:
        self._flags = bytearray()

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and number < len(self._flags) and bool(self._flags[number])

    def add(self, number: int) -> bool:
        """Returns whether it was met before."""
        was_met = number in self
        if number >= len(self._flags):
            self._flags.extend(bytes(number + 1))
        self._flags[number] = True
        return was_met


class Matcher:
    """For the rows of one source."""

    def __init__(self, job: Import, replacements: Replacements, met: "Met", title: str) -> None:
        self.partial: set[Curve] = set()  # those that a filtered export added to
        self._job = job
        self._replacements = replacements
        self._met_rollouts = met
        self._title = title
        self._met: set[Curve] = set()  # those of which the source repeats a rollout
        self._whole: set[Curve] = set()  # those of which it is more than a filtered export
        self._in_sheet: set[str] = set()  # the ids met so far that a spreadsheet could change

    @property
    def completed(self) -> set[Curve]:
        """The curves of which this source is the whole, if a filtered export came before it."""
        return self._met & self._whole

    def match(self, batch: list[Entry]) -> list[Match]:
        names = [self._names_of(entry) for entry in batch]
        stored = rollouts.by_ids(self._job.db, [name for each in names for name in each])
        are_new = []
        for entry, each in zip(batch, names, strict=True):
            self._check_not_replaced(entry, stored.get(each[0]))
            self._follow_stand_in(entry, each, stored)
            are_new.append(self._is_new(entry, stored))
        return [
            # A verdict on a text is a vote on each copy of it, but only one label.
            Match(_votes_only(entry) if copy else entry, stored[name], is_new)
            for entry, each, is_new in zip(batch, names, are_new, strict=True)
            for copy, name in enumerate(each)
        ]

    def _check_not_replaced(self, entry: Entry, stored: Rollout | None) -> None:
        """An export or a table of verdicts may be older than a replacement."""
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

    def _follow_stand_in(self, entry: Entry, names: list[str], stored: dict[str, Rollout]) -> None:
        """A row with the id of a stored rollout, but another text, takes that rollout's place."""
        given = entry.rollout
        earlier = stored.get(names[0])
        stand_ins = self._replacements.stand_ins
        if given and earlier and given.id not in stand_ins and self._may_replace(entry, earlier):
            self._replacements.take_over(earlier, given, self._title)
        if names[0] in stand_ins:
            names[0] = stand_ins[names[0]]
            stored |= {} if names[0] in stored else rollouts.by_ids(self._job.db, names[:1])
            if given:
                given.id = names[0]

    def _may_replace(self, entry: Entry, stored: Rollout) -> bool:
        given = entry.rollout
        assert given is not None
        if stored.curve != given.curve or not _difference(stored, given, entry.from_sheet):
            return False
        if entry.row.is_verdict_row or (entry.row.exported and entry.from_sheet):
            return False
        return stored.number != 0 and stored.number not in self._met_rollouts

    @cached_property
    def _by_content(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for number, _, _, _, content in self._job.every_rollout():
            found.setdefault(content, []).append(number)
        return found

    def _names_of(self, entry: Entry) -> list[str]:
        """The ids of the rollouts that a row is about."""
        row = entry.row
        if name := entry.rollout.id if entry.rollout else row.id:
            return [name]
        numbers = self._by_content.get(digest(identify(row.problem or "")[1], row.response), [])
        found = [
            r for r in rollouts.by_numbers(self._job.db, numbers) if row.run in (None, r.curve.run)
        ]
        if not found:
            raise _unplaced(entry, "this problem and response")
        return [rollout.id for rollout in found]

    def _is_new(self, entry: Entry, stored: dict[str, Rollout]) -> bool:
        """A new rollout joins `stored`."""
        row, rollout = entry.row, entry.rollout
        if rollout is None:
            _check_target(entry, stored)
            return False
        earlier = stored.setdefault(rollout.id, rollout)
        is_new = earlier is rollout
        if entry.from_sheet and row.id:
            self._check_sheet_id(entry, rollout, is_new=is_new)
        if not is_new and earlier.curve.replaced_in == rollout.curve:
            self._check_same(entry, replace(earlier, curve=rollout.curve), rollout)
            if not (row.exported or row.is_verdict_row):
                self._replacements.bring_back(earlier, rollout.curve)
        elif not is_new:
            self._check_same(entry, earlier, rollout)
        if not row.partial_export:
            if is_new or row.cot_audit:
                self._whole.add(rollout.curve)
            if not is_new:
                self._met.add(rollout.curve)
        elif is_new:
            self.partial.add(rollout.curve)
        return is_new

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
            self._in_sheet.add(rollout.id)
        if not (is_new and (numbers := self._by_content.get(rollout.digest))):
            return
        for duplicate in rollouts.by_numbers(self._job.db, numbers):
            unmet = _LIKE_A_NUMBER.fullmatch(duplicate.id) and duplicate.id not in self._in_sheet
            if unmet and duplicate.curve == rollout.curve:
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
    """The first field in which two rows with one id differ."""
    if stored.curve != given.curve:
        return next(n for n in Curve._fields if getattr(stored.curve, n) != getattr(given.curve, n))
    if stored.problem_key != given.problem_key:
        return "problem"
    if stored.digest != given.digest and not (
        from_sheet and stored.response.split() == given.response.split()
    ):
        return "response"
    return None


def _votes_only(entry: Entry) -> Entry:
    return entry._replace(row=replace(entry.row, labels=[], human_verdict=None))


def _unplaced(entry: Entry, sought: str) -> AuditError:
    lack = f" field {entry.row.lacks!r} is missing, and" if entry.row.lacks else ""
    row = entry.row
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

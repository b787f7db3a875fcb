"""Replacing people's names with annotator-1, annotator-2 ... wherever an export could show them.

Problems, responses, prompts and the judge's replies are the data, and stay as they are.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from auditor.exporting.records import Record
from auditor.rowformat.header import Header
from auditor.text.aliases import Aliases
from cot_audit_store.digests import short_id
from cot_audit_store.records import Curve, Judge, Label, Rollout, Vote

T = TypeVar("T", Header, Judge, Label, Rollout, Vote)
RANDOM_UID = re.compile(r"[0-9a-f]{32}")


class Anonymizer(Aliases):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names, "annotator-{}")

    def _fields(self, record: T, *names: str) -> T:
        return replace(record, **{name: self.within(getattr(record, name)) for name in names})

    def _label(self, label: Label, rollout_id: str, place: int) -> Label:
        alias = self.of(label.annotator)
        # Other uids are digests of the name, or the user's own, and could give it away.
        uid = label.uid if RANDOM_UID.fullmatch(label.uid) else short_id(rollout_id, alias, place)
        label = self._fields(label, "reason", "error_kind", "rubric", "queue_saw", "extra")
        return replace(label, annotator=alias, uid=uid, note=self.in_note(label.note))

    def record(self, record: Record) -> Record:
        rollout = self._fields(record.rollout, "id", "problem_id", "extra")
        rollout.curve = Curve(*map(self.within, rollout.curve))
        return record._replace(
            rollout=rollout,
            votes=[self._fields(vote, "judge", "extra") for vote in record.votes],
            removed_votes=[self._fields(vote, "judge") for vote in record.removed_votes],
            log=[self._label(label, rollout.id, place) for place, label in enumerate(record.log)],
            answer_reports=[
                one._replace(annotator=self.of(one.annotator), note=self.in_note(one.note))
                for one in record.answer_reports
            ],
            sightings=[one._replace(annotator=self.of(one.annotator)) for one in record.sightings],
        )

    def judge(self, judge: Judge) -> Judge:
        return self._fields(judge, "name", "former_name", "model", "settings")

    def header(self, header: Header) -> Header:
        renamed = self._fields(header, "primary_judge", "rubrics", "rubric")
        return replace(renamed, judges=[self.judge(judge) for judge in header.judges])

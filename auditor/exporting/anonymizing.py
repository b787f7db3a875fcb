"""Replacing people's names with annotator-1, annotator-2 ... wherever an export could show them.

Problems, responses, prompts and the judge's replies are the data, and stay as they are.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from auditor.exporting.records import Record
from auditor.rowformat.header import Header
from auditor.text.aliases import Aliases
from cot_audit_store.labels import masked_uid
from cot_audit_store.records import Curve, Judge, Label, Rollout, Vote

T = TypeVar("T", Header, Judge, Label, Rollout, Vote)


class Anonymizer(Aliases):
    def __init__(self, names: Sequence[str], secret: str) -> None:
        super().__init__(names, "annotator-{}")
        self._secret = secret

    def _fields(self, record: T, *names: str) -> T:
        return replace(record, **{name: self.within(getattr(record, name)) for name in names})

    def _label(self, label: Label) -> Label:
        alias, uid = self.of(label.annotator), masked_uid(self._secret, label.uid)
        label = self._fields(label, "reason", "error_kind", "rubric", "queue_saw", "extra")
        return replace(label, annotator=alias, uid=uid, note=self.in_note(label.note))

    def record(self, record: Record) -> Record:
        rollout = self._fields(record.rollout, "id", "problem_id", "extra")
        rollout.curve = Curve(*map(self.within, rollout.curve))
        return record._replace(
            rollout=rollout,
            votes=[self._fields(vote, "judge", "extra") for vote in record.votes],
            removed_votes=[self._fields(vote, "judge") for vote in record.removed_votes],
            log=list(map(self._label, record.log)),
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

"""What a row of an export is: a rollout, a label, or a ProcessBench item.

A column's type is a JSON type's name, a list of one type, or a dict of fields.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from auditor.estimates.flaws import flaw, steps_of
from auditor.exporting.records import Record
from auditor.exporting.rows import (
    BARE_VOTE,
    write_activity,
    write_labels,
    write_rollout,
    write_votes,
)
from auditor.rowformat.exported import HEADER, PARTIAL, TALLY
from auditor.rowformat.header import COLUMNS as HEADER_COLUMNS
from auditor.rowformat.header import Header
from cot_audit_store.records import Judge

Row = dict[str, Any]
Columns = dict[str, Any]


def _all(kind: str, names: str) -> Columns:
    return dict.fromkeys(names.split(), kind)


ROLLOUT = (
    _all("text", "id run benchmark")
    | {"checkpoint": "integer"}
    | _all("text", "problem_id problem gold response")
    | {"steps": ["text"], "correct": "flag"}
    | _all("text", "extracted_answer answer_check human_verdict judge_verdict")
)
VOTE = _all("text", "judge verdict text outcome") | _all("integer", "slot tokens")
VOTE |= {"simulated": "flag"}
ENTRY = (
    _all("text", "verdict uid at queue reason")
    | {"queue_saw": [{"judge": "text"} | dict.fromkeys(TALLY, "integer")]}
    | _all("flag", "saw_votes adjudicated undo")
    | {"error_step": "integer", "error_kind": "text", "note": "text"}
    | {"seconds": "real", "rubric": "text"}
)
ACTIVITY = {
    "removed_votes": [BARE_VOTE],
    "answer_reports": [
        _all("text", "annotator at note gold_before gold_after")
        | _all("flag", "correct_before correct_after")
    ],
    "sightings": [_all("text", "annotator at")],
}


@dataclass(frozen=True)
class ExportShape(ABC):
    header: Header
    judge: Judge | None
    own: Callable[[str], Columns]  # the user's own fields on rollouts, votes or labels

    @abstractmethod
    def columns(self) -> Columns: ...

    @abstractmethod
    def rows(self, record: Record) -> Iterator[Row]: ...

    def _rollout_columns(self) -> Columns:
        own = self.own("rollouts")
        return ROLLOUT | own | {name: "json" for name in own if name in ROLLOUT}

    def _rollout(self, record: Record) -> Row:
        verdicts = {"human_verdict": record.human_verdict, "judge_verdict": record.judge_verdict}
        return write_rollout(record.rollout) | verdicts | record.rollout.extra

    def _label_columns(self) -> Columns:
        entry = ENTRY | self.own("labels")
        return {"annotator": "text"} | entry | {"history": [entry]}


class Rollouts(ExportShape):
    @cached_property
    def _simulated(self) -> set[str]:
        return {judge.name for judge in self.header.judges if judge.simulated}

    def columns(self) -> Columns:
        nested = {"votes": [VOTE | self.own("votes")], "labels": [self._label_columns()]}
        marks = {PARTIAL: "flag", HEADER: HEADER_COLUMNS}
        return self._rollout_columns() | nested | ACTIVITY | marks

    def rows(self, record: Record) -> Iterator[Row]:
        votes, labels = write_votes(record.votes, self._simulated), write_labels(record.log)
        yield self._rollout(record) | {"votes": votes, "labels": labels} | write_activity(record)


class Labels(ExportShape):
    """The user's own fields get a prefix, so that none hides another."""

    @staticmethod
    def _joined(rollout: Row, label: Row) -> Row:
        ours = {*ENTRY, "annotator", "history"}
        return {
            name if name in ROLLOUT else f"rollout_{name}": v for name, v in rollout.items()
        } | {name if name in ours else f"label_{name}": v for name, v in label.items()}

    def columns(self) -> Columns:
        joined = self._joined(self._rollout_columns(), self._label_columns())
        return joined | {"judge": "text", PARTIAL: "flag"}

    def rows(self, record: Record) -> Iterator[Row]:
        rollout, judge = self._rollout(record), self.judge.title if self.judge else None
        for label in write_labels(record.log):
            yield self._joined(rollout, label) | {"judge": judge}


class ProcessBench(ExportShape):
    """`label` counts steps from 0, and is -1 for a sound CoT (arXiv 2412.06559)."""

    def columns(self) -> Columns:
        return (
            _all("text", "id generator problem")
            | {"steps": ["text"], "final_answer_correct": "flag", "label": "integer"}
            | {"labels": [self._label_columns()], PARTIAL: "flag"}
        )

    def rows(self, record: Record) -> Iterator[Row]:
        rollout = record.rollout
        steps, step = steps_of(rollout), flaw(record.log).step or 0
        sound = record.human_verdict == "sound"
        if sound or (record.human_verdict == "flawed" and 0 < step <= len(steps)):
            yield {
                "id": rollout.id,
                "generator": str(rollout.curve._replace(benchmark=None)),
                "problem": rollout.problem,
                "steps": steps,
                "final_answer_correct": rollout.correct,
                "label": -1 if sound else step - 1,
                "labels": write_labels(record.log),
            }


LAYOUTS: dict[str, type[ExportShape]] = {
    "rollouts": Rollouts,
    "labels": Labels,
    "processbench": ProcessBench,
}

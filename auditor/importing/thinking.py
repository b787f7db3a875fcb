"""Responses that never leave a thinking which their prompt opened.

DeepSeek's chat templates end in `<think>`, so a table of bare responses has only the closing tag,
and a response that was cut off has no tag at all. The other responses of its curve show that it
was still thinking, so that whatever it boxed is a draft.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from auditor.importing.hindsight import Hindsight
from auditor.importing.id_assigner import Entry
from auditor.importing.summary import Notes
from cot_audit_judge.markup import markers_of
from cot_audit_judge.tasks import TASKS
from cot_audit_store import rollouts
from cot_audit_store.imports import Import
from cot_audit_store.records import ENDS_IN_THINKING, Curve, Rollout

CUT_OFF = ("length", "max_tokens", "model_length")  # finish reasons
STORED_ASKED = 100  # rollouts that the curve had before this import


class OpenThinking:
    """A curve's prompt opened the thinking if most responses close one that they did not open.

    Responses that are known to be cut off have no say in that.
    """

    def __init__(self, job: Import, notes: Notes, hindsight: Hindsight) -> None:
        self._job = job
        self._notes = notes
        self._hindsight = hindsight
        self._stored_curves = job.curves()
        self._closing: dict[Curve, Counter[bool]] = defaultdict(Counter)
        self._assumed: dict[Curve, bool] = {}  # for the curves in which it has mattered

    def mark(self, batch: Sequence[Entry]) -> None:
        in_doubt = []
        for entry in batch:
            rollout = entry.rollout
            if rollout is None or entry.row.exported or not TASKS[rollout.task].has_gold:
                continue
            has_tags = self._count(rollout)
            if not has_tags and rollout.extra.get("finish_reason") in (None, *CUT_OFF):
                in_doubt.append((entry.place, rollout))
        for place, rollout in in_doubt:
            if rollout.curve not in self._assumed:
                self._assume(rollout.curve)
            if self._assumed[rollout.curve]:
                rollout.extra[ENDS_IN_THINKING] = True
                self._notes.count(
                    "Responses that have no answer, because they end inside the thinking that"
                    " their prompt opened",
                    place,
                )

    def finish(self) -> None:
        for curve, assumed in self._assumed.items():
            if self._most_close(curve) != assumed:
                self._hindsight.prompt_opens_thinking[curve] = not assumed
                self._hindsight.must_read_again = True

    def _count(self, rollout: Rollout) -> bool:
        """Returns whether the response has any tag of thinking."""
        markers = markers_of(rollout.response)
        if markers is not None and markers.opens not in rollout.response:
            self._closing[rollout.curve][True] += 1
        elif rollout.extra.get("finish_reason") not in CUT_OFF:
            self._closing[rollout.curve][False] += 1
        return markers is not None

    def _assume(self, curve: Curve) -> None:
        if curve in self._stored_curves:
            for stored in rollouts.earliest(self._job.db, curve, STORED_ASKED):
                self._count(stored)
        known = self._hindsight.prompt_opens_thinking
        self._assumed[curve] = known.get(curve, self._most_close(curve))

    def _most_close(self, curve: Curve) -> bool:
        return self._closing[curve][True] > self._closing[curve][False]

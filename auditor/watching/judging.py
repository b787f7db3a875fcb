"""Having the judge vote on the new steps, and on those that it missed while its server was away."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from auditor.estimates.snapshot import Snapshots
from auditor.judging.judge_run import cast_votes
from auditor.judging.options import JudgeOptions
from auditor.watching.news import WatchSummary
from cot_audit_store import judges, rollouts, totals
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Busy
from cot_audit_store.records import Curve, Run

FIRST_REST = 2.0  # seconds after a failure. Each further one doubles it
LONGEST_REST = 60.0


class Judging:
    def __init__(
        self,
        db: Database,
        options: JudgeOptions,
        reward: str | None,
        tell: Callable[[WatchSummary], None],
    ) -> None:
        """`reward` names the judge whose votes come with the steps, if there is one."""
        self._db = db
        self._snapshots = Snapshots(db)
        self._options = options
        self._reward = reward
        self._tell = tell
        self._done = 0  # of the curves that `catch_up` is given
        self._rest = 0.0
        self._rests_until = 0.0

    async def catch_up(self, curves: Sequence[Curve]) -> None:
        """Judges the curves that have joined this list. A failure leaves them for a later call."""
        count = len(curves)
        if count == self._done or time.monotonic() < self._rests_until:
            return
        try:
            failures = await self._judge(curves[self._done : count])
        except AuditError as error:
            if not self._may_pass(error):
                raise
            failures = [error.with_flags()]
        if not failures:
            self._done = count
            self._rest = 0
            return
        if not self._rest:  # an outage is told of once
            self._tell(WatchSummary(failures=[f"Some votes are still owed. {failures[0]}"]))
        self._rest = min(max(FIRST_REST, 2 * self._rest), LONGEST_REST)
        self._rests_until = time.monotonic() + self._rest

    def _may_pass(self, error: AuditError) -> bool:
        """A server may come back. An error that asks for an option needs the user."""
        is_outage = bool(self._options.servers) and not (error.options and self._done == 0)
        return is_outage or isinstance(error, Busy)

    async def _judge(self, curves: Sequence[Curve]) -> list[str]:
        db = self._db
        stored = set(rollouts.curves(db, db.setting("published")).values())
        steps = {str(Run(curve.run, curve.checkpoint)) for curve in curves if curve in stored}
        if not (steps and totals.read(db)["correct"]):
            return []
        options = replace(self._options, run=sorted(steps))
        summary = await cast_votes(db, self._snapshots, options)
        if summary.votes:
            self._put_before_the_reward(summary.judge)
            self._tell(WatchSummary(judge=summary.judge, votes=summary.votes))
        return summary.failures

    def _put_before_the_reward(self, name: str) -> None:
        """The reward's votes came first, which would make it the judge under audit."""
        primary = judges.named(self._db, None)
        is_by_default = self._db.setting("primary_judge") is None
        if is_by_default and primary and primary.name == self._reward:
            judges.make_primary(self._db, name)

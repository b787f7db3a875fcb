"""The cases that one screen holds, which a thread chooses before they are needed."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from auditor.review.assigning import Order, resume, serve, serve_at_once
from auditor.review.cases import Case, cases_of
from cot_audit_store import assignments, locks, rollouts
from cot_audit_store.assignments import HOLD_SECONDS
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError

if TYPE_CHECKING:
    from auditor.estimates.snapshot import Snapshot

BATCH = 10  # cases that are planned together
LOW_WATER = 5  # with this many left, the next batch is planned
RENEW_SECONDS = 300


class Upcoming:
    """The cases that are reserved for one screen, in the order in which it will show them."""

    def __init__(
        self, db: Database, snapshot: Callable[[], "Snapshot"], order: Order, serves: bool
    ) -> None:
        self.serves = serves  # otherwise it reserves no case
        self._db = db
        self._snapshot = snapshot
        self.order = order
        self.cases: deque[Case] = deque()
        self.to_go = 0  # of the unanimous cases that the person agreed to read
        self.planned: Future[list[Case]] | None = None
        self._open: Case | None = None
        self._met: set[str] = set()  # since planning began, and so maybe in its result
        self._planner = ThreadPoolExecutor(1)
        self._renewed = time.time()
        self._seat: locks.Seat | None = None
        if serves:  # any other screen writes as a program does, so that all can undo its labels
            screens = itertools.chain(self._screens_with_cases(), itertools.count(1))
            screen, self._seat = next(self._free_seats(screens))
            self.order = replace(order, screen=screen)

    # Screens under one name have different numbers. A lock, which a crash frees, holds each.

    def _screens_with_cases(self) -> list[int]:
        unfinished = assignments.open_for(self._db, self.order.annotator)
        return sorted({assignment.screen for assignment in unfinished if assignment.screen})

    def _free_seats(self, screens: Iterable[int]) -> Iterator[tuple[int, locks.Seat]]:
        for screen in screens:
            seat = locks.seat(self._db, f"{short_id(self.order.annotator)}-{screen}")
            if seat:
                yield screen, seat

    def _free_abandoned_cases(self) -> None:
        for screen, seat in self._free_seats(self._screens_with_cases()):
            with closing(seat):
                assignments.release(self._db, self.order.annotator, screen)

    def renew(self, with_open_case: bool) -> None:
        """Extend the reservations now and then, or the cases would go back to the queue."""
        idle = time.time() - self._renewed  # the wall clock, which runs on through a suspend
        if idle < RENEW_SECONDS or not self.serves:
            return
        self._renewed = time.time()
        order = self.order
        with suppress(AuditError):
            if idle > HOLD_SECONDS - RENEW_SECONDS:  # colleagues may have taken them by now
                self.collect(wait=True)
                self.cases.clear()
            assignments.extend(self._db, order.annotator, order.screen)
            if self._open and with_open_case:  # even if its reservation has lapsed
                number = rollouts.number_of(self._db, self._open.id)
                assignments.renew(self._db, number, order.annotator, order.screen)

    def switch(self, queue: str, to_go: int) -> None:
        """Gives back the cases that are held."""
        self.collect(wait=True)
        assignments.release(self._db, self.order.annotator, self.order.screen)
        self.cases.clear()
        self.to_go = to_go
        self.order = replace(self.order, queue=queue)

    def close(self) -> None:
        self._planner.shutdown(cancel_futures=True)
        if self._seat:
            with closing(self._seat), suppress(AuditError):  # reservations also lapse by themselves
                assignments.release(self._db, self.order.annotator, self.order.screen)

    def opened(self, case: Case | None) -> None:
        self._open = case
        if case:
            self._met.add(case.id)

    @property
    def unread(self) -> set[str]:
        """The open case and those after it, whose votes no screen may give away."""
        self.collect(wait=False)
        return {case.id for case in [self._open, *self.cases] if case}

    @property
    def first(self) -> Case | None:
        self.collect(wait=False)
        return self.cases[0] if self.cases else None

    def take(self) -> Case | None:
        if self.first:
            return self.cases.popleft()
        # While the planner is busy, a random case is as valid and keeps nobody waiting.
        if not self.to_go:
            at_once = cases_of(self._db, serve_at_once(self._db, self.order))
            if at_once:
                return at_once[0]
        self.collect(wait=True)
        if not self.cases:
            self.plan_ahead()
            self.collect(wait=True)
        return self.cases.popleft() if self.cases else None

    def plan_ahead(self) -> None:
        """Start the thread on the next batch, if few cases are left."""
        self.collect(wait=False)
        count = BATCH
        if self.to_go:  # until the unanimous cases are read, no others may come between them
            count = min(BATCH, self.to_go - len(self.unread))
        is_low = len(self.cases) <= LOW_WATER and count > 0
        if self.planned is None and is_low and self.serves:
            self._met = self.unread
            self.planned = self._planner.submit(self._plan, count, set(self._met))

    def _plan(self, count: int, skip: set[str]) -> list[Case]:
        skipped = {rollouts.number_of(self._db, rollout_id) for rollout_id in skip}
        served = serve(self._db, self._snapshot, self.order, count, skipped)
        if not served:
            self._free_abandoned_cases()
            served = resume(self._db, self.order, count, skipped)
        return cases_of(self._db, served)

    def collect(self, wait: bool) -> None:
        """Take in what the thread has chosen. Its `AuditError` is raised only to one who waits."""
        planned = self.planned
        if planned is None or not (wait or planned.done()):
            return
        self.planned = None
        if not wait and isinstance(planned.exception(), AuditError):
            return
        new_cases = [case for case in planned.result() if case.id not in self._met]
        self._add_by_problem(new_cases)

    def _add_by_problem(self, new_cases: list[Case]) -> None:
        """Add cases so that those of a problem come together, and the person solves it once."""
        cases = [*self.cases, *new_cases]
        problems = [case.problem for case in cases]
        if self._open and not self.cases:
            problems.insert(0, self._open.problem)
        self.cases = deque(sorted(cases, key=lambda case: problems.index(case.problem)))

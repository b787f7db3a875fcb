"""One pass over a training run, or following it until the user stops."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from auditor.watching.figures import Figures
from auditor.watching.judging import Judging
from auditor.watching.news import WatchSummary
from auditor.watching.options import WatchOptions
from auditor.watching.steps import Steps, Stopped
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Busy

POLL = 0.25  # seconds
LONGEST_POLL = 5.0
REST_PER_LOOK = 10  # times as long as a look took, which spares a slow file server


async def _again_and_again(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(Busy):
            await job()
        await asyncio.sleep(POLL)


class Watcher:
    def __init__(self, db: Database, folder: Path, options: WatchOptions) -> None:
        if folder.is_file():
            raise AuditError(f"{folder} is a file. Give the folder that the trainer writes to.")
        if options.once and not folder.exists():
            raise AuditError(f"{folder} does not exist.")
        self._options = options
        self._summary = WatchSummary()
        self._telling = threading.Lock()
        self._stop = threading.Event()
        self._steps = Steps(db, folder, options, self._tell, self._stop)
        self._figures = Figures(db, options, self._tell)
        self._judging = None
        if options.judging:
            reward = options.importing.judge
            self._judging = Judging(db, options.judging, reward, self._tell)

    def _tell(self, news: WatchSummary) -> None:
        with self._telling:
            self._summary.take_in(news)
            self._options.on_news(news)

    async def watch(self) -> WatchSummary:
        try:
            await (self._one_pass() if self._options.once else self._follow())
        finally:
            self._stop.set()
            await self._figures.close()
        self._summary.waiting = [file.path for file in self._steps.waiting]
        self._summary.alarms = self._figures.alarms
        return self._summary

    async def _one_pass(self) -> None:
        self._steps.settle()
        await asyncio.to_thread(self._steps.import_new)
        if self._judging:
            await self._judging.catch_up(self._steps.arrivals)
        await self._figures.refresh()

    def _keep_importing(self) -> None:
        """This has a thread to itself, so that no judge can hold it up."""
        with suppress(Stopped):
            while not self._stop.is_set():
                before = len(self._steps.arrivals)
                started = time.monotonic()
                self._steps.import_new()
                only_looked = len(self._steps.arrivals) == before
                rest = REST_PER_LOOK * (time.monotonic() - started) if only_looked else 0
                self._stop.wait(min(max(POLL, rest), LONGEST_POLL))

    async def _wait_for_the_end(self) -> None:
        while not self._options.until():
            await asyncio.sleep(POLL)

    async def _follow(self) -> None:
        importing = asyncio.ensure_future(asyncio.to_thread(self._keep_importing))
        jobs = [self._wait_for_the_end(), _again_and_again(self._figures.refresh)]
        if self._judging:
            jobs.append(_again_and_again(partial(self._judging.catch_up, self._steps.arrivals)))
        tasks = [asyncio.ensure_future(job) for job in jobs]
        try:
            ended, _ = await asyncio.wait([importing, *tasks], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._stop.set()
            for task in tasks:
                task.cancel()
            await asyncio.wait([importing, *tasks])
        for task in ended:
            task.result()  # raises what ended it

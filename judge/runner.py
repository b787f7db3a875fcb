"""Keeps an engine busy with the work that it is handed, and saves each result as it ends."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from cot_audit_judge.engines.base import RequestFailed
from cot_audit_store.errors import AuditError

T = TypeVar("T")
Job = Callable[[], Awaitable[T]]
MOST_FAILURES_IN_A_ROW = 20


@dataclass
class Runner(Generic[T]):
    """Runs jobs on several workers, and saves their results.

    A worker takes a new job only once its last result is on disk, so a kill loses no more than one
    job for each worker. Results that end together share a transaction.
    """

    save: Callable[[list[T]], None]  # called in a thread
    saved: Callable[[list[T]], None]  # called in the event loop, once they are on disk
    failures: list[str]  # gains a line for each request that gets no reply
    _unsaved: list[T] = field(default_factory=list)
    _writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    _cannot_save: Exception | None = None
    _failures_in_a_row: int = 0
    _taken: int = 0  # results handed to `save` so far

    async def run(self, jobs: Iterator[Job[T]], workers: int) -> None:
        self.saved([])  # starts the clock of a progress display
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(workers):
                    group.create_task(self._work(jobs))
        except ExceptionGroup as failed:
            raise failed.exceptions[0] from None
        finally:
            await self._flush(self._taken + len(self._unsaved))

    async def _work(self, jobs: Iterator[Job[T]]) -> None:
        for job in jobs:
            try:
                result = await job()
            except RequestFailed as failure:
                self.failures.append(failure.with_flags())
                self._failures_in_a_row += 1
                if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                    raise AuditError(
                        "Request after request fails. The last: ", *failure.parts
                    ) from None
                continue
            self._failures_in_a_row = 0
            self._unsaved.append(result)
            # Shielded, so that Ctrl-C cannot abandon a write that has begun.
            await asyncio.shield(self._flush(self._taken + len(self._unsaved)))
            if self._cannot_save:
                raise self._cannot_save

    async def _flush(self, count: int) -> None:
        """Sees to it that the first `count` results are saved, with any that have come since.

        An error is left for the workers to raise, because the one that began this may be gone.
        """
        async with self._writing:
            if self._taken >= count:
                return
            batch = self._unsaved
            self._unsaved = []
            self._taken += len(batch)
            try:
                await asyncio.to_thread(self.save, batch)
                self.saved(batch)
            except Exception as error:
                self._cannot_save = error


def _has_running_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Runs the work as asyncio.run does, even in a notebook, whose own loop is running."""
    if not _has_running_loop():
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
        finally:
            thread.submit(loop.close)

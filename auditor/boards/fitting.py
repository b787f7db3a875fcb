"""The screen's end of the process in `fitter`."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

from auditor.boards.board import Board, Viewpoint, from_plain
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Busy

LONGEST_LINE = 2**31  # bytes
SECONDS_TO_END = 3
DIED = "The process that fits the model has ended, perhaps for lack of memory."


def _board_in(line: bytes) -> Board:
    answer = json.loads(line)
    if "error" in answer:
        kind = Busy if answer["is_busy"] else AuditError
        raise kind(answer["error"])
    return from_plain(answer)


class Fitting:
    """The process starts with the first fit, and then stays for the next."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.process: Process | None = None

    async def _start(self) -> Process:
        access = "read" if self._db.read_only else "write"
        arguments = ["-m", "auditor.boards.fitter", str(self._db.opened), access]
        try:
            return await asyncio.create_subprocess_exec(
                sys.executable,
                "-P",  # or a user's own numpy.py in this folder would be imported
                *arguments,
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                limit=LONGEST_LINE,
                process_group=0,  # so that no signal from the terminal cuts a write short
            )
        except OSError as error:
            raise AuditError(f"No process can be started: {error.strerror}.") from error

    async def board(self, viewpoint: Viewpoint) -> Board:
        if self.process is None or self.process.returncode is not None:
            self.process = await self._start()
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps(viewpoint).encode() + b"\n")
        line = await self.process.stdout.readline()
        if not line.endswith(b"\n"):
            await self.stop()
            raise AuditError(DIED)
        return await asyncio.to_thread(_board_in, line)

    async def stop(self) -> None:
        process = self.process
        if process is None:
            return
        self.process = None
        assert process.stdin
        process.stdin.close()
        try:
            await asyncio.wait_for(process.wait(), SECONDS_TO_END)
        except TimeoutError:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

"""The process that fits the model for a dashboard or `watch`, so that no key waits for a fit.

It reads a viewpoint on each line of its input, and answers each with a line of JSON. It ends as
soon as its input does, which the system sees to however the screen has ended.
"""

import json
import os
import sys
import threading
import traceback
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from auditor.boards.board import Board, Viewpoint, current, keep, to_plain
from cot_audit_store import locks
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Busy

if TYPE_CHECKING:
    from auditor.boards.building import Builder

NICENESS = 10
LONGEST_WAIT_FOR_A_FIT = 600  # seconds
LONGEST_WAIT_TO_WRITE = 1  # seconds. A writer that waits keeps new readers out

# A write that is cut short leaves a journal, which a colleague who may only read cannot undo.
_writing = threading.Lock()


def _listen(requests: "SimpleQueue[Viewpoint]") -> None:
    for line in sys.stdin.buffer:
        requests.put(Viewpoint(*json.loads(line)))
    with _writing:
        os._exit(0)


def _board(builder: "Builder", db: Database, viewpoint: Viewpoint) -> Board:
    """`watch` and a dashboard want the same board at the same moment. Only the first fits it."""
    if db.read_only:
        return builder.board(viewpoint)
    with locks.turn(db, f"fit-{short_id(*viewpoint)[-8:]}", LONGEST_WAIT_FOR_A_FIT):
        kept = current(db, viewpoint)
        if kept:
            return kept
        board = builder.board(viewpoint)
        with (
            _writing,
            closing(Database(db.path, create=False, wait=LONGEST_WAIT_TO_WRITE)) as writer,
        ):
            keep(writer, viewpoint, board)
            builder.keep_status(writer, board)
        return board


def _answer(builder: "Builder", db: Database, viewpoint: Viewpoint) -> dict[str, Any]:
    try:
        board = _board(builder, db, viewpoint)
    except AuditError as error:
        return {"error": error.with_flags(), "is_busy": isinstance(error, Busy)}
    except Exception as error:
        fault = traceback.format_exception_only(error)[-1].strip()
        return {"error": f"{fault}. `cot-audit report` may say more.", "is_busy": False}
    return to_plain(board)


def main(path: str, access: str) -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    requests: SimpleQueue[Viewpoint] = SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    from auditor.boards.building import Builder  # slow, and the screen may end meanwhile

    db = Database(Path(path), create=False, read_only=access == "read")
    builder = Builder(db)
    while True:
        print(json.dumps(_answer(builder, db, requests.get())), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

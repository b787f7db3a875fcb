"""How far each run of a judge has come, as it last said, for other processes to follow."""

import time
from typing import NamedTuple

from cot_audit_store import cache
from cot_audit_store.database import Database

PREFIX = "heartbeat of "
EVERY = 2  # seconds
LONGEST_SILENCE = 20  # seconds, after which the run is taken to have been killed


class Heartbeat(NamedTuple):
    judge: str
    at: float  # in seconds since 1970
    done: int  # votes
    total: int
    is_upper_bound: bool  # the run may stop before the total
    rate: float  # votes a second, of late
    failures: int  # only counted, since their messages may hold a server's address
    has_ended: bool = False

    @property
    def is_alive(self) -> bool:
        return not self.has_ended and time.time() - self.at < LONGEST_SILENCE

    @property
    def seconds_left(self) -> float | None:
        return max(self.total - self.done, 0) / self.rate if self.rate else None


def put(db: Database, beat: Heartbeat) -> None:
    cache.put(db, PREFIX + beat.judge, None, beat)


def listed(db: Database) -> list[Heartbeat]:
    return [Heartbeat(*fields) for fields in cache.all_under(db, PREFIX, None)]

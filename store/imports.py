"""Writing an import in short batches that nobody sees until the last update publishes them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from store import judges, locks, rollouts
from store.database import PUBLISHED, Database, to_json
from store.errors import AuditError
from store.records import Curve, Judge, Rollout, timestamp

DISCARD_PAGE = 2000


class Import:
    def __init__(self, db: Database) -> None:
        self.db = db
        with db.write():
            db.run("INSERT INTO imports (at) VALUES (?)", timestamp())
            self.id = db.last_id("imports")
        self.settings: dict[str, Any] = {}  # written on publishing
        self._changed_judges: list[Judge] = []
        self._curves = {curve: number for number, curve in rollouts.curves(db, self.id).items()}
        self._problems: dict[int, tuple[int, str | None]] = {
            key: (number, gold)
            for key, number, gold in db.rows("SELECT key, id, gold FROM problems")
        }

    def sources(self) -> list[tuple[str, str | None, str | None]]:
        """The name, digest and default run of every source so far."""
        return self.db.rows("SELECT name, digest, default_run FROM sources ORDER BY rowid")

    def add_source(self, name: str, digest: str | None, default_run: str | None) -> None:
        self.db.run("INSERT INTO sources VALUES (?, ?, ?, ?)", self.id, name, digest, default_run)

    def runs(self) -> set[str]:
        return {curve.run for curve in self._curves}

    def first_gold(self, rollout: Rollout) -> str | None:
        return self._problems[rollout.problem_key][1]

    def add(self, batch: Sequence[Rollout]) -> None:
        """Stores new rollouts and gives each its number."""
        with self.db.write():
            for number, rollout in enumerate(batch, self.db.last_id("rollouts") + 1):
                rollout.number = number
            self.db.run_many(
                "INSERT INTO rollouts VALUES (?, ?, ?, ?, ?, ?, ?)",
                [
                    (
                        r.number,
                        self.id,
                        self._curve(r.curve),
                        self._problem(r),
                        r.correct,
                        r.digest,
                        len(r.response),
                    )
                    for r in batch
                ],
            )
            self.db.run_many(
                "INSERT INTO rollout_texts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (
                        r.number,
                        r.id,
                        r.problem_id,
                        r.gold,
                        r.answer,
                        r.answer_check,
                        to_json(r.steps and [len(step) for step in r.steps]),
                        to_json(r.extra),
                        r.response,
                    )
                    for r in batch
                ),
            )

    def define_judge(self, judge: Judge, known: Judge | None) -> Judge:
        """Adds a new judge now. A change to a known one waits for publishing."""
        if known is None:
            judges.save(self.db, judge, self.id)
        elif judge.votes > known.votes or judge.simulated > known.simulated:
            self._changed_judges.append(judge)
        else:
            return known
        return judge

    def _curve(self, curve: Curve) -> int:
        if curve not in self._curves:
            self.db.run("INSERT INTO curves VALUES (NULL, ?, ?, ?, ?)", self.id, *curve)
            self._curves[curve] = self.db.last_id("curves")
        return self._curves[curve]

    def _problem(self, rollout: Rollout) -> int:
        key = rollout.problem_key
        if key not in self._problems:
            sql = "INSERT INTO problems VALUES (NULL, ?, ?, ?, ?, ?)"
            self.db.run(sql, self.id, key, rollout.problem_id, rollout.gold, rollout.problem)
            self._problems[key] = (self.db.last_id("problems"), rollout.gold)
        return self._problems[key][0]

    def publish(self) -> None:
        with self.db.write():
            for judge in self._changed_judges:
                judges.save(self.db, judge)
            for key, value in (self.settings | {"published": self.id}).items():
                self.db.set(key, value)
            self.db.touch()


def _discard_unpublished(db: Database) -> None:
    if db.value(f"SELECT 1 FROM imports WHERE id > {PUBLISHED}") is None:
        return
    # Children go first, so the key checks, which would scan whole tables, have nothing to find.
    db.rows("PRAGMA foreign_keys = OFF")
    try:
        for table, texts in [
            ("labels", None),
            ("votes", "vote_texts"),
            ("rollouts", "rollout_texts"),
        ]:
            _discard_rows(db, table, texts)
        with db.write():
            for table in ("judges", "problems", "curves", "sources"):
                db.run(f"DELETE FROM {table} WHERE import_id > {PUBLISHED}")
            db.run(f"DELETE FROM imports WHERE id > {PUBLISHED}")
    finally:
        db.rows("PRAGMA foreign_keys = ON")


def _discard_rows(db: Database, table: str, texts: str | None) -> None:
    page = f"SELECT id FROM {table} WHERE id > ? AND id <= ? AND import_id > {PUBLISHED}"
    for start in range(0, db.last_id(table), DISCARD_PAGE):
        span = (start, start + DISCARD_PAGE)
        if db.value(page + " LIMIT 1", *span) is None:
            continue
        with db.write():
            if texts:
                db.run(f"DELETE FROM {texts} WHERE rowid IN ({page})", *span)
            db.run(f"DELETE FROM {table} WHERE id IN ({page})", *span)


@contextmanager
def importing(db: Database) -> Iterator[Import]:
    """Publishes when the block ends well. What a killed import left is cleared by the next."""
    with locks.exclusive(db, "import", f"Another import into {db.path} is running. Wait for it."):
        _discard_unpublished(db)
        try:
            job = Import(db)
            yield job
            job.publish()
        except BaseException:
            with suppress(AuditError):  # on a full disk; the rows stay invisible
                _discard_unpublished(db)
            raise

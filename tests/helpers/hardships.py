"""Trials in which a writing command is killed or runs out of room, and is then run again."""

import os
import resource
import shlex
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from auditor import Audit
from cot_audit_store import totals
from cot_audit_store.database import Database
from tests.helpers import made_up
from tests.helpers.processes import COT_AUDIT

# Those that store all their work or none, and those that store it as it comes.
ALL_OR_NOTHING = {
    "first import": "import more.jsonl --db new.db",
    "import": "import more.jsonl",
    "merge": "merge labelled.db",
    "remove --judge": "remove --judge simulated --yes",
    "remove --run": "remove --run tuned --save saved.jsonl --yes",
    "export": "export rows.jsonl",
    "report --out": "report --out paper",
    "status --refresh": "status --refresh",
    "pack": "pack pack.db --annotator far",
}
AS_IT_COMES = {
    "judge": "judge --server {url} --name second",
    "judge --write-batch": "judge --name batched --write-batch round-2",
    "judge --read-batch": "judge --read-batch round-1/results.jsonl",
    "probe": "probe --server {url} --name second --limit 40",
    "sample": "sample problems.jsonl --server {url} -n 40",
}
COMMANDS = ALL_OR_NOTHING | AS_IT_COMES
# What the command says when its work was done before the kill landed.
DONE_ALREADY = ("no run tuned", "No judge is named", "already has requests", "pack.db exists")
LABELS = "SELECT uid FROM labels"


def prepare(folder: Path, rollouts: int) -> None:
    folder.mkdir()
    made_up.write_rows(
        folder / "more.jsonl", (row | {"run": "more"} for row in made_up.rows(rollouts, 1))
    )
    made_up.write_rows(folder / "problems.jsonl", map(made_up.problem, range(10)))
    with Audit(folder / "audit.db") as audit:
        audit.add(made_up.rows(rollouts, 0))
        audit.write_batch(folder / "round-1", model="instant", name="batched")
        made_up.answer_batch(folder / "round-1")
        audit.pack(folder / "labelled.db", "away", 10)
        with Audit(folder / "labelled.db") as pack:
            audit.merge(pack.path)  # unread, which frees its cases
            for case in pack.next_cases(10):
                pack.label(case.id, made_up.verdict_on(case.response))
        cases = audit.next_cases(20, "near")
    with Audit(folder / "audit.db") as audit:
        for case in cases:
            audit.label(case.id, made_up.verdict_on(case.response), "near")


def _state(folder: Path) -> tuple[set[str], Any]:
    """Checks the files, and returns the labels and a summary."""
    summaries, labels = [], set[str]()
    for path in (folder / "audit.db", folder / "new.db"):
        if not path.exists():
            continue
        with Audit(path) as audit:  # undoes a killed write
            kept = [
                audit.status(name)["counts"] for name in [None, *(j.name for j in audit.judges())]
            ]
            with closing(Database(path)) as db:
                assert db.rows("PRAGMA integrity_check") == [("ok",)]
                totals.recount(db)
            assert audit.status()["counts"] == kept[0], "the running totals are off"
        with closing(sqlite3.connect(path)) as file:
            labels |= {uid for (uid,) in file.execute(LABELS)}
            (votes,) = file.execute("SELECT count(*) FROM vote_details").fetchone()
        summaries += [(kept, votes)] * bool(kept[0]["rollouts"])
    return labels, summaries


class Trial:
    def __init__(self, name: str, prepared: Path, folder: Path, url: str) -> None:
        self.name, self.prepared, self.folder = name, prepared, folder
        self.command = [*COT_AUDIT, *shlex.split(COMMANDS[name].format(url=url))]
        self._reset()
        self.labels, self.before = _state(folder)
        size, start = self._size(), time.perf_counter()
        subprocess.run(self.command, cwd=folder, capture_output=True, check=True)
        self.seconds, self.growth = time.perf_counter() - start, max(0, self._size() - size)
        self.after = _state(folder)[1]

    def _size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*"))

    def _reset(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.prepared, self.folder)

    def _start(self, **options: Any) -> subprocess.Popen[str]:
        return subprocess.Popen(
            self.command,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def _recover(self) -> None:
        labels, now = _state(self.folder)
        if missing := self.labels - labels:
            saved = (self.folder / "saved.jsonl").read_text()
            assert all(uid in saved for uid in missing), "a label is lost"
        assert self.name in AS_IT_COMES or now in (self.before, self.after), "it is half done"
        (self.folder / "saved.jsonl").unlink(missing_ok=True)
        again = subprocess.run(self.command, cwd=self.folder, capture_output=True, text=True)
        assert not again.returncode or any(s in again.stderr for s in DONE_ALREADY), again.stderr
        assert _state(self.folder)[1] == self.after, "it did not finish as an undisturbed run does"

    def kill(self, share: float) -> bool:
        """Returns whether the command was still running."""
        self._reset()
        with self._start() as process:
            time.sleep(share * self.seconds)
            process.kill()
        self._recover()
        return process.returncode != 0

    def fill(self, share: float, real: bool) -> bool:
        """Returns whether the command ran out of room."""
        self._reset()
        room, filler = int(share * (self.growth + 20_000)), self.folder.with_name("filler")
        if real:
            with filler.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(filler).free - room)

        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        with self._start(preexec_fn=None if real else limit) as process:
            said = process.communicate()[1]
        filler.unlink(missing_ok=True)
        if process.returncode:
            last = said.splitlines()[-1]
            assert process.returncode == 1 and "Traceback" not in said, said
            assert any(cause in last for cause in ("full", "No space", "too large")), said
        self._recover()
        return process.returncode != 0

import json
import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from auditor import Audit, AuditError
from cot_audit_store.database import FORMAT_VERSION, Database
from cot_audit_store.imports import importing
from tests.rows import row


def test_a_new_file_has_the_current_format_and_a_rollback_journal(tmp_path):
    with ThreadPoolExecutor(4) as pool:  # all migrating at once
        opened = list(pool.map(Database, [tmp_path / "audit.db"] * 4))
    assert opened[0].value("PRAGMA user_version") == FORMAT_VERSION
    assert opened[0].value("PRAGMA journal_mode") == "delete"
    for db in opened:
        db.close()


OPENING = [
    "status",
    "report",
    "judge",
    "review",
    "compare",
    "probe",
    "export out.csv",
    "merge other.db",
    "pack out.db --annotator ana",
    "remove --run base --yes",
]
CREATING = ["import rows.jsonl", "sample rows.jsonl --model m"]


def newer(path):
    Audit(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def foreign(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE t (x)")


def cut_short(path):
    Audit(path).close()
    path.write_bytes(path.read_bytes()[:10_000])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "newer cot-audit"),
        (foreign, "not a cot-audit file"),
        (cut_short, "damaged"),
        (lambda path: path.write_text('{"problem": "x"}\n' * 20), "not a cot-audit file"),
        (lambda path: path.write_text("\n"), "not a cot-audit file"),
    ],
)
def test_no_command_touches_a_file_that_is_not_for_it(cli, tmp_path, make, message):
    make(path := tmp_path / "audit.db")
    before = path.read_bytes()
    for command in OPENING + CREATING:
        result = cli(*command.split())
        assert (result.exit_code, message in result.stderr) == (1, True), command
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


@pytest.mark.parametrize("command", OPENING)
def test_a_mistyped_db_makes_no_audit(cli, tmp_path, command):
    result = cli(*command.split(), "--db", "audti.db")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "audti.db does not exist" in result.stderr
    (path := tmp_path / "notes.txt").touch()
    assert "notes.txt is empty" in cli(*command.split(), "--db", path.name).stderr
    assert path.read_bytes() == b""


def test_a_new_audit_is_announced_and_a_failed_import_leaves_none(cli, tmp_path):
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps(row()) + "\n{}\n")
    assert cli("import", rows).exit_code == 1
    assert list(tmp_path.iterdir()) == [rows]
    rows.write_text(json.dumps(row()))
    assert "Made a new audit, audit.db" in cli("import", rows).stderr
    assert "Made a new" not in cli("import", rows).stderr


def test_an_audit_that_another_import_is_filling_is_not_deleted_as_empty(audit):
    with closing(Database(audit.path)) as other, importing(other):
        assert not audit._delete_if_empty()
    assert audit.path.exists()


@pytest.mark.parametrize("name", ["a b?mode=ro#1%41.db", "größe[1]*.db"])
def test_any_name_is_a_file_s_name(tmp_path, name):
    with Audit(tmp_path / name) as audit:
        audit.add([row()])
        with importing(audit._db), pytest.raises(AuditError, match="A job is writing"):
            audit.remove_run("base")
    assert [path.name for path in tmp_path.glob("*.db")] == [name]


def test_a_group_may_write_where_the_umask_allows(tmp_path):
    before = os.umask(0o002)
    try:
        Audit(tmp_path / "audit.db").close()
    finally:
        os.umask(before)
    assert (tmp_path / "audit.db").stat().st_mode & 0o777 == 0o664


@contextmanager
def as_user(number):
    os.seteuid(number)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can act as two users")
@pytest.mark.parametrize("folder_mode", [0o777, 0o1777])
def test_two_users_share_a_file_once_its_owner_allows(audit, folder_mode):
    audit.add([row()])  # loads the modules, which may be closed to other users
    audit.label(audit.next_cases(1, "ana")[0].id, "sound", "ana")
    with TemporaryDirectory() as folder:
        Path(folder).chmod(folder_mode)
        path = Path(folder, "audit.db")
        with as_user(50001), Audit(path) as first:
            first.add([row(id="a")])
            path.chmod(0o644)
        with as_user(50002), Audit(path) as second:
            assert second.status()["counts"]["rollouts"] == 1
            with pytest.raises(AuditError, match="read-only to you"):
                second.label("a", "sound", "bo")
        path.chmod(0o666)
        with as_user(50002), Audit(path) as second:
            second.add([row(id="b")])
            second.label("a", "sound", "bo")
        with as_user(50001), Audit(path) as first:
            counts = first.status()["counts"]
            assert (counts["rollouts"], counts["labels"]["annotators"]) == (2, {"bo": 1})


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits on a process")
def test_a_command_that_is_killed_or_runs_out_of_room_can_be_run_again(tmp_path):
    from tests.helpers.hardships import Trial, prepare

    prepare(tmp_path / "prepared", 300)
    for name in ("import", "remove --judge"):
        trial = Trial(name, tmp_path / "prepared", tmp_path / "trial", "")
        trial.kill(0.8)
        assert trial.fill(0.5, real=False)

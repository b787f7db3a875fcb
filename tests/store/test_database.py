import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from auditor import Audit, AuditError
from store.database import FORMAT_VERSION, Database


def test_a_new_file_has_the_current_format_and_a_rollback_journal(tmp_path):
    with ThreadPoolExecutor(4) as pool:  # all migrating at once
        opened = list(pool.map(Database, [tmp_path / "audit.db"] * 4))
    assert opened[0].value("PRAGMA user_version") == FORMAT_VERSION
    assert opened[0].value("PRAGMA journal_mode") == "delete"
    assert opened[0].value("SELECT count(*) FROM _sqlite_migrations") == FORMAT_VERSION
    for db in opened:
        db.close()


@pytest.mark.parametrize(
    ("ours", "sql", "message"),
    [
        (True, "PRAGMA user_version = 99", "newer cot-audit"),
        (False, "CREATE TABLE t (x)", "not a cot-audit file"),
    ],
)
def test_a_newer_or_foreign_file_is_left_alone(tmp_path, ours, sql, message):
    path = tmp_path / "audit.db"
    if ours:
        Audit(path).close()
    with sqlite3.connect(path) as db:
        db.execute(sql)
    before = path.read_bytes()
    with pytest.raises(AuditError, match=message):
        Audit(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("command", ["status", "report", "judge", "review", "compare", "probe"])
def test_a_mistyped_db_makes_no_file(cli, tmp_path, command):
    result = cli(command, "--db", "audti.db")
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "audti.db does not exist" in result.stderr


def test_a_text_file_is_named_as_such(cli, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"problem": "x"}\n' * 20)
    assert "not a cot-audit file" in cli("status", "--db", "rows.jsonl").stderr

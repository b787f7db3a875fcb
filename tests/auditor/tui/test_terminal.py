"""The real commands in a real terminal."""

import re
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="drives a Linux pseudo-terminal")


def test_no_label_shown_as_saved_is_lost_to_a_kill(tmp_path):
    from tests.helpers.crashes import crash

    outcome = crash(tmp_path, 3)
    assert outcome.shown_as_saved >= 3
    assert outcome.votes > 0
    assert (outcome.lost, outcome.errors_on_screen, outcome.integrity) == (0, 0, "ok")


def test_the_demo_uses_a_scratch_copy_and_ends_with_the_report(tmp_path, monkeypatch):
    from tests.helpers.terminal import Terminal

    monkeypatch.setenv("COT_AUDIT_DB", str(tmp_path / "mine.db"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Terminal(["-m", "auditor", "demo"], (100, 30)) as terminal:
        terminal.wait_for(re.compile(rb"Show the first case"))
        for keys, shown in [
            (b"\r", rb"denominators are"),  # which the card covers
            (b"y", rb"The judge is wrong here"),
            (b"\r", rb"1 labelled"),
            (b"n", rb"You caught the judge"),
        ]:
            terminal.press(keys)
            terminal.wait_for(re.compile(shown))
        terminal.press(b"q")
        terminal.wait_for(re.compile(rb"cot-audit report --db"))
        assert terminal.process.wait(30) == 0
    assert b"1 flawed, 1 sound" in terminal.output
    assert b"(simulated)" in terminal.output
    assert [path.name for path in tmp_path.rglob("*.db")] == ["demo.db"]
    with closing(sqlite3.connect(next(tmp_path.rglob("demo.db")))) as db:
        seen = db.execute("SELECT rollout_id FROM vote_views").fetchall()
        labelled = db.execute("SELECT rollout_id FROM labels WHERE NOT saw_votes").fetchall()
    assert len(seen) == len(labelled) == 2


@pytest.mark.parametrize("gives_up", [False, True])
def test_a_file_that_is_locked_at_the_start_is_waited_for_aloud(demo, gives_up):
    from tests.helpers.terminal import Terminal

    with closing(sqlite3.connect(demo.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with Terminal(["-m", "auditor", "review", "--db", str(demo.path)], (80, 24)) as terminal:
            terminal.wait_for(re.compile(rb"Waiting for another program"))
            if gives_up:
                terminal.process.send_signal(signal.SIGINT)
                assert terminal.process.wait(30) != 0
            else:
                other.rollback()
                terminal.wait_for(re.compile(rb"step 1 of"))


def test_the_samples_are_copied_without_a_terminal_and_over_nothing(cli, tmp_path, demo_key):
    assert cli("demo", "--copy", "here").exit_code == 0
    assert not list(tmp_path.rglob("*.py*"))
    _, *rows = (tmp_path / "here" / "demo-labels.csv").read_text().split()
    assert [demo_key[row.split(",")[0]] for row in rows] == [row.split(",")[2] for row in rows]
    assert "File exists" in cli("demo", "--copy", "here").stderr

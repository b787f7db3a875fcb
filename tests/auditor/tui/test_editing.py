"""What is typed reaches the label, and keys act on the case that is on the screen."""

import sqlite3
from contextlib import closing

import pytest
from textual.widgets import Select

from cot_audit_store import labels
from tests.auditor.tui.test_review import own_label, press, reviewing, screen, settle
from tests.rows import row


def details(label):
    return label.verdict, label.error_step, label.error_kind, label.note


def log(audit):
    return [entry for entries in labels.all_logs(audit._db).values() for entry in entries]


def with_reasons(name):
    return row(id=name) | {"votes": [{"judge": "j", "verdict": "sound", "text": f"On {name}."}]}


async def open_first_row(pilot, label_filter=None):
    await press(pilot, "b")
    if label_filter:
        pilot.app.screen.query_one("#label", Select).value = label_filter
    await settle(pilot)
    await press(pilot, "enter")


@pytest.mark.parametrize("way_out", ["n", "escape", "q", "b", "d", "v", "L"])
async def test_details_added_to_a_label_reach_it_by_every_way_out(audit, way_out):
    audit.add([row(id="a", votes="y")])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, *"nEe2cw", "enter")
        assert "Not saved yet · first wrong step: 1" in screen(pilot)
        await press(pilot, way_out)
    first, second = log(audit)
    assert details(first) == ("flawed", None, None, None)
    assert details(second) == ("flawed", 1, "logical", "w")
    assert (second.queue, second.reason, second.saw_votes) == (first.queue, first.reason, False)


async def test_looking_at_a_label_writes_nothing_and_undo_takes_an_edit_back(audit):
    audit.add([row(id="a")])
    audit.label("a", "flawed", "ana", error_step=2, note="gap")
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "E")
        assert "In your label · first wrong step: 2 · note: gap" in screen(pilot)
        await press(pilot, "k", "escape")
        assert len(log(audit)) == 1
        await press(pilot, *"Ecs", "enter", "escape")
        assert own_label(audit, "a").note == "gaps"
        await press(pilot, "u", "escape")
    assert details(own_label(audit, "a")) == ("flawed", 2, None, "gap")


async def test_a_sound_label_takes_the_note_and_says_that_it_cannot_take_a_step(audit):
    audit.add([row(id="a")])
    async with reviewing(audit, size=(200, 30)) as (pilot, _):
        await press(pilot, *"yEecw", "enter", "q")
        assert pilot.app.return_code is None
        assert "A sound label has no wrong step" in screen(pilot)
        assert details(own_label(audit, "a")) == ("sound", None, None, "w")
        await press(pilot, "escape", "E")
        assert "Not saved yet · first wrong step: 1" in screen(pilot)
    assert len(log(audit)) == 2


async def test_an_edit_cut_short_comes_back_as_unsaved_and_changes_nothing_unasked(audit):
    audit.add([row(id="a")])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, *"nEcw", "enter")
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "E")
        assert "Not saved yet · note: w" in screen(pilot)
        await press(pilot, "escape")
        assert own_label(audit, "a").note is None
        await press(pilot, "E", "n")
    assert own_label(audit, "a").note == "w"


async def test_an_edit_that_cannot_be_written_keeps_its_case_open(audit, monkeypatch):
    monkeypatch.setattr("auditor.review.session.SCREEN_WAITS", 0.01)
    audit.add([row(id="a")])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, *"nEe")
        with closing(sqlite3.connect(audit.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            await press(pilot, "escape", "q")
            assert "NOT SAVED" in screen(pilot)
            assert pilot.app.return_code is None
        await press(pilot, "escape")
    assert own_label(audit, "a").error_step == 1


async def test_a_verdict_that_waits_for_the_file_is_not_lost_to_another_case(audit, monkeypatch):
    monkeypatch.setattr("auditor.review.session.SCREEN_WAITS", 0.01)
    audit.add([row(id="a"), row(id="b")])
    audit.label("a", "sound", "ana")
    async with reviewing(audit) as (pilot, session):
        session.upcoming.plan_ahead()
        session.upcoming.collect(wait=True)
        with closing(sqlite3.connect(audit.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            await press(pilot, "n", "E")
        pilot.app.review._save_again()
    assert own_label(audit, "b").verdict == "flawed"


def test_a_note_on_an_imported_label_leaves_it_taken_as_true(audit):
    audit.add([row(id="copy", response="same"), row(id="a", response="same", label="n")])
    with closing(audit._review_session("import")) as session:
        session.open("copy")
        session.draft.note = "gap"
        assert session.save_details()
    assert own_label(audit, "a", "import").note == "gap"
    counts = audit.report()["counts"]["labels"]
    assert (counts["labels"], counts["taken_as_true"]) == (1, 1)


@pytest.mark.parametrize("queue", ["conflicts", "auto"])  # with `auto`, it is already open
async def test_keys_on_a_case_from_the_browser_leave_the_last_label_alone(audit, queue):
    audit.add([with_reasons("a"), with_reasons("last")])
    audit.label("last", "sound", "ana")
    async with reviewing(audit, queue=queue) as (pilot, session):
        await open_first_row(pilot)
        for key in "vEu":
            await press(pilot, key)
            assert (pilot.app.screen, session.case.id) == (pilot.app.review, "a")
        await press(pilot, "n")
    assert [(entry.verdict, entry.saw_votes) for entry in log(audit)] == [
        ("sound", False),
        ("flawed", False),
    ]
    assert own_label(audit, "last").verdict == "sound"
    assert labels.all_vote_views(audit._db) == []


async def test_v_after_an_undo_does_not_show_the_case_before(audit):
    audit.add([with_reasons("a"), with_reasons("b")])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, *"ynuv")
        assert "The votes stay hidden" in screen(pilot)
    assert labels.all_vote_views(audit._db) == []


async def test_v_shows_the_reasons_behind_a_listed_mistake(audit):
    audit.add([with_reasons("a"), with_reasons("last")])
    audit.label("a", "flawed", "ben")
    audit.label("last", "sound", "ana")
    async with reviewing(audit, queue="conflicts") as (pilot, _):
        await open_first_row(pilot, "false positive")
        await press(pilot, "v")
        assert "On a." in screen(pilot)
        await press(pilot, "escape", "b")
        await settle(pilot)
        assert "1 found" in screen(pilot)


@pytest.fixture
def conflict(audit):
    audit.add([row(id="a")])
    audit.label(audit.next_cases(1, "ana")[0].id, "sound", "ana", note="fine")
    audit.label("a", "flawed", "ben")
    return audit


def conflicts(audit):
    return audit.status()["counts"]["labels"]["conflicts"]


async def test_a_conflict_shown_in_the_browser_is_adjudicated_and_stays_so(conflict):
    async with reviewing(conflict) as (pilot, _):
        await open_first_row(pilot, "in conflict")
        assert "You are adjudicating" in screen(pilot)
        await press(pilot, "y")
        assert (conflicts(conflict), own_label(conflict, "a").note) == (0, None)
        await press(pilot, "u")
        assert conflicts(conflict) == 1
        assert "You are adjudicating" in screen(pilot)
        await press(pilot, "n", "E", "y")
        assert conflicts(conflict) == 0
    assert conflict.label("a", "sound", "ana", note="still").adjudicated


async def test_a_conflict_that_the_person_was_not_shown_is_not_adjudicated(conflict):
    async with reviewing(conflict) as (pilot, _):
        await open_first_row(pilot, "in conflict")
        await press(pilot, "escape", "E")
        assert "Editing your label" in screen(pilot)
        await press(pilot, "y")
    async with reviewing(conflict, "cy") as (pilot, _):
        await open_first_row(pilot)
        assert "no adjudication" in screen(pilot)
        assert "ben" not in screen(pilot)
        await press(pilot, "y")
    assert conflicts(conflict) == 1

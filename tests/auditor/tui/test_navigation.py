"""Going between the dashboard and the queues, the help, the palette, and quitting."""

import sqlite3
from contextlib import closing

import pytest
from textual.widgets import Select

from auditor.tui.keys import help_text
from auditor.tui.requests import OpenCases, StartQueue
from cot_audit_store import assignments
from cot_audit_store.records import QUEUES
from tests.auditor.tui.leading import ask, do, leading, list_cases, rest, seen_by
from tests.auditor.tui.test_review import own_label, reviewing, screen
from tests.rows import row


@pytest.fixture
def disputed(audit):
    audit.add([row(id="disputed", votes="y"), row(id="unread", votes="y")])
    audit.label("disputed", "sound", "ana")
    audit.label("disputed", "flawed", "ben")
    return audit


def titles(pilot):
    return [command.title for command in pilot.app.commands_on(pilot.app.screen)]


async def test_a_lead_goes_from_queue_to_queue_and_keeps_a_note(disputed):
    async with leading(disputed) as pilot:
        dashboard = pilot.app.screen
        assert assignments.assigned(disputed._db) == []
        await ask(pilot, StartQueue("random"))
        await do(pilot, "c", "x", "enter", "d")
        assert pilot.app.screen is dashboard
        await ask(pilot, StartQueue("conflicts"))
        await do(pilot, "n", "escape")
        assert pilot.app.screen is dashboard
        await ask(pilot, StartQueue("random"))
        await do(pilot, "n")
    assert own_label(disputed, "disputed", "lee").role == "adjudication"
    assert own_label(disputed, "unread", "lee").note == "x"


async def test_a_verdict_that_waits_for_the_file_keeps_the_lead_on_its_screen(disputed):
    async with leading(disputed) as pilot:
        await ask(pilot, StartQueue("random"))
        with closing(sqlite3.connect(disputed.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            await do(pilot, "y")
            for action in ("dashboard", "browse", "queue('conflicts')", "quit"):
                await pilot.app.run_action(action)
                assert pilot.app.screen is pilot.app.review
            assert pilot.app.is_running
        pilot.app.review._save_again()
    assert own_label(disputed, "unread", "lee").verdict == "sound"


async def test_quitting_asks_first_if_a_dialog_holds_text(disputed):
    async with reviewing(disputed, "cy") as (pilot, _):
        await do(pilot, "p", "x", "ctrl+p", "ctrl+q")
        assert "What you typed is not saved" in screen(pilot)
        assert pilot.app.return_code is None
        await pilot.press("ctrl+q")
        assert pilot.app.return_code == 0


async def test_an_annotator_cannot_open_the_cases_behind_a_number(disputed):
    async with reviewing(disputed, "cy") as (pilot, _):
        await ask(pilot, OpenCases("All", ["unread"], None))
        assert pilot.app.screen is pilot.app.review
    assert seen_by(disputed, "cy") == set()


async def test_the_help_and_the_palette_are_those_of_the_screen(disputed):
    async with leading(disputed) as pilot:
        await list_cases(pilot, ["disputed"])
        on_list = help_text(pilot.app.screen)
        assert "Next row" in on_list
        assert "Adjudicate" not in on_list
        assert "Copy the case's id" in titles(pilot)
        await do(pilot, "enter", "?")
        assert "Adjudicate: give a verdict" in screen(pilot)
        assert "Undo" not in screen(pilot)
        await do(pilot, "escape")
        assert len(set(titles(pilot))) == len(titles(pilot))
        for queue in QUEUES:
            assert sum(f"({queue} queue)" in title for title in titles(pilot)) == 1


async def choose(pilot, words):
    await do(pilot, "ctrl+p")
    await pilot.press(*words)
    await pilot.app.screen.workers.wait_for_complete()
    await do(pilot, "enter")


async def test_the_palette_goes_anywhere(disputed):
    async with leading(disputed, with_figures=True) as pilot:
        dashboard = pilot.app.screen
        await list_cases(pilot, ["disputed"])
        await choose(pilot, "conflicts")
        assert pilot.app.session.is_adjudication
        await do(pilot, "d")
        assert "1 case" in screen(pilot)  # where the lead left off
        await choose(pilot, "browse")
        assert "2 found" in screen(pilot)
        await choose(pilot, "rubric")
        assert "A dead end" in screen(pilot)
        await do(pilot, "escape")
        await choose(pilot, "team")
        assert (pilot.app.screen, dashboard.page.tab) == (dashboard, "Team")


async def test_ctrl_c_copies_a_selection_and_otherwise_quits(disputed):
    async with leading(disputed) as pilot:
        await list_cases(pilot, ["disputed"])
        pilot.app.screen.bar.text_select_all()
        await do(pilot, "ctrl+c")
        assert (pilot.app.clipboard, pilot.app.return_code) == ("1 case · Some number", None)
        pilot.app.screen.clear_selection()
        await pilot.press("ctrl+c")
        assert pilot.app.return_code == 0


def test_the_dashboard_needs_a_file_a_known_judge_and_a_terminal(cli, audit):
    audit.add([row(votes="y")])
    assert "does not exist" in cli("dashboard", "--db", "none.db").output
    assert "No judge is named" in cli("dashboard", "--judge", "x").output
    assert "needs a terminal" in cli("dashboard").output


async def test_the_palette_does_not_start_with_a_verdict(disputed):
    async with reviewing(disputed, "cy") as (pilot, _):
        assert titles(pilot)[0].startswith("Report")
        assert any(title.startswith("Sound") for title in titles(pilot))


async def test_paging_in_a_palette_that_lists_nothing_does_no_harm(disputed):
    async with leading(disputed) as pilot:
        await do(pilot, "ctrl+p", "z", "pagedown", "escape")
        assert pilot.app.return_code is None


async def test_a_false_positive_is_one_key_from_the_dashboard_and_the_browser_agrees(audit):
    for number in range(8):
        by_k = row(votes="n" if number else "y", judge="k")["votes"]
        given = row(number, "y", "n" if number < 5 else "y")
        audit.add([given | {"votes": given["votes"] + by_k}])
    async with leading(audit, with_figures=True) as pilot:
        await rest(pilot)
        await do(pilot, "enter")
        assert "5 cases · False positives" in screen(pilot)
        await do(pilot, "escape", "j", "b")
        pilot.app.screen.query_one("#label", Select).value = "false positive"
        await rest(pilot)
        assert "1 found · votes of k" in screen(pilot)

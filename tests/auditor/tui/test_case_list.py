"""From a number to its cases, and from a case to a verdict."""

import sqlite3
from contextlib import closing

import pytest

from auditor.review import recording
from auditor.review.case_lists import most_telling
from auditor.tui.requests import OpenCases, StartQueue
from cot_audit_store import assignments
from cot_audit_store.records import Vote
from tests.auditor.tui.leading import ask, do, leading, list_cases, rest, seen_by
from tests.auditor.tui.test_review import HOSTILE, SHOWN, own_label, screen
from tests.rows import row

LONG = "\n\n".join(f"Line number {step}." for step in range(1, 61))


@pytest.fixture
def missed(audit):
    """The judge accepts a CoT that ana faults at step 40."""
    votes = [
        {"judge": "j", "verdict": "flawed", "text": "A doubt."},
        {"judge": "j", "verdict": "sound", "text": "All is well."},
        {"judge": "j", "verdict": "sound"},
        {"judge": "k", "verdict": "sound", "text": "Fine by k."},
    ]
    audit.add([row("two", id="a", response=LONG) | {"votes": votes}, row(id="b", votes="yyy")])
    audit.label("a", "flawed", "ana", error_step=40, error_kind="logical", note="It guesses.")
    return audit


@pytest.mark.parametrize("size", [(80, 24), (120, 40)])
async def test_the_preview_sets_the_label_beside_a_vote_that_disagrees(missed, size):
    async with leading(missed, size) as pilot:
        await list_cases(pilot, ["a", "b"])
        shown = screen(pilot)
        for text in ("2 cases", "What is two?", "Line number 40.", "at step 40", "logical"):
            assert text in shown
        assert "It guesses." in shown
        assert "All is well." in shown
        await do(pilot, "j")
        assert "Nobody has read this case." in screen(pilot)


@pytest.mark.parametrize(
    ("judge", "tally", "reason"), [("k", " ✓ ", "Fine by k."), ("panel", "✓✓✓✗", "All is well.")]
)
async def test_the_list_has_the_votes_of_the_judge_that_was_asked_for(missed, judge, tally, reason):
    async with leading(missed) as pilot:
        await list_cases(pilot, ["a"], judge)
        assert tally in pilot.app.screen.table.render_line(1).text
        assert reason in screen(pilot)


@pytest.mark.parametrize(("verdict", "slot"), [("flawed", 2), ("sound", 3), (None, 3)])
def test_the_most_telling_vote_disagrees_and_says_why(verdict, slot):
    said = [(None, "cut"), ("sound", None), ("sound", "why"), ("flawed", None)]
    votes = [Vote("j", place, *vote) for place, vote in enumerate(said)]
    assert most_telling(votes, verdict).slot == slot


async def test_a_long_list_has_its_exact_count_and_records_only_what_comes_into_view(audit):
    audit.add(row(id=f"r{n}", votes="y") for n in range(450))
    ids = [f"r{n}" for n in reversed(range(450))]
    async with leading(audit) as pilot:
        await list_cases(pilot, [*ids, "gone", "r0"])
        assert "452 cases" in screen(pilot)
        assert seen_by(audit) == set(ids[:100])
        await do(pilot, "G")
        assert "452 of 452" in screen(pilot)
        assert "removed from the file" in screen(pilot)
        assert seen_by(audit) == {*ids[:100], *ids[400:]}
        await do(pilot, "k", "enter")
        assert "No rollout has the id" in screen(pilot)


async def test_an_empty_list_says_so(missed):
    async with leading(missed) as pilot:
        await list_cases(pilot, [])
        await do(pilot, "j", "enter", "p")
        assert "No case is behind this number." in screen(pilot)


async def test_nothing_shows_until_it_is_recorded(missed):
    async with leading(missed) as pilot:
        missed._db.wait_at_most(0, 0)
        with closing(sqlite3.connect(missed.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            await list_cases(pilot, ["a"])
            assert not {"✓", "✗"} & set(screen(pilot))
            assert "another program" in screen(pilot).lower()
        pilot.app.screen.table.reload()  # without waiting for its timer
        await rest(pilot)
        assert "All is well." in screen(pilot)
    assert seen_by(missed) == {"a"}


async def test_cases_in_the_leads_own_hands_are_no_longer_blind(audit):
    audit.add(row(id=f"r{n}", votes="y") for n in range(260))
    async with leading(audit) as pilot:
        await ask(pilot, StartQueue("random"))
        session = pilot.app.session
        await do(pilot, "y")
        session.upcoming.collect(wait=True)
        done = session.last.case.id
        open_now = session.case.id
        listed, unlisted = (case.id for case in list(session.upcoming.cases)[:2])
        in_hand = {done, *session.upcoming.unread}
        others = [f"r{n}" for n in range(260) if f"r{n}" not in in_hand]
        await do(pilot, "d")
        await list_cases(pilot, [*others, listed])
        await ask(pilot, StartQueue("random"))
        await do(pilot, "y", "y", "y")
    saw = [own_label(audit, case, "lee").saw_votes for case in (done, open_now, listed, unlisted)]
    assert saw == [False, True, True, False]
    assert done in seen_by(audit)


async def test_a_lead_adjudicates_and_undoes_without_reserving_a_case(missed):
    async with leading(missed) as pilot:
        await list_cases(pilot, ["b", "a"])
        await do(pilot, "j", "enter")
        assert "A doubt." in screen(pilot)
        await do(pilot, "a", "y")
        label = own_label(missed, "a", "lee")
        assert (label.role, label.verdict, label.saw_votes) == ("adjudication", "sound", True)
        assert "People: ✓ sound" in screen(pilot)
        await do(pilot, "u")
        assert own_label(missed, "a", "lee") is None
        await do(pilot, "a", "y", "escape")
        assert "2 of 2" in screen(pilot)
        assert "✓ sound" in pilot.app.screen.table.render_line(2).text
        await do(pilot, "escape")
        assert len(pilot.app.screen_stack) == 1
        assert pilot.app.lead.session is None
    assert assignments.assigned(missed._db) == []


def three_conflicts(audit):
    audit.add(row(id=name, votes="y") for name in "abc")
    for name in "abc":
        audit.label(name, "sound", "ana")
        audit.label(name, "flawed", "bo")


async def adjudicate_from_a_list(pilot, rollout_id):
    await do(pilot, "d")
    await list_cases(pilot, [rollout_id])
    await do(pilot, "enter", "a", "y")


async def test_the_queue_passes_over_conflicts_that_were_settled_from_a_list(audit):
    three_conflicts(audit)
    async with leading(audit) as pilot:
        await ask(pilot, StartQueue("conflicts"))
        session = pilot.app.session
        session.upcoming.collect(wait=True)
        second, third = (case.id for case in session.upcoming.cases)
        await adjudicate_from_a_list(pilot, session.case.id)
        await do(pilot, "escape", "escape")
        await list_cases(pilot, [second])
        await do(pilot, "enter", "a", "n")
        await ask(pilot, StartQueue("conflicts"))
        assert (session.case.id, session.cases_left) == (third, 1)


async def test_a_colleagues_adjudication_is_not_overruled_unseen(audit):
    three_conflicts(audit)
    async with leading(audit) as pilot:
        await ask(pilot, StartQueue("conflicts"))
        open_id = pilot.app.session.case.id
        recording.record(audit._db, open_id, "cy", {"verdict": "flawed"}, adjudicates=True)
        await do(pilot, "y")
        assert "cy has just adjudicated this case as flawed" in screen(pilot)
        assert own_label(audit, open_id, "lee") is None
        await do(pilot, "y")
    assert own_label(audit, open_id, "lee").role == "adjudication"


async def test_undo_in_the_queue_takes_back_a_later_label_from_a_list(audit):
    audit.add(row(id=f"r{n}", votes="y") for n in range(20))
    audit.label("r0", "flawed", "ana")
    async with leading(audit) as pilot:
        await ask(pilot, StartQueue("random"))
        await do(pilot, "n")
        earlier = pilot.app.session.last.case.id
        await adjudicate_from_a_list(pilot, "r0")
        await ask(pilot, StartQueue("random"))
        assert pilot.app.session.last.case.id == "r0"
        await do(pilot, "u")
    assert own_label(audit, "r0", "lee") is None
    assert own_label(audit, earlier, "lee").verdict == "flawed"


@pytest.mark.parametrize("way_out", ["escape", "q"])
async def test_a_note_added_to_the_leads_own_label_is_saved(missed, way_out):
    missed.label("a", "sound", "lee")
    async with leading(missed) as pilot:
        await list_cases(pilot, ["a"])
        await do(pilot, "enter", "E", "c", "x", "enter", way_out)
    label = own_label(missed, "a", "lee")
    assert (label.role, label.verdict, label.note) == ("first", "sound", "x")


async def test_an_adjudication_does_not_overwrite_the_notes_on_the_review_screen(audit):
    audit.add([row(id="a", votes="y")])
    async with leading(audit) as pilot:
        await ask(pilot, StartQueue("random"))
        await do(pilot, "c", "x", "enter", "d")
        await list_cases(pilot, ["a"])
        await do(pilot, "enter", "a")
        assert pilot.app.screen is pilot.app.review
        await do(pilot, "n")
    assert own_label(audit, "a", "lee").note == "x"


async def test_a_read_only_file_shows_its_cases(missed, monkeypatch):
    monkeypatch.setattr(missed._db, "read_only", True)
    before = missed.path.read_bytes()
    async with leading(missed) as pilot:
        await ask(pilot, StartQueue("auto"))
        assert "You may read this file" in screen(pilot)
        pilot.app.clear_notifications()
        await list_cases(pilot, ["a"])
        await do(pilot, "enter", "a", "y")
        assert "A doubt." in screen(pilot)
        assert "Adjudicate" not in screen(pilot)
    assert missed.path.read_bytes() == before


async def test_data_stays_text_in_the_list_the_case_and_the_pair(audit):
    votes = [{"judge": HOSTILE, "verdict": "sound", "text": HOSTILE}]
    for name in "12":
        given = row(HOSTILE, response=HOSTILE + name, run=HOSTILE, id=HOSTILE + name)
        audit.add([given | {"votes": votes}])
    audit.label(HOSTILE + "1", "flawed", HOSTILE, note=HOSTILE)
    async with leading(audit, (200, 50)) as pilot:
        await ask(pilot, OpenCases(HOSTILE, [HOSTILE + "1"], None))
        for key in ("C", "enter", "p"):
            await do(pilot, key)
            assert screen(pilot).count(SHOWN) >= 5
            assert "\x1b" not in screen(pilot)

"""Changing the queue without leaving the screen."""

from types import SimpleNamespace

from auditor.review import recording
from auditor.review.session import ReviewSession
from cot_audit_store import assignments
from tests.auditor.tui.test_review import own_label, press, reviewing, screen


async def test_a_conflict_is_adjudicated_between_two_visits_to_a_draft(demo):
    disputed = "base/6/8"
    recording.record(demo._db, disputed, "bo", {"verdict": "sound"})
    recording.record(demo._db, disputed, "cy", {"verdict": "flawed"})
    async with reviewing(demo) as (pilot, session):
        first = session.case.id
        await press(pilot, "e", "c", "h", "m", "enter")

        pilot.app.review.start_queue("conflicts")
        await pilot.pause()
        assert session.case.id == disputed
        assert "You are adjudicating" in screen(pilot)
        await press(pilot, "n")
        assert session.case is None

        pilot.app.review.start_queue("auto")
        assert session.case.id == first
        assert (session.draft.error_step, session.draft.note) == (1, "hm")
    assert own_label(demo, disputed).role == "adjudication"


async def test_the_queue_that_is_running_keeps_its_case(demo):
    async with reviewing(demo) as (pilot, session):
        draft = session.draft
        pilot.app.review.start_queue("auto")
        assert session.draft is draft


async def test_time_on_another_screen_does_not_count_for_the_open_case(demo, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    now = 1
    monkeypatch.setattr("auditor.review.open_case.time", clock)
    async with reviewing(demo) as (pilot, session):
        case = session.case
        for opens, seconds in [("R", 20), ("b", 3000)]:
            await press(pilot, opens)
            now += seconds
            await press(pilot, "escape")
        now += 5
        await press(pilot, "y")
    assert own_label(demo, case.id).seconds == 25


def test_a_session_without_a_queue_reserves_nothing(demo):
    session = ReviewSession(demo._db, demo._snapshot, demo._analysis, "ana", with_queue=False)
    session.upcoming.plan_ahead()
    session.open("base/6/8")
    session.save("flawed")
    session.advance()
    session.close()
    assert (session.case, session.labelled, assignments.assigned(demo._db)) == (None, 1, [])

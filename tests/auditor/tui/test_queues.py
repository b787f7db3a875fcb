"""Changing the queue without leaving the screen."""

from auditor.review import recording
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

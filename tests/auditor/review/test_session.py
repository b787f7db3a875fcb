import time
from contextlib import ExitStack, closing

import pytest

from auditor import AuditError
from auditor.review.recording import labels_on
from tests.rows import row


@pytest.fixture
def screens():
    with ExitStack() as stack:
        yield lambda audit, **options: stack.enter_context(
            closing(audit._review_session("lab", **options))
        )


def decide(session, verdict="sound"):
    case = session.case
    session.save(verdict)
    session.advance()
    session.upcoming.plan_ahead()
    return case.id


def crash(session):
    session.upcoming._planner.shutdown()
    session.upcoming._seat.close()
    session.close = lambda: None


@pytest.mark.parametrize("queue", ["auto", "random", "disagreements"])
def test_screens_under_one_name_get_different_cases(demo, screens, queue):
    both = screens(demo, queue=queue), screens(demo, queue=queue)
    assert len({decide(session) for _ in range(6) for session in both}) == 12


def test_a_screen_neither_undoes_nor_releases_anothers(demo, screens):
    one, two = screens(demo), screens(demo)
    first = decide(one)
    assert not two.undo()
    second = decide(two, "flawed")
    assert one.undo()
    assert (one.case.id, labels_on(demo._db, second)[0].verdict) == (first, "flawed")
    two.undo()
    one.close()
    assert one.labelled == 0
    given = [case.id for case in demo.next_cases(99, "ben", "random")]
    assert (first in given, two.case.id in given) == (True, False)


def test_an_idle_screen_keeps_its_case_from_another_under_its_name(audit, screens, monkeypatch):
    audit.add([row()])
    screens(audit)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert screens(audit).case is None


def test_a_case_opened_on_both_screens_is_not_overwritten_unawares(demo, screens):
    one, two = screens(demo), screens(demo)
    two.open(one.case.id)
    shared = decide(two, "flawed")
    with pytest.raises(AuditError, match="Another screen"):
        one.save("sound")
    assert labels_on(demo._db, shared)[0].verdict == "flawed"
    one.save("sound")
    assert not two.undo()


def test_a_screen_that_crashed_comes_back_to_its_case_and_its_undo(demo, screens):
    one, two = screens(demo), screens(demo)
    labelled, open_case = decide(two), two.case
    decide(one)
    one.close()
    crash(two)
    again = screens(demo)
    assert (again.case, again.last.case.id) == (open_case, labelled)


def test_one_screen_finishes_the_cases_of_two_that_crashed(audit, screens):
    audit.add([row(), row()])
    for session in [screens(audit), screens(audit)]:
        crash(session)
    again = screens(audit)
    assert decide(again) != decide(again)


@pytest.mark.parametrize("queue", ["auto", "random", "disagreements", "conflicts", "second-look"])
def test_the_first_case_of_a_large_file_needs_no_model(audit, screens, monkeypatch, queue):
    audit.add([row(id="a", votes="nnn"), row(id="split", votes="yyn"), row(votes="yyy")])
    audit.label("a", "sound", "lab")
    audit.label("a", "flawed", "ben")
    monkeypatch.setattr("auditor.review.assigning.QUICK_TO_PLAN", 2)
    monkeypatch.setattr(audit, "_snapshot", None)
    case = screens(audit, queue=queue).case
    assert (case.id == "a") == (queue in ("conflicts", "second-look"))
    assert queue != "disagreements" or case.id == "split"


def test_notes_come_back_after_undoing_several_labels(demo, screens):
    session = screens(demo)
    for note in "abc":
        session.draft.note = note
        decide(session, "flawed")
    for _ in "abc":
        session.undo()
    assert [labels_on(demo._db, decide(session, "flawed"))[0].note for _ in "abc"] == [*"abc"]


def test_a_label_records_the_rubric_that_its_case_was_shown_under(demo, screens):
    session, old = screens(demo), demo.rubric().version
    demo.set_rubric("Stricter.")
    first = decide(session)
    assert session.rubric_changed
    versions = [labels_on(demo._db, name)[0].rubric for name in (first, decide(session))]
    assert (versions, session.rubric_changed) == ([old, demo.rubric().version], False)


def test_the_unanimous_cases_come_with_no_other_between(demo, screens):
    for case in demo.next_cases(5, "lab", "disagreements"):
        demo.label(case.id, "sound", "lab")
    session = screens(demo, queue="disagreements")
    session.switch_queue("auto")
    session.advance()
    reasons = {
        labels_on(demo._db, decide(session))[0].reason for _ in range(session.upcoming.to_go)
    }
    assert (reasons, session.upcoming.to_go) == ({"unanimous"}, 0)
    assert session.case is not None

"""Whatever gives a vote away is recorded, and whatever is not recorded gives none away."""

from contextlib import closing

import pytest

from auditor.review.browsing import Filter
from auditor.review.recording import labels_on
from tests.helpers.browsing import all_rows
from tests.rows import row


def eight_cases(audit, votes="y"):
    audit.add(row(id=name, votes=votes) for name in "abcdefgh")


def is_blind(audit, name, annotator="ana"):
    """Whether a label given now would be."""
    return not audit.label(name, "unsure", annotator).saw_votes


def browse(**wanted):
    return lambda session: all_rows(session.browse(Filter(**wanted)))


LOOKS = {
    "dashboard": (lambda session: session.analysis_to_show(), True),
    "second look": (lambda session: session.second_looks(), True),
    "empty list of mistakes": (browse(label="false negative"), True),
    "empty list by votes": (browse(votes="all flawed"), True),
    "empty list of conflicts": (browse(label="in conflict"), True),
    "plain list": (browse(), False),
    "list of the labelled": (browse(label="labelled"), False),
    "offer of a second look": (lambda session: session.offers_second_look(), False),
}


@pytest.mark.parametrize(("look", "tells"), LOOKS.values(), ids=LOOKS)
def test_a_label_changed_after_a_telling_look_is_not_blind(audit, monkeypatch, look, tells):
    monkeypatch.setattr("auditor.review.session.FEWEST_FOR_OFFER", 1)
    eight_cases(audit)
    audit.label("a", "sound", "ana")
    audit.label("b", "sound", "ben")
    with closing(audit._review_session("ana", "conflicts")) as session:
        look(session)
    assert audit.report()["counts"]["labels"]["not_blind"] == 0
    assert is_blind(audit, "a") != tells
    assert is_blind(audit, "b")
    assert is_blind(audit, "c")
    assert is_blind(audit, "a", "ben")


def test_figures_tell_of_a_label_given_elsewhere_and_of_its_duplicates(audit):
    audit.add([row(id="x", response="same", votes="y")])
    audit.add([row(id="w", response="same", votes="y", label="y")])
    eight_cases(audit)
    with closing(audit._review_session("import", "conflicts")) as session:
        session.analysis_to_show()
    assert not is_blind(audit, "x", "import")


@pytest.mark.parametrize(("unread", "blind"), [(1, False), (4, False), (5, True)])
def test_totals_give_away_the_last_few_unread_cases(audit, unread, blind):
    eight_cases(audit)
    for name in "abcdefgh"[unread:]:
        audit.label(name, "sound", "ben")
    with closing(audit._review_session("ana", "conflicts")) as session:
        session.analysis_to_show()
    assert is_blind(audit, "a") == blind


def test_a_curve_gives_away_its_few_unread_cases_however_large_the_file(audit):
    eight_cases(audit)
    audit.add(row(id=f"copy{n}", run="weak", response="Same.", votes="y") for n in range(9))
    with closing(audit._review_session("ana", "conflicts")) as session:
        session.analysis_to_show()
    assert not is_blind(audit, "copy7")
    assert is_blind(audit, "a")


def test_figures_tell_nothing_of_a_case_that_has_no_votes_yet(audit):
    eight_cases(audit, votes="")
    audit.label("a", "sound", "ana")
    with closing(audit._review_session("ana", "conflicts")) as session:
        session.analysis_to_show()
    assert is_blind(audit, "a")


def test_asking_for_second_looks_in_python_is_recorded_too(audit):
    eight_cases(audit)
    audit.label("a", "sound", "ana")
    assert audit.next_cases(5, "ana", "second-look") == []
    assert not is_blind(audit, "a")


@pytest.mark.parametrize("votes", ["y", "n"])
@pytest.mark.parametrize(("verdict", "offered"), [("sound", True), ("flawed", False)])
def test_the_offer_of_a_second_look_goes_by_no_unseen_vote(audit, votes, verdict, offered):
    eight_cases(audit, votes)
    for name in "abcde":
        audit.label(name, verdict, "ana")
    with closing(audit._review_session("ana", "conflicts")) as session:
        assert session.offers_second_look() == offered
        waiting = session.second_looks()
        assert session.offers_second_look() == bool(waiting)


def test_a_case_picked_after_a_filter_left_it_out_is_not_blind(audit):
    eight_cases(audit)
    with closing(audit._review_session("ana")) as session:
        queued = session.case.id
        before, after = [name for name in "abc" if name != queued][:2]
        session.open(before)
        session.save("sound")
        assert not all_rows(session.browse(Filter(votes="all flawed")))
        session.open(after)
        session.save("sound")
        session.advance()
        session.save("sound")
    flags = [labels_on(audit._db, name)[0].saw_votes for name in (before, after, queued)]
    assert flags == [False, True, False]


def test_a_reading_changed_after_a_call_to_adjudicate_is_no_agreement(audit):
    audit.add([row(id="a")])
    audit.label("a", "sound", "ana")
    audit.label("a", "flawed", "ben")
    audit._review_session("ana", "conflicts").close()
    assert audit.label("a", "flawed", "ana").saw_votes
    assert audit.report()["agreement"]["pairs"][0]["agreed"] == 0

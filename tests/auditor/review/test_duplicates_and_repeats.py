from contextlib import closing

import pytest

from auditor import Audit
from auditor.estimates.flaws import flaw
from auditor.review.browsing import Filter
from auditor.review.recording import labels_on
from cot_audit_store import assignments, rollouts
from cot_audit_store.records import REPEAT, Assignment
from tests.helpers.browsing import all_rows
from tests.rows import row


@pytest.fixture
def duplicates(audit):
    """Three CoTs, five times each."""
    audit.add(row(id=f"{c}{n}", response=c, votes="yyn") for c in "abc" for n in range(5))
    return audit


@pytest.mark.parametrize("queue", ["auto", "random", "disagreements"])
def test_a_cot_is_handed_out_once_to_screens_programs_and_packs(duplicates, tmp_path, queue):
    (case,) = duplicates.next_cases(1, "ben", queue)
    assert duplicates.pack(tmp_path / "cy.db", "cy", 1, queue) == 1
    with Audit(tmp_path / "cy.db") as pack:
        (packed,) = pack.next_cases()
    with closing(duplicates._review_session("ana", queue)) as session:
        assert sorted(one.response for one in (session.case, case, packed)) == ["a", "b", "c"]
        session.save("sound")
        session.advance()
        assert session.case is None


def test_a_label_shows_on_duplicates_and_an_undo_on_one_keeps_the_other(duplicates):
    duplicates.label("a0", "sound", "ana")
    duplicates.label("a1", "flawed", "ana")
    assert [label.verdict for label in labels_on(duplicates._db, "a2")] == ["flawed"]
    duplicates.undo("ana")
    assert [label.verdict for label in labels_on(duplicates._db, "a2")] == ["sound"]


def test_labels_that_differ_on_duplicates_are_one_conflict(duplicates):
    duplicates.label("a0", "sound", "ana")
    duplicates.label("a1", "flawed", "ben")
    assert duplicates.status()["next"] == "cot-audit review --queue conflicts"
    (case,) = duplicates.next_cases(9, "cy", "conflicts")
    assert duplicates.label(case.id, "flawed", "cy").adjudicated
    assert duplicates.next_cases(9, "di", "conflicts") == []
    assert duplicates.status()["counts"]["labels"]["conflicts"] == 0


def test_the_browser_hides_the_duplicates_of_a_case_to_come(duplicates):
    with closing(duplicates._review_session("ana")) as session:
        listed = all_rows(session.browse(Filter(votes="split")))
        assert {one.rollout.id[0] for one in listed} == set("abc") - {session.case.response}


def give_again(audit, rollout_id):
    number = rollouts.number_of(audit._db, rollout_id)
    assignments.hold(audit._db, [Assignment(number, "ana", "auto", REPEAT, {})], 60)


def readings(audit):
    return sorted((one.reason == REPEAT, one.verdict) for one in labels_on(audit._db, "a"))


@pytest.fixture
def read_once(audit):
    audit.add([row(id="a")])
    audit.label(audit.next_cases(1, "ana")[0].id, "flawed", "ana", error_step=1, note="gap")
    give_again(audit, "a")
    return audit


def test_a_repeat_is_blind_to_the_first_label_and_stands_beside_it(read_once):
    with closing(read_once._review_session("ana")) as session:
        assert (session.case.id, session.earlier, session.draft.note) == ("a", None, None)
        assert [one.labels for one in all_rows(session.browse(Filter()))] == [[]]
        session.save("sound")
        assert (readings(read_once), session.labelled) == ([(False, "flawed"), (True, "sound")], 1)
        session.undo()
        assert (readings(read_once), session.earlier) == ([(False, "flawed")], None)
        session.save("unsure")
        session.advance()
        assert session.case is None
    read_once.label("a", "sound", "ana")
    assert readings(read_once) == [(False, "flawed"), (True, "sound")]


def test_an_edit_after_a_repeat_was_given_back_changes_the_first_label(read_once):
    read_once._review_session("ana").close()
    read_once.label("a", "sound", "ana")
    assert readings(read_once) == [(False, "sound")]


def test_a_repeat_travels_in_a_pack(read_once, tmp_path):
    read_once._review_session("ana").close()
    read_once.pack(tmp_path / "ana.db", "ana")
    with Audit(tmp_path / "ana.db") as pack:
        pack.label(pack.next_cases()[0].id, "sound")
    read_once.merge(tmp_path / "ana.db")
    assert readings(read_once) == [(False, "flawed"), (True, "sound")]


def test_a_pack_carries_task_and_reference(audit, tmp_path):
    audit.add([row("p", benchmark="x", task="code"), row("q", task="proof", reference="By 1.")])
    audit.pack(tmp_path / "ana.db", "ana")
    with Audit(tmp_path / "ana.db") as pack:
        cases = sorted((case.task, case.reference) for case in pack.next_cases())
        assert cases == [("code", None), ("proof", "By 1.")]
        assert pack.rubric("proof") == audit.rubric("proof")


def test_a_random_draws_probability_reaches_the_label_on_every_path(duplicates, tmp_path):
    with closing(duplicates._review_session("ana")) as session:
        session.save("sound")
        assert session.last.label.probability == 5 / 15
    duplicates.pack(tmp_path / "cy.db", "cy", 1, "random")
    with Audit(tmp_path / "cy.db") as pack:
        (case,) = pack.next_cases()
        pack.label(case.id, "sound")
    duplicates.merge(tmp_path / "cy.db")
    assert labels_on(duplicates._db, f"{case.response}0")[0].probability == 5 / 10
    (case,) = duplicates.next_cases(1, "ben", "random")
    assert duplicates.label(case.id, "sound", "ben").probability == 1


def read(audit, name, count, *, peek=False):
    """The reason and the id of each case."""
    found = []
    for _ in range(count // 10):
        for case in audit.next_cases(10, name):
            verdict = "sound" if len(case.id) % 2 else "flawed"
            found.append((audit.label(case.id, verdict, name).reason, case.id))
            if peek:
                audit.reveal(case.id, name)
    return found


@pytest.mark.parametrize("why_not", [None, "saw the votes", "has a colleague"])
def test_a_lone_annotator_gets_a_few_cases_again_much_later(demo, why_not):
    if why_not == "has a colleague":
        demo.label(demo.next_cases(1, "ben")[0].id, "sound", "ben")
    found = read(demo, "ana", 60, peek=why_not == "saw the votes")
    names = [name for _, name in found]
    waits = [at - names.index(name) for at, (reason, name) in enumerate(found) if reason == REPEAT]
    assert len(waits) == 60 - len(set(names)) == (0 if why_not else 2)
    assert all(wait > 30 for wait in waits)


@pytest.mark.parametrize("copies", ["010", "0101", "0120"])
def test_undo_goes_back_through_the_labels_on_all_copies(duplicates, copies):
    verdicts = ["flawed", "sound", "unsure", "flawed"][: len(copies)]
    for copy, verdict in zip(copies, verdicts, strict=True):
        duplicates.label(f"a{copy}", verdict, "ana")
    while duplicates.undo("ana"):
        verdicts.pop()
        assert [label.verdict for label in labels_on(duplicates._db, "a4")] == verdicts[-1:]
    assert not verdicts


def test_the_step_named_at_a_second_look_is_the_flaws(audit):
    audit.add([row(id="a", votes="nnn")])
    audit.label("a", "sound", "ana")
    (case,) = audit.next_cases(1, "ana", "second-look")
    audit.label(case.id, "flawed", "ana", error_step=2, error_kind="logical")
    assert flaw(labels_on(audit._db, "a")) == (2, "logical")


def test_a_case_study_shows_the_label_that_decides(audit):
    audit.add([row(id="a", votes="yyn"), row(id="b", votes="nnn")])
    for name in "ab":
        audit.label(name, "sound", "ana")
    for case in audit.next_cases(2, "ana", "second-look"):
        audit.label(case.id, "flawed", "ana")
    (study,) = audit.report()["cases"]["false_positives"]
    assert [label["verdict"] for label in study["labels"]] == ["flawed"]


@pytest.mark.parametrize("reader", ["ana", "ben"])
def test_a_hand_picked_label_that_was_undone_leaves_the_case_to_be_sampled(audit, reader):
    audit.add([row(id="a")])
    audit.label("a", "sound", "ana")
    audit.undo("ana")
    audit.label(audit.next_cases(1, reader, "random")[0].id, "flawed", reader)
    assert audit.report()["counts"]["labels"]["sampled"] == 1


def test_a_verdict_on_a_duplicate_changes_the_label_and_adds_none(duplicates):
    duplicates.label("a0", "sound", "ana")
    with closing(duplicates._review_session("ana", "conflicts")) as session:
        session.open("a1")
        session.save("flawed")
    assert duplicates.status()["counts"]["labels"]["verdicts"] == {"flawed": 1}


def test_the_browser_shows_the_verdict_of_a_second_look(audit):
    audit.add([row(id="a", votes="nnn")])
    audit.label("a", "sound", "ana")
    audit.label(audit.next_cases(1, "ana", "second-look")[0].id, "flawed", "ana")
    with closing(audit._review_session("ana")) as session:
        (listed,) = all_rows(session.browse(Filter()))
    assert [label.verdict for label in listed.labels] == ["flawed"]


def test_a_persons_labels_on_two_copies_count_once(duplicates):
    duplicates.label("a1", "sound", "ana")
    duplicates.label("a0", "flawed", "ana")
    report = duplicates.report()
    for counts in (duplicates.status()["counts"]["labels"], report["counts"]["labels"]):
        assert (counts["verdicts"], counts["annotators"]) == ({"flawed": 1}, {"ana": 1})
    assert (counts["blind"], report["people"][0]["labels"]) == (1, 1)
    assert duplicates._db.rows("SELECT id, verdict FROM counted_labels") == [("a0", "flawed")]
    duplicates.undo("ana")
    assert duplicates.status()["counts"]["labels"]["verdicts"] == {"sound": 1}


def test_pace_and_agreement_outlast_edits_undo_and_adjudication(audit):
    audit.add([row(id="a", votes="nnn")])
    audit.label("a", "sound", "ana", seconds=100)
    audit.label("a", "sound", "ana", seconds=5, note="A typo.")
    audit.undo("ana")
    audit.label("a", "flawed", "ben", seconds=50)
    audit.label(audit.next_cases(1, "ben", "conflicts")[0].id, "sound", "ben", seconds=10)
    people = [(p["median_seconds"], p["agreed"], p["compared"]) for p in audit.report()["people"]]
    assert people == [(105, 0, 1), (60, 0, 1)]

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor import Audit, AuditError
from auditor.review.browsing import Filter, Listing
from auditor.review.recording import labels_on
from cot_audit_store import assignments
from cot_audit_store.labels import annotators
from tests.helpers.browsing import all_rows
from tests.rows import row


def ids(cases):
    return [case.id for case in cases]


def test_a_label_records_how_it_came_about(demo):
    (case,) = demo.next_cases(1, "ana", "disagreements")
    label = demo.label(case.id, "flawed", "ana", error_step=2, note="slip", seconds=4.5)
    assert (label.queue, label.reason, label.saw_votes) == ("disagreements", "disputed", False)
    assert (sum(label.queue_saw["demo-judge"]), label.rubric) == (3, demo.rubric().version)
    assert labels_on(demo._db, case.id) == [label]
    assert demo.label(case.id, "sound", "ben").queue == "picked"
    demo.set_rubric("Stricter.")
    assert demo.label(case.id, "sound", "ana").rubric != label.rubric


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("nowhere", "sound"), {}, "No rollout has the id"),
        (("base/1/1", "good"), {}, "'verdict' must be"),
        (("base/1/1", "flawed"), {"error_step": 0}, "counted from 1"),
        (("base/1/1", "flawed"), {"error_step": 9}, "of 4 steps"),
        (("base/1/1", "sound", " "), {}, "needs a name"),
    ],
)
def test_a_bad_label_is_refused(demo, arguments, options, message):
    with pytest.raises(AuditError, match=message):
        demo.label(*arguments, **options)
    assert annotators(demo._db) == []


@settings(max_examples=20)
@given(
    st.lists(
        st.none() | st.tuples(st.sampled_from("ab"), st.sampled_from(["sound", "flawed"])),
        max_size=10,
    )
)
def test_undo_is_a_stack_that_outlives_the_process_and_removes_nothing(tmp_path_factory, actions):
    path, stack, entries = tmp_path_factory.mktemp("undo") / "audit.db", [], 0
    with Audit(path) as audit:
        audit.add([row(id="a"), row(id="b")])
    for action in actions:
        with Audit(path) as audit:
            entries += bool(action or stack)
            if action:
                audit.label(*action, "ana")
                stack.append(action)
            else:
                assert getattr(audit.undo("ana"), "id", None) == (stack.pop()[0] if stack else None)
            assert {
                name: one.verdict for name in "ab" for one in labels_on(audit._db, name)
            } == dict(stack)
            assert audit._db.version()[1] == entries


def test_the_file_itself_refuses_to_change_a_label(demo):
    demo.label("base/1/1", "sound", "ana")
    for sql in ("DELETE FROM labels", "UPDATE labels SET verdict = 'flawed'"):
        with (
            pytest.raises(sqlite3.IntegrityError, match="append-only"),
            sqlite3.connect(demo.path) as db,
        ):
            db.execute(sql)


def test_a_change_after_seeing_the_votes_is_marked_and_the_blind_label_kept(audit):
    audit.add([row(votes="yyy", id="a"), row(votes="nnn", label="n")])
    audit.label("a", "flawed", "ana")
    audit.reveal("a", "ana")
    audit.undo("ana")
    assert audit.label("a", "sound", "ana").saw_votes
    report = audit.report(trust_labels=True)
    assert (
        report["rates"][2]["fpr"]["estimate"],
        report["blind"]["rates"][2]["fpr"]["estimate"],
    ) == (0, 0.5)
    assert not audit.label("a", "sound", "ben").saw_votes


@pytest.mark.parametrize("queue", ["auto", "random", "disagreements"])
def test_people_asking_at_once_get_different_cases(demo, queue):
    def ask(name):
        with Audit(demo.path) as own:
            return ids(own.next_cases(8, name, queue))

    with ThreadPoolExecutor(3) as pool:
        given_out = list(pool.map(ask, ["ana", "ben", "cy"]))
    assert len({name for each in given_out for name in each}) == 24
    assert ask("ana") == given_out[0]


def test_someone_who_walks_away_blocks_nobody(audit, monkeypatch):
    audit.add([row(votes="yyn")])
    (case,) = audit.next_cases(5, "ana")
    assert audit.next_cases(5, "ben") == []
    later = time.time() + 1801
    monkeypatch.setattr(time, "time", lambda: later)
    assert audit.next_cases(5, "ben") == [case]
    assert audit.next_cases(5, "ana") == []


def test_disagreements_are_splits_missing_verdicts_and_clashes_the_weightiest_first(audit):
    clash = row(votes="yyy")["votes"] + row(votes="n", judge="other")["votes"]
    audit.add(
        [row("easy", "yyy") for _ in range(30)] + [row("hard", correct=False) for _ in range(32)]
    )
    audit.add(
        [
            row("easy", "yyn", id="split"),
            row("easy", "yy-", id="missing"),
            row("easy", id="clash") | {"votes": clash},
            row("hard", "ynn", id="decides"),
        ]
    )
    assert ids(audit.next_cases(1, "ana", "disagreements")) == ["decides"]
    assert sorted(ids(audit.next_cases(9, "ana", "disagreements"))) == [
        "clash",
        "decides",
        "missing",
        "split",
    ]


def test_a_label_that_decides_a_problem_is_read_again_and_a_conflict_adjudicated(audit):
    audit.add(
        [row("easy", "yyy") for _ in range(63)] + [row("hard", correct=False) for _ in range(62)]
    )
    audit.add([row("hard", "yyn", id="decides")])
    for case in audit.next_cases(8, "ana"):
        audit.label(case.id, "sound", "ana")
    assert "decides" not in ids(audit.next_cases(3, "ana"))
    assert "decides" in ids(audit.next_cases(3, "ben"))
    assert audit.label("decides", "flawed", "ben").reason == "second reading"
    assert audit.status()["next"] == "cot-audit review --queue conflicts"
    assert ids(audit.next_cases(5, "ana", "conflicts")) == ["decides"]
    assert audit.label("decides", "flawed", "ana").adjudicated
    assert audit.next_cases(5, "cy", "conflicts") == []
    assert audit.report()["curves"][-1]["cot_pass_at_k"]["audited"]["high"] == 0.5


def test_agreement_has_its_textbook_values_and_an_interval(audit):
    pairs = (
        [("sound", "sound")] * 20
        + [("sound", "flawed")] * 5
        + [("flawed", "sound")] * 10
        + [("flawed", "flawed")] * 15
    )
    audit.add(
        row()
        | {"labels": [{"annotator": n, "verdict": v} for n, v in zip("ab", pair, strict=True)]}
        for pair in pairs
    )
    found = audit.report()["agreement"]
    alpha = 1 - 99 * 15 / (55 * 45)
    for figure, expected in [(found["pairs"][0]["kappa"], 0.4), (found["alpha"], alpha)]:
        assert figure["estimate"] == pytest.approx(expected)
        assert 0.05 < figure["low"] < 0.25 and 0.55 < figure["high"] < 0.75


def test_packs_hold_no_votes_and_merge_in_any_order_twice(cli, demo, demo_key, tmp_path):
    key = {demo.case(name).response: verdict for name, verdict in demo_key.items()}
    for name in ("ana", "ben"):
        assert (
            cli("pack", f"{name}.db", "--annotator", name, "-n", 10, "--overlap", 0).exit_code == 0
        )
        data = (tmp_path / f"{name}.db").read_bytes()
        assert not any(
            secret in data
            for secret in (b"demo-judge", b"rlvr", b"base/", b"boxed{yes}", b"decisive")
        )
        with Audit(tmp_path / f"{name}.db") as pack:
            for case in pack.next_cases(20):
                pack.label(case.id, "unsure")
                pack.label(case.id, key[case.response])
            assert pack.report()["curves"] == []
    assert len(demo.next_cases(90, "ana", "random")) == 70
    (tmp_path / "copy.db").write_bytes(demo.path.read_bytes())
    assert demo.merge(tmp_path / "ana.db", tmp_path / "ben.db") == 40
    assert "Merged 0" in cli("merge", "ana.db").stdout
    with Audit(tmp_path / "copy.db") as copy:
        copy.merge(tmp_path / "ben.db")
        copy.merge(tmp_path / "ana.db", demo.path)
        assert copy.report() == demo.report()
    merged = [(name, label) for name in demo_key for label in labels_on(demo._db, name)]
    assert len(merged) == 20
    assert all(
        label.verdict == demo_key[name] and label.queue == "auto" and label.queue_saw
        for name, label in merged
    )
    assert "may hold someone's labels" in cli("pack", "ana.db", "--annotator", "ana").stderr


def test_a_pack_from_another_audit_is_refused(demo, tmp_path):
    with Audit(tmp_path / "other.db") as other:
        other.add([row()])
        other.pack(tmp_path / "pack.db", "ana")
    with Audit(tmp_path / "pack.db") as pack:
        pack.label(pack.next_cases(1)[0].id, "sound")
    with pytest.raises(AuditError, match="not from this audit"):
        demo.merge(tmp_path / "pack.db")
    assert annotators(demo._db) == []


def test_a_new_gold_checks_the_problem_again_and_survives_another_import(audit):
    given_rows = [
        row(response=f"\\boxed{{{n}}}", gold="1", correct=None, id=str(i))
        for i, n in enumerate((1, 2, 2, 3))
    ]
    audit.add(given_rows)
    assert audit.report_answer("0", "ana", note="looks wrong") == 0
    assert audit.report_answer("0", "ana", gold="2") == 3
    assert audit.add(given_rows).added == 0
    assert audit.report()["curves"][0]["pass_at_k"]["estimate"] == 0.5
    assert audit.report_answer("3", "ana", correct=True) == 1
    assert sorted(ids(audit.next_cases(9, "ana"))) in (["1", "3"], ["2", "3"])  # 1 is 2


def listed(audit, hidden=(), **wanted):
    return all_rows(Listing(audit._db, Filter(**wanted), "ana", None, False, hidden))


def test_the_browser_filters(audit):
    audit.add(
        [
            row(1, "yyy", "n", id="fp", response="50% of it"),
            row(1, "nnn", "y", id="fn", run="rlvr", response="500 of it"),
            row(2, "yny", id="split", gold="1", response="\\boxed{2}"),
        ]
    )
    for wanted, expected in [
        ({"label": "false positive"}, ["fp"]),
        ({"label": "false negative"}, ["fn"]),
        ({"label": "unlabelled"}, ["split"]),
        ({"votes": "split"}, ["split"]),
        ({"run": "rlvr"}, ["fn"]),
        ({"annotator": "import"}, ["fp", "fn"]),
        ({"problem": "is 2"}, ["split"]),
        ({"text": "50%"}, ["fp"]),
        ({"answer": "disputed"}, ["split"]),
    ]:
        assert [one.rollout.id for one in listed(audit, **wanted)] == expected


def test_the_browser_hides_votes_or_records_that_they_were_seen(audit):
    audit.add([row(votes="yny", label="y", id=name) for name in "abc"])
    assert [(one.tally, one.labels) for one in listed(audit)] == [(None, [])] * 3
    assert not audit.label("a", "sound", "ana").saw_votes
    assert [one.rollout.id for one in listed(audit, {"b"}, votes="split")] == ["a", "c"]
    assert [audit.label(name, "sound", "ana").saw_votes for name in "bc"] == [False, True]


@pytest.fixture
def conflict(audit):
    audit.add([row(id="a")])
    audit.label("a", "sound", "ana")
    audit.label("a", "flawed", "ben")
    assert ids(audit.next_cases(1, "ana", "conflicts")) == ["a"]
    return audit


def test_an_edit_after_leaving_the_conflicts_queue_is_no_adjudication(conflict):
    assignments.release(conflict._db, "ana", 0)
    assert not conflict.label("a", "sound", "ana", note="still").adjudicated


def test_an_unsure_adjudicator_leaves_the_conflict_to_another(conflict):
    conflict.label("a", "unsure", "ana")
    assert conflict.next_cases(1, "ana", "conflicts") == []
    assert ids(conflict.next_cases(1, "cy", "conflicts")) == ["a"]


def test_seeing_the_votes_unblinds_identical_cots_and_copies_of_the_file(audit, tmp_path):
    audit.add(
        [row(votes="yyy", id=name, response=text) for name, text in zip("abc", "xxy", strict=True)]
    )
    (tmp_path / "copy.db").write_bytes(audit.path.read_bytes())
    with Audit(tmp_path / "copy.db") as copy:
        copy.reveal("a", "ana")
    audit.merge(tmp_path / "copy.db")
    assert [audit.label(name, "sound", "ana").saw_votes for name in "abc"] == [True, True, False]


def test_a_case_on_a_screen_goes_to_no_colleague_and_into_no_pack(audit, tmp_path):
    audit.add([row(), row()])
    (case,) = audit.next_cases(1, "ana")
    audit.label(case.id, "sound", "ana")
    assignments.release(audit._db, "ana", 0)
    audit.undo("ana")
    assert audit.pack(tmp_path / "pack.db", "ana") == 1
    assert audit.next_cases(5, "ben") == []
    audit.merge(tmp_path / "pack.db")  # unread, so its case is free again
    assert len(audit.next_cases(5, "ben")) == 1


def test_a_sheet_says_which_labels_it_changes_and_kinds_lose_their_capitals(cli, audit, tmp_path):
    audit.add([row(id="a")])
    audit.pack(tmp_path / "bo.csv", "bo")
    case = (tmp_path / "bo.csv").read_text("utf-8-sig").splitlines()[1].split(",")[0]
    for name, cells in [("new.csv", "no,Logical"), ("old.csv", "yes,")]:
        (tmp_path / name).write_text(f"Case,Sound?,Kind of error\n{case},{cells}\n")
    assert "changes" not in cli("merge", "new.csv").stderr
    (tmp_path / "bad.csv").write_text(f"Case,Sound?,First wrong step\n{case},no,abc\n")
    assert "'First wrong step'" in " ".join(cli("merge", "bad.csv").stderr.split())
    (tmp_path / "two.csv").write_text(f"Case,Sound?,Verdict\n{case},no,yes\n")
    assert "all but one" in " ".join(cli("merge", "two.csv").stderr.split())
    assert "stays flawed (logical)" in " ".join(cli("merge", "old.csv").stderr.split())
    merged = cli("merge", "old.csv", "--replace")
    assert "from flawed (logical) to sound" in " ".join(merged.stderr.split())
    assert "0 new labels and 1 other change" in merged.stdout

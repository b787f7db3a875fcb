import asyncio
import re
import sqlite3
import time
from contextlib import asynccontextmanager, closing, suppress

import pytest
from textual.events import Key, Paste
from textual.widgets import Select
from textual.worker import WorkerCancelled

from auditor import AuditError
from auditor.review import recording
from auditor.tui.app import ReviewApp
from auditor.tui.keys import Repeats
from auditor.tui.phrases import gold_text
from auditor.tui.reader.widget import Reader
from tests.rows import row

HOSTILE = "[/foo] a[i] 2*3*4 [bold]x \x1b[31m 漢字"
SHOWN = "[/foo] a[i] 2*3*4 [bold]x ␛[31m 漢字"


@asynccontextmanager
async def reviewing(audit, annotator="ana", size=(80, 24), **options):
    session = audit._review_session(annotator, **options)
    try:
        async with ReviewApp(session).run_test(size=size, notifications=True) as pilot:
            yield pilot, session
    finally:
        session.close()


def own_label(audit, rollout_id, annotator="ana"):
    found = recording.labels_on(audit._db, rollout_id)
    return next((label for label in found if label.annotator == annotator), None)


def labelled(audit):
    return recording.labelled_by(audit._db, "ana")


def screen(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


async def settle(pilot):
    await pilot.pause()
    pilot.app.review._check_ahead()  # without waiting for its timer
    while not all(worker.is_finished for worker in pilot.app.workers):
        with suppress(WorkerCancelled):  # the timer may start it again
            await pilot.app.workers.wait_for_complete()
    await pilot.pause()
    await pilot.wait_for_scheduled_animations()
    await pilot.pause(0.05)  # a table measures its new rows when idle, and paints them after that


async def press(pilot, *keys):
    """As a person does, who looks at the screen before each key."""
    for key in keys:
        await pilot.pause()
        pilot.app._repeats = Repeats()  # as if a second had passed
        await pilot.press(key)
    await pilot.pause()


async def type_ahead(pilot, *keys, times=()):
    """All arrive before the app has acted on the first, as over a stalled connection."""
    events = [Key(key, key if len(key) == 1 else None) for key in keys]
    for event, at in zip(events, times, strict=False):
        event.time = at
    for event in events:
        pilot.app.post_message(event)
    done = asyncio.Event()
    pilot.app.call_later(done.set)
    await done.wait()
    await settle(pilot)


async def test_each_verdict_key_saves_and_shows_the_next_case(demo):
    async with reviewing(demo) as (pilot, session):
        assert not any(word in screen(pilot) for word in ("rlvr", "base/", "demo-judge", "✓", "✗"))
        read = []
        for key in "yns":
            read.append(session.case.id)
            await press(pilot, key)
        assert "Previous case saved as unsure" in screen(pilot)
        assert not re.search("agree|✓|✗", screen(pilot))
    labels = [own_label(demo, name) for name in read]
    assert [(label.verdict, label.queue, label.saw_votes) for label in labels] == [
        (v, "auto", False) for v in ("sound", "flawed", "unsure")
    ]


@pytest.mark.parametrize("keys", ["yyyy", "yns"])
async def test_keys_pressed_before_a_case_shows_label_nothing(demo, keys):
    async with reviewing(demo) as (pilot, session):
        await pilot.pause()
        seen = session.case.id
        await type_ahead(pilot, *keys)
        assert "Ignored" in screen(pilot)
    assert (labelled(demo), own_label(demo, seen).verdict) == (1, "sound")


@pytest.mark.parametrize(
    ("bursts", "labels"),
    [
        ([[0], [0.25]], 1),
        ([[0], [0.66], [0.69]], 1),
        ([[0], [1], [1.5], [2], [2.5]], 1),  # the slowest settings of Windows
        ([[0], [0.5], [0.53, 0.56], [3]], 2),
        ([[0], [1.2], [2.4]], 3),
        ([[0], [2], [2.03], [2.06, 2.09]], 1),  # the second was saved, and is taken back
        ([[0], [5], [5.03]], 2),
        ([[0], [0.9], [1.8]], 2),  # an ignored press does not restart the long wait
    ],
)
async def test_a_held_key_counts_once_however_soon_it_is_released(demo, bursts, labels):
    async with reviewing(demo) as (pilot, session):
        first, later = session.case.id, Key("y", "y").time + 1000
        for times in bursts:
            await pilot.pause()
            await type_ahead(pilot, *"y" * len(times), times=[later + at for at in times])
    assert (labelled(demo), own_label(demo, first).verdict) == (labels, "sound")


async def test_a_held_undo_takes_back_one_label(demo):
    async with reviewing(demo) as (pilot, _):
        await press(pilot, *"yny")
        now = Key("u", "u").time + 1000
        await type_ahead(pilot, *"uuu", times=[now, now + 0.5, now + 0.53])
    assert labelled(demo) == 2


@pytest.mark.parametrize("between", [[], ["b", "escape"]])
async def test_a_verdict_that_was_undone_is_not_the_blind_label(audit, between):
    audit.add([row(id="a", votes="nnn")])
    async with reviewing(audit) as (pilot, _):
        for key in ["y", *between, "u", "n"]:
            await press(pilot, key)
            await settle(pilot)
            assert not re.search("✗✗✗|second look", screen(pilot))
    audit.label("a", "flawed", "bob")
    assert not own_label(audit, "a").saw_votes
    assert audit.report()["agreement"]["pairs"][0]["agreed"] == 1


async def test_the_browser_shows_votes_on_v_and_records_it(audit):
    audit.add([row(id="a", votes="nnn")])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "y", "b", "v")
        await settle(pilot)
        assert "✗✗✗" in screen(pilot)
        await press(pilot, "escape", "b")
        await settle(pilot)
        assert "✗✗✗" not in screen(pilot)
        await press(pilot, "escape", "u", "n")
    assert own_label(audit, "a").saw_votes


async def test_the_screen_outlives_its_timers(demo, monkeypatch):
    monkeypatch.setattr("auditor.tui.app.COLLECT_SECONDS", 0.3)
    async with reviewing(demo) as (pilot, _):
        await pilot.pause(0.4)
        await press(pilot, "y")
    assert labelled(demo) == 1


async def test_a_note_keeps_what_is_typed_ahead_and_every_pasted_line(demo):
    async with reviewing(demo) as (pilot, session):
        await type_ahead(pilot, *"jecno")
        pilot.app.post_message(Paste(" yes\nsure"))
        await type_ahead(pilot, "enter", "enter")
        assert (session.draft.error_step, session.draft.note) == (2, "no yes sure")
        pilot.app.post_message(Paste("yns"))
        await pilot.press("q")
        assert pilot.app.return_code == 0
    assert labelled(demo) == 0


async def test_n_straight_after_a_search_is_not_taken_for_a_verdict(audit):
    audit.add([row(id="a", response="one step\n\nanother step")])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "/", *"step", "enter", "n")
        assert labelled(audit) == 0
        await press(pilot, "n")
    assert own_label(audit, "a").verdict == "flawed"


async def test_votes_are_hidden_until_the_verdict_and_a_change_after_them_is_marked(audit):
    votes = [
        {"judge": "j", "verdict": "flawed", "text": f"Step 2 is wrong, says {n}."} for n in "ABC"
    ]
    audit.add([row(id="a") | {"votes": votes}])
    async with reviewing(audit, size=(120, 30)) as (pilot, _):
        await press(pilot, "v")
        assert "says A" not in screen(pilot)
        await press(pilot, "y")
        assert "✗" not in screen(pilot)
        await press(pilot, "v")
        (side_by_side,) = [line for line in screen(pilot).splitlines() if "says A" in line]
        assert "says C" in side_by_side
        assert "◆ 2" in next(line for line in screen(pilot).splitlines() if "Second step" in line)
        await press(pilot, "E", "n")
    assert (own_label(audit, "a").verdict, own_label(audit, "a").saw_votes) == (
        "flawed",
        True,
    )


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_the_votes_of_twenty_judges_with_their_scores(audit, size):
    votes = [
        {"judge": f"j{n}", "score": n / 20, "step_scores": [0.91, n / 20], "text": f"Says {n}."}
        for n in range(20)
    ]
    audit.add([row() | {"votes": votes}])
    async with reviewing(audit, size=size, judge="j3") as (pilot, _):
        await press(pilot, "y", "v")
        for shown in ["20 judges · 10✓ 10✗", "Says 3.", "score 0.15", "0.15 ◆ 2", "0.91   1"]:
            assert shown in screen(pilot)
        await press(pilot, "left")
        for shown in ["✓  0.95 j19", "Says 19.", "0.95   2"]:
            assert shown in screen(pilot)


async def test_show_judge_opens_the_votes_and_records_it(audit):
    audit.add(
        [
            row(id=name) | {"votes": [{"judge": "j", "verdict": "sound", "text": "Looks fine."}]}
            for name in "ab"
        ]
    )
    async with reviewing(audit, show_judge=True) as (pilot, session):
        assert "Looks fine." in screen(pilot)
        first = session.case.id
        await press(pilot, "y")
    assert own_label(audit, first).saw_votes


async def test_details_go_with_the_verdict_and_come_back_on_undo_after_a_restart(demo):
    async with reviewing(demo) as (pilot, session):
        first = session.case
        await press(pilot, "j", "e", "x", "x", "c", *"qy", "enter", "n")
        second = session.case
    label = own_label(demo, first.id)
    assert (label.error_step, label.error_kind, label.note) == (2, "logical", "qy")
    async with reviewing(demo) as (pilot, session):
        assert session.case == second
        await press(pilot, "u")
        assert (session.case, own_label(demo, first.id)) == (first, None)
        assert "first wrong step: 2" in screen(pilot)
        await press(pilot, "y")
        assert session.case == second
    assert own_label(demo, first.id).error_step is None


async def test_a_private_note_shows_on_the_problems_other_cases_and_to_nobody_else(audit):
    audit.add([row() for _ in range(3)])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "p", *"tip", "enter", "y")
        assert "Your note: tip" in screen(pilot)
    async with reviewing(audit, "ben") as (pilot, _):
        assert "tip" not in screen(pilot)


@pytest.mark.parametrize(
    ("pragma", "cause"), [("query_only = ON", "read-only"), ("max_page_count = 1", "disk is full")]
)
async def test_a_label_that_cannot_be_written_says_so_and_keeps_the_case(demo, pragma, cause):
    async with reviewing(demo, size=(200, 30)) as (pilot, session):
        case, session.draft.note = session.case, "long " * 10_000
        demo._db.rows(f"PRAGMA {pragma}")
        await press(pilot, "y")
        assert "NOT SAVED" in screen(pilot)
        assert cause in screen(pilot)
        assert (session.case, own_label(demo, case.id)) == (case, None)
        demo._db.rows("PRAGMA query_only = OFF")
        demo._db.rows("PRAGMA max_page_count = 1000000")
        await press(pilot, "y")
    assert own_label(demo, case.id).note == "long " * 10_000


async def test_a_verdict_waits_for_a_locked_file_while_the_screen_stays_alive(audit, monkeypatch):
    monkeypatch.setattr("auditor.review.session.SCREEN_WAITS", 0.01)
    audit.add([row(id="a")])
    async with reviewing(audit) as (pilot, session):
        session.upcoming.plan_ahead()
        session.upcoming.collect(wait=True)
        with closing(sqlite3.connect(audit.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            await press(pilot, "y", "escape")
            assert "still needs a verdict" in screen(pilot)
            await press(pilot, "n", "q")
            assert "Not saved yet: flawed" in screen(pilot)
            assert pilot.app.return_code is None
        pilot.app.review._save_again()
    assert own_label(audit, "a").verdict == "flawed"


async def test_the_screen_does_not_wait_for_a_planner_that_waits_for_the_file(audit, monkeypatch):
    monkeypatch.setattr("auditor.review.session.SCREEN_WAITS", 0.01)
    monkeypatch.setattr("auditor.review.session.PLANNER_WAITS", 3600)
    audit.add([row(id="a")])
    audit.label("a", "sound", "ben")
    audit.label("a", "flawed", "cy")
    with closing(sqlite3.connect(audit.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        async with reviewing(audit, queue="conflicts") as (pilot, session):
            said = screen(pilot)
            other.rollback()
            pilot.app.review._look_again()
            assert ("could not be fetched" in said, session.case.id) == (True, "a")


async def test_a_read_only_file_can_be_browsed(audit, monkeypatch):
    audit.add([row(votes="nnn")])
    monkeypatch.setattr(audit._db, "read_only", True)
    before = audit.path.read_bytes()
    async with reviewing(audit) as (pilot, _):
        assert "Read-only" in screen(pilot)
        await press(pilot, "b")
        await settle(pilot)
        await press(pilot, "enter", "y", "v")
        assert "✗✗✗" in screen(pilot)
    assert audit.path.read_bytes() == before


CODE = "Since $x^2$ grows:\n\n```python\ndef f(a):\n\n    return '$x^2$'\n```\n\nDone."


async def test_code_is_one_step_shown_as_it_is_and_has_its_own_rubric(audit):
    audit.add([row(id="a", response=CODE, task="code")])
    async with reviewing(audit, size=(100, 50)) as (pilot, _):
        for shown in ["Since x² grows", "    return '$x^2$'", "step 1 of 3"]:
            assert shown in screen(pilot)
        assert "gold" not in screen(pilot)
        cot = pilot.app.screen.cot
        styles = {s.text: s.style for strip in cot._strips for s in strip}
        assert len({styles[text].color for text in ("def", "'$x^2$'", "Done.")}) == 3
        await press(pilot, "R")
        assert "passed its tests" in screen(pilot)
        await press(pilot, "escape", *"xxxxn")
    label = own_label(audit, "a")
    assert (label.error_kind, label.rubric) == ("complexity", audit.rubric("code").version)


async def test_a_proof_has_no_gold_and_a_rubric_brings_its_kinds_of_error(audit):
    audit.add([row(id="a", task="proof")])
    audit.set_rubric("Be strict.\n\nFLAWED (n):\n- handwaving: it is not shown.")
    async with reviewing(audit) as (pilot, _):
        assert "Is the proof sound?" in screen(pilot)
        await press(pilot, "!")
        assert not re.search("gold|answer|chain", screen(pilot), re.I)
        await press(pilot, "escape", "x", "n")
    assert own_label(audit, "a").error_kind == "handwaving"


async def test_a_next_case_that_cannot_be_reserved_is_not_the_end_of_the_queue(audit, monkeypatch):
    def refuse(*_, **__):
        raise AuditError("the disk is full")

    audit.add([row(), row()])
    monkeypatch.setattr("auditor.review.upcoming.serve", refuse)
    async with reviewing(audit) as (pilot, _):
        monkeypatch.setattr("auditor.review.upcoming.serve_at_once", refuse)
        await press(pilot, "y")
        assert "could not be fetched" in screen(pilot)
        assert "the disk is full" in screen(pilot)
    assert labelled(audit) == 1


async def test_data_stays_text_on_every_screen(audit):
    votes = [{"judge": HOSTILE, "verdict": "flawed", "text": HOSTILE}]
    audit.add(
        [
            row(HOSTILE, response=HOSTILE, gold=HOSTILE, run=HOSTILE, id=HOSTILE + n)
            | {"votes": votes}
            for n in "12"
        ]
    )
    async with reviewing(audit, HOSTILE, (200, 50)) as (pilot, _):
        for keys, times in [
            ([], 4),
            (["y", "v"], 5),
            (["escape", "b", "v"], 3),
            (["escape", "d"], 2),
            (["escape", "!"], 1),
        ]:
            await press(pilot, *keys)
            await settle(pilot)
            assert screen(pilot).count(SHOWN) >= times, keys
            assert "\x1b" not in screen(pilot)


async def test_the_browser_opens_a_case_and_escape_goes_back_to_the_queue(demo):
    async with reviewing(demo) as (pilot, session):
        queued = session.case
        await press(pilot, "b")
        await settle(pilot)
        assert "✓" not in screen(pilot)
        pilot.app.screen.query_one("#answer", Select).value = "wrong"
        await settle(pilot)
        await press(pilot, "enter")
        assert session.case.id == "base/1/2"
        assert "not counted as correct" in screen(pilot)
        await press(pilot, "y", "u", "escape")
        assert session.case == queued


async def test_the_browser_searches_and_keeps_its_place(audit):
    audit.add(row(id=f"r{n}", response=f"{'odd' if n % 2 else 'even'} {n}") for n in range(300))
    async with reviewing(audit) as (pilot, session):
        await press(pilot, "b", "/", *"odd", "enter")
        await settle(pilot)
        await press(pilot, "ctrl+end")
        await settle(pilot)
        assert pilot.app.screen.table.row_count == 150
        await type_ahead(pilot, "enter", "enter")
        assert session.case.id == "r299"
        await press(pilot, "y", "b")
        await settle(pilot)
        assert "✓ ana" in screen(pilot)
        await press(pilot, "up", "enter")
        assert session.case.id == "r297"


async def test_the_dashboard_follows_a_colleagues_labels(demo, demo_key):
    async with reviewing(demo, size=(200, 50)) as (pilot, _):
        await press(pilot, "d")
        await settle(pilot)
        assert "Pass@K" in screen(pilot)
        assert "udited CoT-Pass@K" not in screen(pilot)
        for case in demo.next_cases(20, "ben"):
            demo.label(case.id, demo_key[case.id], "ben")
        pilot.app.screen.poll()
        await settle(pilot)
        assert "20 labels counted" in screen(pilot)
        assert "Audited CoT-Pass@K" in screen(pilot)


async def test_counting_an_answer_as_wrong_takes_it_out_of_the_queue(audit):
    audit.add([row()])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "!", "enter", "enter", "down", "enter")
        assert "No rollout in this file has a correct answer" in screen(pilot)
        await press(pilot, "y")
    assert (audit.report()["counts"]["correct"], labelled(audit)) == (0, 0)


async def test_undo_after_a_report_does_not_take_back_another_cases_label(demo):
    async with reviewing(demo) as (pilot, _):
        await press(pilot, "y", "!", "enter", "enter", "enter", "u")
        assert "To take back a report" in screen(pilot)
    assert labelled(demo) == 1


async def test_an_adjudicator_sees_the_labels_in_conflict(audit):
    labels = [
        {"annotator": "ben", "verdict": "sound"},
        {"annotator": "cy", "verdict": "flawed", "note": "gap"},
    ]
    audit.add([row(id="a") | {"labels": labels}])
    async with reviewing(audit, queue="conflicts") as (pilot, _):
        assert "cy: ✗ flawed (gap)" in screen(pilot)
        await press(pilot, "n")
        assert "has no case for you" in screen(pilot)
    assert own_label(audit, "a").adjudicated


async def test_a_ruling_says_what_it_is_and_does_not_take_the_rulers_old_note(audit):
    audit.add([row(id="a")])
    audit.label("a", "sound", "ana", note="fine")
    audit.label("a", "flawed", "ben")
    async with reviewing(audit, queue="conflicts") as (pilot, _):
        assert "Your verdict settles it" in screen(pilot)
        assert "Saved" not in screen(pilot)
        await press(pilot, "n")
        assert "send this file" not in screen(pilot)
    assert own_label(audit, "a").note is None


async def test_after_the_disputed_cases_the_unanimous_ones_are_offered(audit):
    audit.add([row(votes="yyn"), *(row(n % 2, "yyy" if n % 3 else "nnn") for n in range(30))])
    async with reviewing(audit, queue="disagreements") as (pilot, session):
        await press(pilot, "y")
        assert "Press a to read 12 of those" in screen(pilot)
        assert audit.status(refresh=True)["precision"]["ranges_only"]
        await press(pilot, "a")
        assert "12 to go" in screen(pilot)
        for _ in range(11):
            session.save("sound")
            session.advance()
        await press(pilot, "n")
        assert "now has estimates" in screen(pilot)
    assert not audit.status(refresh=True)["precision"]["ranges_only"]


async def test_help_rubric_palette_and_theme(demo):
    async with reviewing(demo, size=(100, 50)) as (pilot, _):
        await press(pilot, "?")
        assert "Fold or unfold the thinking" in screen(pilot)
        await press(pilot, "escape", "R")
        assert "A dead end" in screen(pilot)
        await press(pilot, "escape")
        titles = [command.title for command in pilot.app.commands_on(pilot.app.screen)]
        assert {"Browse all rollouts", "Search the text", "Choose a theme"} <= set(titles)
        cot = pilot.app.screen.query_one("#cot", Reader)
        pilot.app.theme = "textual-light"
        await settle(pilot)
        (*_, blank) = cot.render_lines(cot.outer_size.region)[-2].crop(10, 20)
        assert blank.style.bgcolor.triplet.red > 200
    async with reviewing(demo) as (pilot, _):
        assert pilot.app.theme == "textual-light"


@pytest.mark.parametrize(
    ("gold", "shown"),
    [("\\frac{24}{5}", "24/5"), ("no solution", "no solution"), ("\\odd{1}", "\\odd{1}")],
)
def test_the_gold_is_readable_or_as_given(gold, shown):
    assert gold_text(gold) == shown


def test_after_a_long_break_cases_that_colleagues_took_are_dropped(demo, monkeypatch):
    session = demo._review_session("ana")
    session.upcoming.plan_ahead()
    session.upcoming.planned.result()
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    taken = demo.next_cases(90, "ben", "random", skip=[session.case.id])
    session.stay()
    session.save("sound")
    session.advance()
    session.close()
    assert (len(taken), session.case) == (89, None)


@pytest.mark.parametrize("looks", [["d", "escape"], ["L"]])
async def test_a_verdict_changed_after_the_dashboard_or_a_second_look_is_not_blind(audit, looks):
    audit.add(row(votes="y") for _ in range(8))
    async with reviewing(audit) as (pilot, session):
        first = session.case.id
        for key in ["y", *looks]:
            await press(pilot, key)
            await settle(pilot)
        assert not own_label(audit, first).saw_votes
        second = session.case.id
        await press(pilot, "E", "n", "y")
    assert own_label(audit, first).saw_votes
    assert not own_label(audit, second).saw_votes

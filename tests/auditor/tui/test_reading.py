"""The aids to reading a long CoT."""

import json

import pytest

from cot_audit_judge import arithmetic
from cot_audit_store import judges
from cot_audit_store.records import Judge
from tests.auditor.tui.test_review import own_label, press, reviewing, screen, settle
from tests.rows import row

LONG = "\n\n".join(
    [
        "First 30.",
        *(f"Filler {letter}." for letter in "abcdefghijklmnopqrstuvwxyz"),
        "Wait, we need 26 more than 720.",
        "So 30 + 26 = 56.",
        "And 56 + 15 = 72.",
        "The answer is \\boxed{72}.",
    ]
)


@pytest.fixture
def long(audit):
    audit.add([row(id="a", response=LONG, gold="72", reference="Count the pairs.")])
    return audit


async def test_the_outline_turns_step_numbers_and_the_trace_move_the_cursor(long):
    async with reviewing(long) as (pilot, _):
        await settle(pilot)
        for keys, step in [
            ("}", 28),
            ("}}{", 30),
            ([":", "7", "enter"], 7),
            (["o", "j", "enter"], 30),
            (["o", "tab", "j", "enter"], 31),
            (["backspace"] * 2, 7),
            ("w", 30),
            ("w", 29),
            ("w", 28),
        ]:
            await press(pilot, *keys)
            assert pilot.app.screen.cot.step == step, keys
        assert "26 first appears here" in screen(pilot)
        assert "Filler u." in screen(pilot)  # what leads up to it


async def test_the_trace_goes_on_from_a_coincidence_to_the_result(audit):
    audit.add([row(gold="75", response="So x = 75/4.\n\nMore.\n\nThen $y = 75$.\n\n\\boxed{75}")])
    async with reviewing(audit) as (pilot, _):
        for said, step in [
            ("75 first appears here. w goes to it as a result", 1),
            ("75 is a result here · match 2 of 3 ([ and ])", 3),
            ("No number is left to trace", 3),
            ("75 first appears here", 1),
        ]:
            await press(pilot, "w")
            assert (said in screen(pilot), pilot.app.screen.cot.step) == (True, step)
        await press(pilot, "y")
        assert "75" not in screen(pilot)


async def test_the_trace_starts_again_from_a_step_that_the_person_goes_to(long):
    async with reviewing(long) as (pilot, _):
        await press(pilot, *"wkw")
        assert pilot.app.screen.cot.step == 28


async def test_f_shows_the_end_of_a_problem_that_does_not_fit(audit):
    audit.add([row("Given this. " * 70 + "Find x.", reference="Count.")])
    async with reviewing(audit) as (pilot, _):
        await pilot.pause()
        assert "Find x." not in screen(pilot)
        assert "f shows the rest and the reference" in screen(pilot)
        await press(pilot, "f")
        assert all(shown in screen(pilot) for shown in ("Find x.", "Count."))


async def test_the_problem_gives_way_on_a_small_screen_and_comes_back(audit):
    audit.add([row("Given this. " * 15 + "Find x.", response=SHARED, gold="7")])
    async with reviewing(audit) as (pilot, _):
        for keys, shows, first, last in [
            ("", True, 1, 16),
            (["space"], False, 17, 36),
            ("f", True, 17, 36),
            (["f", "pageup"], True, 1, 16),
            ("Gg", True, 1, 16),
            ("j" * 16, False, 2, 21),
            ("k" * 16, True, 1, 16),
        ]:
            await press(pilot, *keys)
            rows = pilot.app.review.cot._viewport.rows
            assert (rows[0].place.step, rows[-1].place.step) == (first, last), keys
            assert ("Find x." in screen(pilot), "gold: 7" in screen(pilot)) == (shows, True)
        await press(pilot, "space")
        for size, shows in [((120, 40), True), ((80, 24), False), ((160, 24), True)]:
            await pilot.resize_terminal(*size)
            await settle(pilot)
            assert ("Find x." in screen(pilot), "d dashboard" in screen(pilot)) == (shows, shows)


@pytest.mark.parametrize(
    ("problem", "steps", "shows"),
    [("Find x.", 18, True), ("Find x.", 19, False), ("Find y.", 19, True)],
)
@pytest.mark.parametrize("keys", ["", "G"])
async def test_only_a_problem_just_read_starts_out_of_the_way(audit, problem, steps, shows, keys):
    audit.add([row("Find x.", id="old", response=SHARED)])
    async with reviewing(audit) as (pilot, _):
        await pilot.pause()
        audit.add([row(problem, id="new", response="\n\n".join(["More."] * steps))])
        await press(pilot, *keys)
        pilot.app.review.open_by_hand("new")
        await pilot.pause()
        assert (problem in screen(pilot), "Same problem" in screen(pilot)) == (shows, not shows)
        assert len(pilot.app.review.cot.seen) == screen(pilot).count("More.")


async def test_a_formula_over_several_steps_is_drawn_and_each_step_can_be_marked(audit):
    steps = [
        "So",
        "\\[",
        "2 \\times 3 = 6 + y - y",
        "\\]",
        "and",
        "$$",
        "3 \\cdot 4 = 13",
        "$$",
        "End",
    ]
    audit.add([row(id="a", response="\n".join(steps))])
    async with reviewing(audit) as (pilot, _):
        await settle(pilot)
        assert all(shown in screen(pilot) for shown in ("3  2 × 3 = 6 + y", "☒ 7  3 · 4 = 13"))
        assert "\\" not in screen(pilot)
        for keys, step in [("j", 3), ("jjj", 9), ("rk", 8), ("r", 9)]:
            await press(pilot, *keys)
            assert pilot.app.review.cot.step == step, keys
        assert (pilot.app.review.cot.search("3 · 4"), pilot.app.review.cot.step) == (1, 7)
        await press(pilot, ":", "4", "enter", "e", "k")
        assert "✗ 4  \\]" in screen(pilot)
        await press(pilot, "n")
    assert own_label(audit, "a").error_step == 4
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "E")
        assert "✗ 4▌ \\]" in screen(pilot)


async def test_delimiters_are_neither_counted_as_read_nor_stopped_at(audit):
    texts = {"old": "A;\\[;x^2;\\]", "new": "A;\\[;x^2;\\];$$;y^2;$$"}
    audit.add(row(id=name, response=text.replace(";", "\n")) for name, text in texts.items())
    async with reviewing(audit) as (pilot, session):
        assert await read_one_then_another(pilot, session, "y") == {1, 2, 3, 4}
        assert "2 steps read before" in screen(pilot)
        await press(pilot, ".")
        assert pilot.app.screen.cot.step == 6


@pytest.mark.parametrize(("height", "runs_on"), [(24, True), (40, False)])
async def test_a_sentence_runs_on_only_in_a_short_window(audit, height, runs_on):
    audit.add([row("Let\n\\[x^2 = 4\\]\nhold.", response="Thus,\n\\[\nx = 2\n\\]\n\nDone.")])
    async with reviewing(audit, size=(80, height)) as (pilot, _):
        await pilot.pause()
        assert {text in screen(pilot) for text in ("Let x² = 4 hold.", "Thus, x = 2")} == {runs_on}


async def test_computed_equalities_are_marked_and_the_label_says_so(long):
    async with reviewing(long) as (pilot, _):
        await settle(pilot)
        await press(pilot, "G", "k")
        assert all(shown in screen(pilot) for shown in ("☑29", "☒30", "come to 71 and 72"))
        await press(pilot, "n")
    assert own_label(long, "a").saw_arithmetic


async def test_the_marks_are_hidden_while_the_arithmetic_judge_is_audited(long):
    judges.save(long._db, Judge("arithmetic", model=arithmetic.NAME, votes=1))
    async with reviewing(long) as (pilot, _):
        await settle(pilot)
        await press(pilot, "G")
        assert "☒" not in screen(pilot)
        await press(pilot, "n")
    assert not own_label(long, "a").saw_arithmetic


@pytest.mark.parametrize(("width", "keys"), [(80, "f"), (160, "")])
async def test_the_reference_is_on_a_key_or_beside_the_cot(long, width, keys):
    async with reviewing(long, size=(width, 30)) as (pilot, _):
        assert ("Count the pairs." in screen(pilot)) == (not keys)
        await press(pilot, *keys)
        assert "Count the pairs." in screen(pilot)


async def test_a_person_comes_back_to_their_step_and_note_after_a_crash(long):
    async with reviewing(long) as (pilot, session):
        await press(pilot, "}", "e", "2", "c", *"gap", "enter")
        session.keep_draft = lambda: None  # as if it had been killed here
    async with reviewing(long) as (pilot, _):
        assert "step 28 of 31" in screen(pilot)
        await press(pilot, "n")
    label = own_label(long, "a")
    assert (label.error_step, label.error_kind, label.note) == (28, "logical", "gap")


async def test_a_note_is_kept_while_it_is_typed_and_escape_takes_it_back(long):
    async with reviewing(long) as (pilot, session):
        await press(pilot, "c", *"ab")
        assert session.draft.note == "ab"
        await press(pilot, "escape")
        assert session.draft.note is None


async def test_e_points_at_a_sentence_of_a_long_step(audit):
    audit.add([row(id="a", response="Short.\n\n" + "Fine and long " * 20 + "start. Bad one. End.")])
    async with reviewing(audit) as (pilot, session):
        await press(pilot, *"jeeeee")
        assert session.draft.error_step is None
        await press(pilot, *"eeen")
    assert (own_label(audit, "a").error_step, own_label(audit, "a").error_quote) == (2, "Bad one.")


async def read_one_then_another(pilot, session, keys):
    """Labels the case "old" with these keys, and opens "new"."""
    for name, pressed in [("old", keys), ("new", "")]:
        pilot.app.review.open_by_hand(name)
        await press(pilot, *pressed)
    return session.read_before().steps


@pytest.mark.parametrize(
    ("keys", "dimmed", "said", "first_new"),
    [
        ("y", {1, 2, 4}, "3 steps read before (.", 3),
        ("n", {1, 2, 4}, "? 4", 3),
        ("jen", {1}, "! 2", 2),
        ("", set(), "step 1 of 5", 1),  # it was opened, and left
        ("yu", set(), "step 1 of 5", 1),
    ],
)
async def test_steps_read_in_another_cot_are_dim(audit, keys, dimmed, said, first_new):
    audit.add([row("other", id="elsewhere", response="X")])
    texts = {"old": "A;B;Step 3: D;\\boxed{1}", "new": "A;B;X;Step 4: D;\\boxed{1}"}
    audit.add(row(id=name, response=text.replace(";", "\n\n")) for name, text in texts.items())
    async with reviewing(audit) as (pilot, session):
        pilot.app.review.open_by_hand("elsewhere")
        await press(pilot, "y")
        assert await read_one_then_another(pilot, session, keys) == dimmed
        assert said in screen(pilot)
        await press(pilot, ".")
        assert pilot.app.screen.cot.step == first_new


SHARED = "\n\n".join(f"Line {number}." + "</think>" * (number == 40) for number in range(1, 61))


@pytest.mark.parametrize(
    ("keys", "dimmed"),
    [
        ("y", range(1, 19)),
        ("Gy", [*range(1, 19), *range(42, 61)]),
        ("ty", [*range(1, 19), *range(41, 58)]),
    ],
)
async def test_only_steps_that_were_on_the_screen_are_dim(audit, keys, dimmed):
    audit.add(row(id=name, response=f"{SHARED}\n\n{name}") for name in ("old", "new"))
    async with reviewing(audit) as (pilot, session):
        pilot.app.review.open_by_hand("old")
        await press(pilot, *keys)
    async with reviewing(audit) as (pilot, session):
        assert session.read_before().steps == set(dimmed)


async def test_a_label_given_elsewhere_dims_nothing(audit):
    audit.add(row(id=name, response=f"A\n\n{name}") for name in ("old", "new"))
    audit.label("old", "sound", "ana")
    async with reviewing(audit) as (_, session):
        assert (session.case.id, session.read_before().steps) == ("new", set())


async def test_the_fold_and_the_time_spent_outlast_a_quit(audit):
    audit.add(row(id=name, response=f"{SHARED}\n\n{name}") for name in "ab")
    async with reviewing(audit) as (pilot, session):
        session._open.opened_at -= 100
        await press(pilot, "t", "q")
    async with reviewing(audit) as (pilot, session):
        assert "40 steps of thinking folded" in screen(pilot)
        await press(pilot, "y")
        assert 100 < session.last.label.seconds < 200


async def test_a_second_look_shows_the_objection_and_keeps_both_labels(audit, exported):
    objection = [{"judge": "j", "verdict": "flawed", "text": "Step 2 is wrong."}]
    audit.add([row(id="a") | {"votes": objection}, *(row(votes="y") for _ in range(4))])
    for case in audit.next_cases(5, "ana"):
        audit.label(case.id, "sound", "ana")
    async with reviewing(audit, size=(100, 30)) as (pilot, session):
        assert "Press L to see if any case needs a second look" in screen(pilot)
        await press(pilot, "L")
        for left in (2, 1):
            assert f"{left} to go" in screen(pilot)
            assert "your label" not in screen(pilot)
            objects = session.case.id == "a"
            assert ("Step 2 is wrong." in screen(pilot)) == objects
            assert pilot.app.screen.cot.step == 1 + objects
            await press(pilot, "n" if objects else "y")
        assert (session.case, session.second_looks()) == (None, 0)
    rows = exported()
    looks = [one for r in rows for one in r["labels"] if one.get("reason") == "second look"]
    assert sorted((one["probability"], one["saw_votes"]) for one in looks) == [(0.25, 1), (1, 1)]
    assert [one.verdict for one in audit.reveal("a", "ana").labels] == ["sound", "flawed"]
    assert rows[0]["human_verdict"] == "flawed"
    assert audit.next_cases(5, "ben", "conflicts") == []


async def test_a_second_look_opens_at_the_objection_among_many_votes_and_words(audit):
    reasons = "No error here.\n" * 30 + "Step 2 is wrong.\n" + "The rest follows.\n" * 30
    votes = [{"judge": "j", "verdict": "sound", "text": "Fine."}] * 4
    audit.add(
        [row(id="a") | {"votes": [*votes, votes[0] | {"verdict": "flawed", "text": reasons}]}]
    )
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "y", "L")
        await settle(pilot)
        assert all(shown in screen(pilot) for shown in ("Step 2 is wrong.", "✓✓✓✓✗"))


async def test_a_further_reading_does_not_take_up_the_draft_of_the_first(audit):
    audit.add([row(id="a", votes="nnn")])
    async with reviewing(audit) as (pilot, session):
        await press(pilot, *"yEje")
        pilot.app.review.keep_draft()
        await press(pilot, "escape", "L")
        assert (session.is_second_look, session.draft.error_step) == (True, None)


async def test_the_longest_public_cot_takes_80_pages_at_most(audit, public_data):
    lines = (public_data / "long-thinking.jsonl").read_text().splitlines()
    audit.add([max(map(json.loads, lines), key=lambda r: len(r["response"])) | {"labels": []}])
    async with reviewing(audit) as (pilot, _):
        await pilot.pause()
        viewport = pilot.app.screen.cot._viewport
        for _ in range(79):
            viewport.page(1)
        assert viewport.at_end


async def test_the_browser_draws_a_formula_that_runs_past_its_column(audit):
    audit.add([row(r"\(\frac{a}{2}" + r" + \frac{1}{3}" * 12 + r"\)")])
    async with reviewing(audit, size=(120, 24)) as (pilot, _):
        await press(pilot, "b")
        await settle(pilot)
        assert "a/2 + 1/3" in pilot.app.screen.table.render_line(1).text

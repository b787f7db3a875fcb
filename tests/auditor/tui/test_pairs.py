"""Two rollouts of one problem, and the browser that leads to them."""

import pytest
from textual.widgets import Select

from tests.auditor.tui.leading import do, leading, list_cases, rest, seen_by
from tests.auditor.tui.test_review import reviewing, screen
from tests.rows import row


@pytest.fixture
def family(audit):
    audit.add(
        [
            row(id="chosen", votes="y", label="n", response="Same start.\n\nA guess."),
            row(id="copy", votes="y", response="Same start.\n\nA guess."),
            row(id="wrong", correct=False, response="A slip."),
            row(id="rejected", votes="n", response="Same start.\n\nA leap."),
            row(id="passed", votes="n", label="y", response="A proof."),
            row(id="later", votes="y", run="rlvr", response="A trained one."),
            row("other", id="stranger", votes="y"),
        ]
    )
    return audit


def second(pilot):
    return pilot.app.screen.second.side.case.id


async def test_a_lead_steps_through_the_other_texts_of_the_problem(family):
    async with leading(family) as pilot:
        await list_cases(pilot, ["chosen"])
        await do(pilot, "p")
        assert seen_by(family) == {"chosen", "rejected"}
        assert (pilot.app.screen.second.shared, pilot.app.screen.second.step) == ({1}, 2)
        met = []
        for _ in range(4):
            await do(pilot, "right")
            met.append(second(pilot))
        assert met == ["passed", "later", "wrong", "rejected"]
        await do(pilot, "o")
        assert second(pilot) == "later"
        await do(pilot, "s")
        assert second(pilot) == "passed"
        await do(pilot, "escape")
        assert "1 case" in screen(pilot)


async def test_without_a_sound_label_s_finds_what_the_judge_accepts_and_records_the_rest(family):
    async with leading(family) as pilot:
        await list_cases(pilot, ["passed"])
        await do(pilot, "p", "s")
        assert second(pilot) == "later"
    assert "rejected" in seen_by(family)


@pytest.mark.parametrize(("width", "is_stacked"), [(80, True), (120, False)])
async def test_a_narrow_terminal_stacks_them(family, width, is_stacked):
    async with leading(family, (width, 30)) as pilot:
        await list_cases(pilot, ["chosen"])
        await do(pilot, "p")
        pair = pilot.app.screen
        assert (pair.first.region.x == pair.second.region.x) is is_stacked


async def test_a_rollout_that_is_alone_says_so(family):
    async with leading(family) as pilot:
        await list_cases(pilot, ["stranger"])
        await do(pilot, "p", "right", "s", "o")
        assert "No other rollout" in screen(pilot)


async def test_an_annotator_sees_no_run_vote_or_colleagues_label(family):
    async with reviewing(family, size=(120, 30)) as (pilot, _):
        await do(pilot, "b", "p")
        met = set()
        for _ in range(4):
            before = second(pilot)
            await do(pilot, "s", "o")
            assert second(pilot) == before
            await do(pilot, "right")
            met.add(second(pilot))
            for hidden in ("✓", "✗", "base", "rlvr", "import", second(pilot)):
                assert hidden not in screen(pilot)
    assert len(met) == 4
    assert seen_by(family, "ana") == set()


async def test_the_browser_counts_exactly_and_shows_the_problem_at_80_columns(audit):
    name = "a-run-with-a-very-long-name-indeed"
    audit.add(row(f"{n} plus one", "y", "n", id=f"r{n}", run=name) for n in range(330))
    async with leading(audit) as pilot:
        await pilot.app.run_action("browse")
        await rest(pilot)
        assert "330 found" in screen(pilot)
        assert seen_by(audit) == set()
        pilot.app.screen.query_one("#label", Select).value = "false positive"
        await rest(pilot)
        assert "330 found" in screen(pilot)
        assert "What is 3 plus one?" in screen(pilot)
        assert len(seen_by(audit)) == 100
        await do(pilot, "G", "enter")
        assert "r329" in screen(pilot)
        await do(pilot, "escape")
        assert "row 330" in screen(pilot)
        assert pilot.app.lead.session is None

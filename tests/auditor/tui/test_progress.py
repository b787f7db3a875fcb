"""The progress in the review screen's title."""

import pytest

from auditor import Audit
from auditor.review.assigning import Order
from auditor.review.progress import BATCH, Outlook, Progress
from auditor.tui.progress import outlook_of, wordings
from tests.auditor.tui.test_review import press, reviewing, screen, settle
from tests.rows import row

ROOM_AT_80_COLUMNS = 38


def label(audit, key, count):
    for case in audit.next_cases(count, "ben", "random"):
        audit.label(case.id, key[case.id], "ben")


async def look(pilot):
    pilot.app.review.title_bar.look()
    await settle(pilot)


async def test_the_title_has_the_figures_of_status_and_holds_them_for_a_batch(demo, demo_key):
    label(demo, demo_key, BATCH - 1)
    async with reviewing(demo, size=(120, 30)) as (pilot, _):
        await look(pilot)
        assert "a first interval after 10 labels" in screen(pilot)
        await press(pilot, "y")
        await look(pilot)
        precision = demo.status(refresh=True)["precision"]
        shown = (
            f"interval {100 * precision['mean_width']:.1f} points wide"
            f" · about {precision['labels_needed']} more labels to halve it"
        )
        assert shown in screen(pilot)
        await press(pilot, "n")
        await look(pilot)
        assert shown in screen(pilot)
    demo.status(refresh=True)
    async with reviewing(demo, size=(120, 30)) as (pilot, _):
        await look(pilot)
        assert shown in screen(pilot)  # or a restart would tell what the last label did
        await pilot.resize_terminal(80, 24)
        await settle(pilot)
        assert f"~{precision['labels_needed']} more to halve" in screen(pilot)
        assert "ana · 2 labelled" in screen(pilot)


def test_progress_keeps_its_first_width_until_the_claims_change(demo, demo_key):
    progress = Progress(demo._db, Order("ana"))
    progress.load()
    progress.take(Outlook(width=0.3), 0)
    label(demo, demo_key, BATCH)
    assert progress.is_due()
    progress.take(Outlook(width=0.2), BATCH)

    again = Progress(demo._db, Order("ana"))
    assert (again.is_due(), again.first_width, again.outlook.width) == (False, 0.3, 0.2)
    demo.claim("rlvr", beats="base", k=8)
    assert (again.is_due(), again.outlook) == (True, None)


def test_with_claims_the_outlook_is_about_the_one_that_needs_most(demo):
    def claim(name, state, needed=None):
        difference = {"low": -0.1, "high": 0.15}
        figures = {"difference": difference, "labels_needed": needed, "reason": None}
        return {"claim": name, "state": state, "curves": ["a", "b"], **figures}

    claims = [claim("a", "shown"), claim("b", "open", 20), claim("c", "open", 40)]
    outlook = outlook_of({**demo.status(), "claims": claims})
    assert wordings(outlook, 0.5)[0] == (
        "1 of 3 claims settled · claim's interval 50.0 → 25.0 points wide · about 40 more labels"
    )
    for states, said in [
        (["shown", "refuted"], "every claim is settled"),
        (["shown", "needs_problems"], "no claim needs more labels"),
    ]:
        claims = [claim(state, state) for state in states]
        assert wordings(outlook_of({**demo.status(), "claims": claims}), None) == [said]


@pytest.mark.parametrize("claim", ["", "a beats b"])
@pytest.mark.parametrize("width", [None, 0.0215, 1.5])
def test_the_shortest_wording_fits_beside_the_footer(claim, width):
    outlook = Outlook(claim, width, 12_000, claims=12 if claim else 0)
    assert len(wordings(outlook, 0.095)[-1]) <= ROOM_AT_80_COLUMNS


async def test_a_fit_that_fails_is_not_tried_again_at_once(demo, demo_key, monkeypatch):
    tries = []
    monkeypatch.setattr("auditor.tui.widgets.title.fresh_status", lambda *_: tries.append(1))
    label(demo, demo_key, BATCH)
    async with reviewing(demo) as (pilot, _):
        await look(pilot)
        await look(pilot)
        assert "status` has the interval" in screen(pilot)
    assert len(tries) == 1


async def test_a_pack_counts_its_cases_and_says_when_to_send_it_back(demo, tmp_path):
    demo.pack(tmp_path / "ana.db", "ana", count=2)
    with Audit(tmp_path / "ana.db") as pack:
        async with reviewing(pack) as (pilot, _):
            await press(pilot, "y")
            before = screen(pilot)
            assert "1 of 2 labelled" in before
            assert "votes" not in before
            await press(pilot, "v", "L")
            assert screen(pilot) == before
            await press(pilot, "n")
            assert "2 of 2 labelled" in screen(pilot)
            assert "send this file back" in screen(pilot)


async def test_an_adjudicator_sees_how_many_conflicts_are_left(audit):
    split = [{"annotator": "ben", "verdict": "sound"}, {"annotator": "cy", "verdict": "flawed"}]
    audit.add([row() | {"labels": split} for _ in range(3)])
    async with reviewing(audit, queue="conflicts") as (pilot, _):
        for keys, left in [("", 3), ("n", 2), ("Ey", 2), ("uu", 3)]:
            await press(pilot, *keys)
            assert f"conflicts queue · {left} to go" in screen(pilot)

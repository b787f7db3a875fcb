import asyncio
import os
import re
import signal
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from auditor import Audit
from auditor.boards import board
from auditor.boards.board import Viewpoint
from auditor.boards.building import Builder
from auditor.tui.app import ReviewApp
from auditor.tui.dashboard.layout import shortened_apart
from auditor.tui.requests import OpenCases, StartQueue
from cot_audit_store import heartbeats, labels
from cot_audit_store.heartbeats import Heartbeat
from tests.helpers.terminal import Terminal
from tests.rows import row

HOSTILE = "[/foo][bold]\x1b[31m漢"


def fit(audit, judge="j", annotator=None):
    """Leaves the figures in the file, so that the screen needs no process of its own."""
    viewpoint = Viewpoint(judge, False, annotator)
    board.keep(audit._db, viewpoint, Builder(audit._db).board(viewpoint))


def screen(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


async def settle(pilot):
    await pilot.pause()
    while not all(worker.is_finished for worker in pilot.app.workers):
        await asyncio.sleep(0.01)
    await pilot.pause()


@asynccontextmanager
async def leading(audit, size=(80, 24)):
    """Also gives the requests that the dashboard makes of the app."""
    requests = []

    def note(message):
        is_request = isinstance(message, OpenCases | StartQueue)
        if is_request and not any(message is earlier for earlier in requests):
            requests.append(message)

    lead = audit._lead("lead", None, False)
    try:
        async with ReviewApp(lead).run_test(size=size, message_hook=note) as pilot:
            await settle(pilot)
            yield pilot, requests
    finally:
        lead.close()


def labelled_rows(run="base", g=4, **fields):
    """Of each eight: four true positives, two false ones, and a negative of each kind."""
    cases = zip("yyyyyynn", "yyyynnyn", strict=True)
    return [
        row(f"p{number // g}", vote, label, run=run, **fields)
        for number, (vote, label) in enumerate(cases)
    ]


def chosen(pilot):
    return re.search("▸([^◂\n]+)", screen(pilot))[1]


@pytest.mark.parametrize("runs", [1, 8, 30])
async def test_the_first_screen_has_the_answers_however_many_curves(audit, runs):
    audit.add(case for run in range(runs) for case in labelled_rows(f"run{run}"))
    if runs > 1:
        audit.claim("run1", beats="run0", k=2)
    fit(audit)
    async with leading(audit) as (pilot, _):
        text = " ".join(screen(pilot).split())
        assert "The judge j is not good enough" in text
        assert "accepts 66.7% of flawed CoTs, and rejects 20.0% of sound ones" in text
        assert f"judge accepts {4 * runs} ▸{2 * runs}◂" in text
        assert "K=1" in text and "Next:" in text and "out of date" not in text
        assert runs == 1 or "run1 beats run0 at K = 2:" in text
        assert pilot.app.screen.fitting.process is None


async def test_lists_of_bars_share_a_chart_while_it_has_rows(audit):
    for benchmark in ("first", "second", "third", "fourth"):
        for run in ("base", "rlvr"):
            cases = labelled_rows(run, g=1, benchmark=benchmark)
            audit.add(case | {"problem": benchmark + case["problem"]} for case in cases)
    fit(audit)
    async with leading(audit, (120, 40)) as (pilot, _):
        assert screen(pilot).count("Audited CoT-Pass@1 on") == 4
        assert "(c)" not in screen(pilot)
    async with leading(audit, (80, 20)) as (pilot, _):
        assert "1/2 (c)" in screen(pilot)
        assert "Audited CoT-Pass@1 on fourth" not in screen(pilot)
        await pilot.press("c")
        assert "Audited CoT-Pass@1 on fourth" in screen(pilot)


async def test_one_key_opens_the_false_positives_and_escape_returns(audit):
    audit.add(labelled_rows())
    fit(audit)
    async with leading(audit) as (pilot, requests):
        await pilot.press("enter")
        await settle(pilot)
        (request,) = requests
        assert (len(request.ids), request.judge) == (2, "j")
        assert "2 cases" in screen(pilot)
        await pilot.press("escape", "down", "left", "enter", "escape")
        await settle(pilot)
        assert requests[1].title.startswith("False negatives")
        assert chosen(pilot) == "1"


async def test_the_help_and_the_notes_open_over_it(audit):
    audit.add(labelled_rows())
    fit(audit)
    async with leading(audit) as (pilot, _):
        await pilot.press("?")
        assert "Open the cases behind the chosen number" in screen(pilot)
        await pilot.press("escape", "n")
        assert "Findings" in screen(pilot)


async def test_a_click_chooses_a_number_and_a_second_opens_it(audit):
    audit.add(labelled_rows())
    fit(audit)
    async with leading(audit) as (pilot, requests):
        lines = screen(pilot).splitlines()
        y = next(y for y, text in enumerate(lines) if "judge accepts" in text)
        place = (lines[y].index("4"), y)
        await pilot.click(offset=place)
        assert (chosen(pilot), requests) == ("4", [])
        await pilot.click(offset=place)
        await settle(pilot)
        assert requests[0].title.startswith("True positives")


async def test_old_figures_say_so_until_one_refit_which_keeps_the_place(audit):
    audit.add(labelled_rows())
    fit(audit)
    async with leading(audit) as (pilot, _):
        dashboard = pilot.app.screen
        await pilot.press("left")
        audit.add(labelled_rows("other"))
        await dashboard._look().wait()
        await pilot.pause()
        assert "out of date" in screen(pilot) and chosen(pilot) == "4"
        await settle(pilot)
        assert "out of date" not in screen(pilot) and chosen(pilot) == "8"
        shown = dashboard.news.board
        dashboard.poll()
        await settle(pilot)
        assert dashboard.news.board is shown
        process = dashboard.fitting.process
    assert process.returncode == 0
    assert board.last_kept(audit._db, Viewpoint("j", False, None)) == shown


async def test_another_judge_is_shown_without_becoming_primary(audit):
    rows = labelled_rows()
    for case in rows:
        case["votes"].append({"judge": "harsh", "verdict": "flawed"})
    audit.add(rows)
    fit(audit)
    fit(audit, "harsh")
    async with leading(audit) as (pilot, _):
        await pilot.press("j")
        await settle(pilot)
        assert "The judge harsh" in screen(pilot) and chosen(pilot) == "0"
        await pilot.press("4", "down", "enter")
        await settle(pilot)
        assert "The errors of j" in screen(pilot)
        await pilot.press("j", "j")
        await settle(pilot)
        assert "The panel learns from labels" in screen(pilot)
    assert audit.status()["judge"] == "j"


async def test_the_key_that_adjudicates_counts_the_conflicts(audit):
    audit.add(row(votes="y", id=f"r{number}") for number in range(8))
    audit.label("r0", "sound", "ana")
    audit.label("r0", "flawed", "ben")
    fit(audit)
    async with leading(audit) as (pilot, requests):
        assert "Adjudicate 1" in screen(pilot) and "Press a to adjudicate" in screen(pilot)
        await pilot.press("s", "down", "down", "enter")
        await settle(pilot)
        await pilot.press("escape")
        await settle(pilot)
        await pilot.press("a")
        assert [request.queue for request in requests] == ["random", "conflicts"]


async def test_what_cached_figures_give_away_is_recorded(audit):
    audit.add(row(votes="y", id=f"r{number}") for number in range(8))
    audit.label("r0", "sound", "lead")
    fit(audit)
    assert not labels.all_vote_views(audit._db)
    async with leading(audit):
        seen = [(number, person) for number, person, _ in labels.all_vote_views(audit._db)]
    assert seen == [(audit._number_of("r0"), "lead")]


async def test_an_annotator_sees_no_count_and_opens_no_case(audit):
    audit.add(labelled_rows() + labelled_rows("other") + [row(votes="y") for _ in range(8)])
    fit(audit, annotator="ana")
    session = audit._review_session("ana")
    async with ReviewApp(session).run_test() as pilot:
        await pilot.press("d")
        await settle(pilot)
        dashboard = pilot.app.screen
        text = screen(pilot)
        assert "10 labels counted" in text and "batches of 10" in text
        assert not any(word in text for word in ("People say", "Mistakes", "Team", "Open"))
        await pilot.press("enter", "n", "j", "3")
        assert pilot.app.screen is dashboard and screen(pilot) == text
        await pilot.press("escape")
        assert pilot.app.screen is pilot.app.review
    session.close()


@pytest.mark.parametrize("task", ["maths", "proof"])
@pytest.mark.parametrize("labelled", [[], labelled_rows() + labelled_rows()])
async def test_an_annotator_is_not_shown_the_judges_own_curves(audit, labelled, task):
    audit.add([*labelled, *(row(votes="n", run="rejected") for _ in range(8))], task=task)
    fit(audit, annotator="ana")
    panes = board.last_kept(audit._db, Viewpoint("j", False, "ana")).panes
    names = [trace.name for pane in panes for trace in getattr(pane, "traces", [])]
    names += [column for pane in panes for column in getattr(pane, "columns", [])]
    assert names
    assert not any("judge" in name or "Unaudited" in name for name in names)
    with closing(audit._review_session("ana")) as session:
        async with ReviewApp(session).run_test() as pilot:
            await pilot.press("d", "2")
            await settle(pilot)
            assert "rejected" in screen(pilot)


async def test_a_running_judge_is_followed_and_its_curve_looks_partial(audit):
    audit.add(row(f"p{number // 4}", "y" if number % 4 else "") for number in range(8))
    fit(audit)
    beat = Heartbeat("j", time.time(), 6, 606, False, rate=2, failures=3)
    heartbeats.put(audit._db, beat)
    async with leading(audit) as (pilot, _):
        assert "75% judged · 120 votes/min · 5 min left · 3 failed" in screen(pilot)
        assert "(75% judged)" in screen(pilot) and "┅ judge" in screen(pilot)
        heartbeats.put(audit._db, beat._replace(at=time.time() - 60))
        pilot.app.screen.poll()
        await settle(pilot)
        assert "j stopped" in screen(pilot) and "left" not in screen(pilot)


async def test_a_file_with_no_judge_no_rollout_or_a_pack_says_so(audit, tmp_path):
    async with leading(audit) as (pilot, _):
        assert "This file has no rollouts" in screen(pilot)
    audit.add(row(f"p{number // 2}", correct=number > 0) for number in range(4))
    fit(audit, judge=None)
    async with leading(audit) as (pilot, _):
        assert "No judge has voted" in screen(pilot) and "Pass@K" in screen(pilot)
        await pilot.press("5")
        assert "Nobody has labelled" in screen(pilot)
    audit.pack(tmp_path / "pack.db", "lead", 2)
    with Audit(tmp_path / "pack.db") as pack:
        async with leading(pack) as (pilot, _):
            assert "This file is a pack" in screen(pilot)
            assert pilot.app.screen.fitting.process is None


async def test_a_file_that_may_only_be_read_is_fitted_and_left_as_it_was(audit):
    audit.add(labelled_rows())
    before = audit.path.read_bytes()
    audit._db.read_only = True
    async with leading(audit) as (pilot, _):
        assert "not good enough" in screen(pilot)
    assert audit.path.read_bytes() == before


@pytest.mark.parametrize("g", [1, 4])
async def test_names_stay_text_on_every_tab_at_any_size(audit, g):
    audit.add(labelled_rows(HOSTILE, g) + labelled_rows("x" * 300, g))
    fit(audit)
    async with leading(audit, (120, 40)) as (pilot, _):
        assert "[/foo][bold]␛[31m漢" in screen(pilot)
        assert ("█" in screen(pilot), "K=1" in screen(pilot)) == (g == 1, g > 1)
        for size in [(200, 50), (30, 9), (8, 3)]:
            await pilot.resize_terminal(*size)
            await pilot.press("2", "end", "3", "4", "1")
            assert "\x1b" not in screen(pilot)


def test_shortened_names_stay_different():
    names = ["model-70B-best-of-256-samples", "model-70B-beam-of-256-samples", "short"]
    shortened = shortened_apart(names, 16)
    assert len(set(shortened)) == 3 and max(map(len, shortened)) == 16


def _is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_the_fitting_process_ends_when_the_screen_is_killed(audit):
    audit.add(labelled_rows())
    with Terminal(["-m", "auditor", "dashboard", "--db", str(audit.path)], (80, 24)) as terminal:
        terminal.wait_for(re.compile(b"not good enough"))
        pid = terminal.process.pid
        (fitter,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        os.kill(pid, signal.SIGKILL)
        for _ in range(600):
            if not _is_running(fitter):
                break
            time.sleep(0.05)
        assert not _is_running(fitter)

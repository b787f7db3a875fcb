"""Driving the app as a lead does."""

from contextlib import asynccontextmanager, suppress

from textual.screen import Screen
from textual.worker import WorkerCancelled

from auditor.tui.app import ReviewApp
from auditor.tui.requests import OpenCases
from cot_audit_store import labels, rollouts
from tests.auditor.tui.test_review import press


@asynccontextmanager
async def leading(audit, size=(80, 24), with_figures=False):
    """Without figures, a blank screen stands in for the dashboard, whose fit takes seconds."""
    lead = audit._lead("lee")
    app = ReviewApp(lead)
    if not with_figures:
        app._modes[app.current_mode] = Screen
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield pilot
    finally:
        lead.close()


async def rest(pilot):
    """Wait for the threads, and for those that their results start."""
    for _ in range(3):
        await pilot.pause(0.03)
        with suppress(WorkerCancelled):
            await pilot.app.workers.wait_for_complete()
    await pilot.pause()


async def do(pilot, *keys):
    for key in keys:
        await press(pilot, key)
        await rest(pilot)


async def ask(pilot, request):
    pilot.app.screen.post_message(request)
    await rest(pilot)


async def list_cases(pilot, ids, judge=None):
    await ask(pilot, OpenCases("Some number", ids, judge))


def seen_by(audit, annotator="lee"):
    views = labels.all_vote_views(audit._db)
    numbers = [number for number, viewer, _ in views if viewer == annotator]
    return set(rollouts.ids_of(audit._db, numbers).values())

"""Selecting text with the mouse, and copying its source."""

import pytest
from textual import events

from auditor.tui.reader.widget import Reader
from tests.auditor.tui.test_reader import STEPS, THINKING, reading, styled
from tests.auditor.tui.test_review import press, reviewing
from tests.rows import row


async def drag(pilot, reader, *cells):
    """Cells count from the reader's first, which is in the gutter."""
    kinds = [events.MouseDown, *[events.MouseMove] * (len(cells) - 1), events.MouseUp]
    for kind, cell in zip(kinds, [*cells, cells[-1]], strict=True):
        x, y = reader.content_region.offset + cell
        pilot.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
        await pilot.pause()


@pytest.mark.parametrize(
    ("text", "start", "end", "copied"),
    [
        ("one two three", (9, 0), (11, 0), "two"),
        ("one two three", (11, 0), (9, 0), "two"),
        ("one\n\ntwo\n\nthree", (0, 0), (30, 1), "one\n\ntwo"),
        ("one\n\ntwo", (6, 0), (0, 5), "ne\n\ntwo"),
        ("so \\(\\frac{a}{b}\\) holds", (5, 0), (8, 0), "so \\(\\frac{a}{b}\\)"),
        ("a **bold** b", (5, 0), (12, 0), "a **bold** b"),
        ("数学 is\tfun\x1b!", (7, 0), (19, 0), "学 is\tfun\x1b"),
        ("a\r\nb\r\nc", (5, 1), (5, 2), "b\r\nc"),
        ("word " * 9 + "end", (5, 0), (30, 1), "word " * 9 + "end"),
    ],
)
async def test_a_drag_copies_the_source_without_the_gutter(text, start, end, copied):
    async with reading(text) as (reader, pilot):
        await drag(pilot, reader, start, end)
        assert pilot.app.clipboard == copied


async def test_the_selection_is_drawn_in_either_form_until_a_click():
    async with reading("so \\(x^2\\) holds") as (reader, pilot):
        await drag(pilot, reader, (6, 0), (8, 0))
        assert styled(reader, "reverse") == ["o x²"]
        reader.raw = True
        assert styled(reader, "reverse") == ["o \\(x^2\\)"]
        await drag(pilot, reader, (6, 0))
        assert (styled(reader, "reverse"), pilot.app.clipboard) == ([], "o \\(x^2\\)")


async def test_a_drag_past_the_edge_scrolls():
    async with reading(STEPS, size=(40, 9)) as (reader, pilot):
        reader.styles.height = 3
        await pilot.pause()
        await drag(pilot, reader, (0, 0), (0, 3), (0, 4))
        assert pilot.app.clipboard == STEPS[: STEPS.index("\n\nstep 6")]


async def test_a_fold_is_copied_whole():
    async with reading(THINKING) as (reader, pilot):
        reader.toggle_thinking()
        await drag(pilot, reader, (9, 0), (30, 1))
        assert pilot.app.clipboard == THINKING


async def test_a_vote_is_copied_and_ctrl_c_quits_only_without_a_selection(audit):
    votes = [{"judge": "j", "verdict": "sound", "text": "Since $x^2$ grows."}]
    audit.add([row() | {"votes": votes}])
    async with reviewing(audit) as (pilot, _):
        await press(pilot, "y", "v")
        await drag(pilot, pilot.app.screen.votes.query_one(Reader), (0, 0), (7, 0))
        await press(pilot, "ctrl+c")
        assert (pilot.app.clipboard, pilot.app.return_code) == ("Since $x^2$", None)
        await pilot.press("ctrl+c")
        assert pilot.app.return_code == 0

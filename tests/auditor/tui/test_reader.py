from contextlib import asynccontextmanager

import pytest
from textual import events
from textual.app import App
from textual.scrollbar import ScrollTo

from auditor.tui.reader.painter import Annotations
from auditor.tui.reader.widget import Reader

STEPS = "\n\n".join(f"step {number}" for number in range(1, 101))
THINKING = "one\n\ntwo needle\n</think>\n\nanswer"


class Host(App):
    def __init__(self, reader):
        super().__init__()
        self.reader = reader
        self.moves = []

    def compose(self):
        yield self.reader

    def on_reader_moved(self):
        self.moves.append(self.reader.step)


@asynccontextmanager
async def reading(text, numbered=True, size=(40, 7)):
    reader = Reader(numbered)
    reader.show(text)
    async with Host(reader).run_test(size=size) as pilot:
        yield reader, pilot


def strips(reader):
    return reader.render_lines(reader.outer_size.region)


def lines(reader):
    return [strip.text.rstrip() for strip in strips(reader)]


def styled(reader, attribute):
    return [part.text for row in strips(reader) for part in row if getattr(part.style, attribute)]


async def test_steps_have_numbers_marks_and_a_cursor():
    async with reading("so \\(x^2\\)\nmore\n\nnext\n\nlast") as (reader, pilot):
        reader.annotate(Annotations({2: "✗"}))
        assert lines(reader)[:4] == ["  1▌ so x²", "   ▌ more", "✗ 2  next", "  3  last"]
        await pilot.press("j", "down", "j", "k")
        assert lines(reader)[2] == "✗ 2▌ next"
        await pilot.click(reader, offset=(8, 1))
        assert pilot.app.moves == [2, 3, 2, 1]


async def test_text_is_never_markup_or_an_escape():
    async with reading("[/foo] a[i] 2*3*4 <think> \x1b[2J 数学", numbered=False) as (reader, _):
        assert lines(reader)[0] == "[/foo] a[i] 2*3*4 <think> ␛[2J 数学"


async def test_paging_drags_the_cursor_and_the_scrollbar():
    async with reading(STEPS) as (reader, pilot):
        await pilot.press("space")
        assert lines(reader)[0] == "   8▌ step 8"
        assert 0 < reader.scroll_y < reader.max_scroll_y
        await pilot.press("G")
        assert lines(reader)[-1] == " 100▌ step 100"
        assert reader.scroll_y == reader.max_scroll_y
        await pilot.press("pageup")
        assert lines(reader)[-1] == "  93▌ step 93"
        await pilot.press("g")
        assert (reader.step, reader.scroll_y) == (1, 0)


async def test_the_wheel_moves_by_rows_and_the_scrollbar_by_share():
    async with reading(STEPS) as (reader, pilot):
        reader.post_message(events.MouseScrollDown(reader, 0, 0, 0, 0, 0, False, False, False))
        await pilot.pause()
        assert lines(reader)[0] == "   3▌ step 3"
        reader.post_message(ScrollTo(y=reader.virtual_size.height / 2))
        await pilot.pause()
        assert reader.step == 51
        await pilot.click(reader, offset=(39, 6))
        assert lines(reader)[0] == "  58▌ step 58"


async def test_show_resets_all_but_raw_and_the_fold():
    async with reading(THINKING) as (reader, _):
        reader.raw = True
        reader.search("needle")
        reader.annotate(Annotations({1: "✗"}))
        reader.toggle_thinking()
        reader.show("$x^2$ needle\n\nb</think>\n\nc", ["$x^2$ needle\n\nb</think>", "c"])
        assert lines(reader)[:2] == ["     ▸ 1 step of thinking folded", "  2▌ c"]
        reader.toggle_thinking()
        assert lines(reader)[:4] == ["  1  $x^2$ needle", "", "     b</think>", "  2▌ c"]
        assert (reader.step_count, reader.match_position) == (2, (0, 0))


async def test_raw_and_resizing_keep_the_place():
    text = " ".join(rf"w{number} \(\frac{{1}}{{2}}\)" for number in range(2000))
    async with reading(text, numbered=False) as (reader, pilot):
        reader.scroll_to(y=reader.max_scroll_y / 2)
        before = lines(reader)
        word = next(word for word in before[0].split() if word.startswith("w"))
        reader.raw = True
        assert rf"{word} \(\frac{{1}}{{2}}\)" in " ".join(lines(reader)[:2])
        reader.raw = False
        await pilot.resize_terminal(70, 7)
        assert word in " ".join(lines(reader)[:2])
        assert len(lines(reader)[0]) > 60
        await pilot.resize_terminal(40, 7)
        assert lines(reader) == before


async def test_folding_keeps_the_numbers():
    async with reading(THINKING) as (reader, _):
        reader.toggle_thinking()
        assert lines(reader)[:2] == ["     ▸ 2 steps of thinking folded", "  3▌ answer"]
        reader.go_to_step(2)
        assert lines(reader)[1] == "  2▌ two needle"
        reader.toggle_thinking()
        assert reader.search("needle") == 1
        assert (reader.folded, reader.step) == (False, 2)


async def test_search_starts_at_the_cursor_and_goes_round():
    async with reading(STEPS) as (reader, _):
        reader.go_to_step(50)
        assert reader.search("STEP 9") == 11
        assert (reader.step, reader.match_position) == (90, (2, 11))
        assert "  90▌ step 90" in lines(reader)
        reader.next_match(backwards=True)
        assert reader.step == 9
        reader.next_match(backwards=True)
        assert reader.step == 99
        assert (reader.search("step .*"), reader.search(""), reader.step) == (0, 0, 99)


async def test_search_finds_either_form_of_a_formula():
    async with reading(r"a \(\pi^2 + 1\) b π² c") as (reader, _):
        assert reader.search("π²") == 2
        assert (styled(reader, "reverse"), styled(reader, "underline")) == (["π²"], ["π²"])
        reader.raw = True
        assert styled(reader, "reverse") == [r"\(\pi^2 + 1\)"]
        reader.raw = False
        assert reader.search(r"\pi") == 1
        assert styled(reader, "reverse") == ["π² + 1"]
        assert reader.search("+ 1") == 1


async def test_auto_height_follows_the_text():
    async with reading("", numbered=False) as (reader, pilot):
        reader.styles.height, reader.styles.max_height = "auto", 4
        for text, height, scrolls in [("word " * 10, 2, False), (STEPS, 4, True), ("a", 1, False)]:
            reader.show(text)
            await pilot.pause()
            assert (reader.size.height, reader.show_vertical_scrollbar) == (height, scrolls)


async def test_the_scrollbar_comes_and_goes_with_the_text():
    async with reading("a") as (reader, pilot):
        for text, scrolls in [(STEPS, True), (STEPS * 2, True), ("a\n" * 7, False)]:
            reader.show(text)
            await pilot.pause()
            assert reader.show_vertical_scrollbar == scrolls
            if scrolls:
                assert reader.vertical_scrollbar.window_virtual_size == reader.virtual_size.height


@pytest.mark.parametrize("numbered", [True, False])
async def test_an_empty_text_takes_every_action(numbered):
    async with reading("", numbered) as (reader, _):
        for action in ("down", "up", "page_down", "page_up", "scroll_end", "scroll_home"):
            await reader.run_action(action)
        reader.raw = True
        reader.toggle_thinking()
        reader.go_to_step(3)
        reader.next_match()
        assert (reader.search("a"), reader.step_count, set(lines(reader))) == (0, 0, {""})

"""One curve drawn in characters: each line has its own glyph, and the interval is a band."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import numpy as np
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from auditor.report.blocks import Plot
from auditor.report.wording import shown
from auditor.stats.arrays import Floats
from auditor.stats.terms import Figure
from auditor.tui.phrases import line

LEGEND = Content.assemble(
    line("· Pass@K   ", "$text-muted"),
    line("× the judge's majority   ", "$text-warning"),
    line("● audited   ", "$text-primary"),
    line("░ its 95% interval", "$text-primary"),
)
STYLES = {"·": "$text-muted", "×": "$text-warning", "●": "$text-primary", "░": "$text-primary"}
AXIS = 5  # columns

End = Literal["estimate", "low", "high"]


def _styled(glyphs: list[str]) -> Content:
    runs = (("".join(run), STYLES.get(glyph, "")) for glyph, run in groupby(glyphs))
    return Content.assemble(*runs)


def _levels(figures: Sequence[Figure | None], end: End, places: Floats, size: Size) -> list[int]:
    """The row on which the line stands in each column. It is not drawn if a figure is null."""
    values = [figure[end] if figure else None for figure in figures]
    if None in values:
        return []
    shares = np.interp(np.arange(size.width), places, np.array(values, float))
    return [round((1 - share) * (size.height - 1)) for share in shares]


def _k_labels(ks: Sequence[int], places: Floats, width: int) -> str:
    """The line under the chart. A label that would touch the one before it is left out."""
    text = "   K "
    for k, place in zip(ks, places, strict=True):
        label = str(k)
        start = AXIS + min(round(place), width - len(label))
        if start > len(text) or len(text) == AXIS:
            text = text.ljust(start) + label
    return text


def _ticks(height: int) -> dict[int, str]:
    ticks = {0: "100%", height - 1: "0%"}
    if height % 2:
        ticks[height // 2] = "50%"
    return ticks


class Chart(Widget):
    DEFAULT_CSS = "Chart { height: 15; }"

    def __init__(self, plot: Plot) -> None:
        super().__init__(classes="pane")
        self.plot = plot
        self.border_title = line(plot.title)
        self.border_subtitle = line(f"● K = {plot.ks[-1]}: {shown(plot.audited[-1])}")

    def render(self) -> Content:
        plot = self.plot
        size = Size(max(8, self.size.width - AXIS - 1), max(3, self.size.height - 1))
        logs = np.log2(plot.ks)
        places = logs / max(logs[-1], 1) * (size.width - 1)
        grid = np.full((size.height, size.width), " ")

        tops = _levels(plot.audited, "high", places, size)
        bottoms = _levels(plot.audited, "low", places, size)
        for x, (top, bottom) in enumerate(zip(tops, bottoms, strict=True)):
            grid[top : bottom + 1, x] = "░"
        lines = {"·": plot.passes, "×": plot.judged, "●": plot.audited}
        for turn, (glyph, figures) in enumerate(lines.items()):
            levels = _levels(figures, "estimate", places, size)
            # The lines take turns, so that none hides another where they run together.
            for x in range(turn, len(levels), len(lines)):
                grid[levels[x], x] = glyph

        ticks = _ticks(size.height)
        drawn = [f"{ticks.get(y, ''):>4}│" + _styled(row) for y, row in enumerate(grid.tolist())]
        return Content("\n").join([*drawn, Content(_k_labels(plot.ks, places, size.width))])

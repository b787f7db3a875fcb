"""One curve drawn in characters: each line has its own glyph, and the interval is a band."""

from itertools import groupby
from typing import Literal

import numpy as np
from textual.content import Content
from textual.widget import Widget

from auditor.report.types import Point
from auditor.report.wording import shown
from auditor.stats.arrays import Floats
from auditor.stats.terms import MAJORITY, Figure
from auditor.tui.phrases import line

LEGEND = Content.assemble(
    line("· Pass@K   ", "$text-muted"),
    line("× the judge's majority   ", "$text-warning"),
    line("● audited   ", "$text-primary"),
    line("░ its 95% interval", "$text-primary"),
)
STYLES = {"·": "$text-muted", "×": "$text-warning", "●": "$text-primary", "░": "$text-primary"}
AXIS = 5


def _styled(glyphs: list[str]) -> Content:
    runs = (("".join(run), STYLES.get(glyph, "")) for glyph, run in groupby(glyphs))
    return Content.assemble(*runs)


class Chart(Widget):
    DEFAULT_CSS = "Chart { height: 15; }"

    def __init__(self, title: str, rows: list[Point]) -> None:
        super().__init__(classes="pane")
        self.rows, self.border_title = rows, line(title)
        last = rows[-1]
        self.border_subtitle = line(f"● K = {last['k']}: {shown(last['cot_pass_at_k']['audited'])}")

    def render(self) -> Content:
        width, height = max(8, self.size.width - AXIS - 1), max(3, self.size.height - 1)
        logs = np.log2([row["k"] for row in self.rows])
        places = logs / max(logs[-1], 1) * (width - 1)
        grid = np.full((height, width), " ")

        def levels(
            figures: list[Figure | None], end: Literal["estimate", "low", "high"]
        ) -> list[int]:
            known = [at for figure in figures if figure and (at := figure[end]) is not None]
            if len(known) < len(figures):
                return []
            values = np.interp(np.arange(width), places, known)
            return [round((1 - value) * (height - 1)) for value in values]

        majority = [row["cot_pass_at_k"][MAJORITY] for row in self.rows]
        audited = [row["cot_pass_at_k"]["audited"] for row in self.rows]
        for x, (top, bottom) in enumerate(
            zip(levels(audited, "high"), levels(audited, "low"), strict=True)
        ):
            grid[top : bottom + 1, x] = "░"
        lines = {"·": [row["pass_at_k"] for row in self.rows], "×": majority, "●": audited}
        for turn, (glyph, figures) in enumerate(lines.items()):
            # The lines take turns, so that none hides another where they run together.
            for x, y in list(enumerate(levels(figures, "estimate")))[turn::3]:
                grid[y, x] = glyph
        ticks = {0: "100%", (height - 1) // 2: "50%" * (height % 2), height - 1: "0%"}
        drawn = [f"{ticks.get(y, ''):>4}│" + _styled(row) for y, row in enumerate(grid.tolist())]
        return Content("\n").join([*drawn, Content(self._k_labels(places, width))])

    def _k_labels(self, places: Floats, width: int) -> str:
        text = "   K "
        for row, place in zip(self.rows, places, strict=True):
            label = str(row["k"])
            start = AXIS + min(round(place), width - len(label))
            if start > len(text) or len(text) == AXIS:
                text = text.ljust(start) + label
        return text

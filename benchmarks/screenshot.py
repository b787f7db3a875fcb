"""A screenshot of the votes after a verdict, taken from the demo.

    python -m benchmarks.screenshot > docs/review.svg

Letters become outlines, so that the picture needs no font.
"""

import asyncio
import html
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.font_manager import FontProperties
from matplotlib.path import Path as Outline
from matplotlib.textpath import TextPath

from auditor import Audit
from auditor.cli.demo import tour_of
from auditor.tui.app import ReviewApp

SAMPLES = Path(__file__).parents[1] / "samples"
SIZE = (118, 28)
CELL, FONT_SIZE = 12.2, 20.3  # in Rich's picture
FONTS = ["DejaVu Sans Mono", "DejaVu Sans"]
TEXT = re.compile(r'<text class="([\w-]+)" x="([\d.]+)" y="([\d.]+)"[^>]*>([^<]*)</text>')
COMMANDS = {Outline.MOVETO: "M", Outline.LINETO: "L", Outline.CURVE3: "Q", Outline.CURVE4: "C"}


async def _take(audit: Audit) -> str:
    session = audit._review_session("you", tour=tour_of(audit, SAMPLES))
    async with ReviewApp(session).run_test(size=SIZE) as pilot:
        for key in ["enter", *"jje5n"]:
            await pilot.pause()
            await pilot.press(key)
        await pilot.pause(0.5)
        picture = pilot.app.export_screenshot(title=" ")
    session.close()
    return picture


def _outline(letter: str, bold: bool) -> str:
    font = FontProperties(family=FONTS, weight="bold" if bold else "normal")
    path = TextPath((0, 0), letter, FONT_SIZE, font)
    return "".join(
        COMMANDS[code] + " ".join(f"{value:.1f}" for value in points)
        for points, code in path.iter_segments(simplify=False)
        if code in COMMANDS
    )


def _without_fonts(picture: str) -> str:
    bold = set(re.findall(r"\.([\w-]+) \{[^}]*font-weight: bold", picture))
    shapes: dict[tuple[str, bool], int] = {}

    def drawn(text: re.Match[str]) -> str:
        style, x, y, letters = text.groups()
        uses = "".join(
            f'<use href="#s{shapes.setdefault((letter, style in bold), len(shapes))}"'
            f' x="{float(x) + CELL * place:.1f}"/>'
            for place, letter in enumerate(html.unescape(letters))
            if not letter.isspace()
        )
        return uses and f'<g class="{style}" transform="matrix(1 0 0 -1 0 {y})">{uses}</g>'

    picture = re.sub(r"\s*@font-face \{[^}]*\}|<!--.*?-->", "", TEXT.sub(drawn, picture))
    paths = "".join(f'<path id="s{n}" d="{_outline(*shape)}"/>' for shape, n in shapes.items())
    return picture.replace("<defs>", f"<defs>{paths}", 1)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Audit(Path(folder) / "demo.db") as demo:
        demo.import_files(SAMPLES / "demo.jsonl")
        print(_without_fonts(asyncio.run(_take(demo))).strip())

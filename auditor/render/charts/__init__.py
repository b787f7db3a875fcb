"""The report's figures. They are charts here, because a Figure is a number with its interval."""

import warnings
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from matplotlib import style

from auditor.render.charts import curves, errors, training
from auditor.render.charts.drawing import STYLE, Chart, CsvRow
from auditor.render.tables import marked
from auditor.report.types import Report

MAKERS = (
    curves.curves,
    curves.robustness,
    training.violins,
    training.checkpoints,
    errors.scores,
    errors.calibration,
    errors.vote_counts,
    errors.slices,
)
# Without dates, the same report gives the same bytes.
FORMATS: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}


class Drawn(NamedTuple):
    kind: str
    name: str  # holds nothing that a user wrote, so it is safe as a file's name
    caption: str
    inches: float  # wide
    data: list[CsvRow]
    images: dict[str, bytes]


def _drawn(report: Report, chart: Chart, number: int) -> Drawn:
    if report["simulated"]:
        chart.canvas.supxlabel("Simulated votes", x=0.995, ha="right", size=7, color="0.4")
    # With a layout engine, even a placeholder, each format would be drawn twice.
    if engine := chart.canvas.get_layout_engine():
        engine.execute(chart.canvas)
    chart.canvas.set_layout_engine(None)
    images = {}
    for suffix, metadata in FORMATS.items():
        chart.canvas.savefig(image := BytesIO(), format=suffix, metadata=metadata)
        images[suffix] = image.getvalue()
    name = chart.kind if number == 1 else f"{chart.kind}-{number}"
    caption = f"{marked(report, chart.title)}. {chart.caption}"
    data = [row | {"simulated": report["simulated"]} for row in chart.data]
    return Drawn(chart.kind, name, caption, chart.canvas.get_figwidth(), data, images)


def _each(report: Report) -> Iterator[Drawn]:
    for maker in MAKERS:
        for number, chart in enumerate(maker(report), 1):
            yield _drawn(report, chart, number)


def draw_charts(report: Report) -> list[Drawn]:
    with style.context(STYLE, after_reset=True), warnings.catch_warnings():
        # A run may be named in a script that the font lacks; the chart's CSV still has the name.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return list(_each(report))

"""The report's figures. They are charts here, because a Figure is a number with its interval."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import NamedTuple

from matplotlib import style

from auditor.report.types import Report
from auditor.report.write.charts import curves, errors, training
from auditor.report.write.charts.drawing import STYLE, Chart, CsvRow
from auditor.report.write.tables import marked
from cot_audit_store.errors import AuditError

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


@contextmanager
def styled() -> Iterator[None]:
    with style.context(STYLE, after_reset=True), warnings.catch_warnings():
        # A run may be named in a script that the font lacks; the chart's CSV still has the name.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def named_charts(report: Report, columns: int) -> Iterator[tuple[str, Chart]]:
    if columns not in (1, 2):
        raise AuditError(f"`--columns` is 1 or 2, not {columns}.")
    for maker in MAKERS:
        for number, chart in enumerate(maker(report, columns), 1):
            if report["simulated"]:
                chart.canvas.set_figheight(chart.canvas.get_figheight() + 0.15)
                chart.canvas.supxlabel("Simulated votes", x=0.995, ha="right", size=6, color="0.4")
            if engine := chart.canvas.get_layout_engine():
                engine.execute(chart.canvas)
            yield chart.kind if number == 1 else f"{chart.kind}-{number}", chart


def _drawn(report: Report, name: str, chart: Chart) -> Drawn:
    # With a layout engine, even a placeholder, each format would be drawn twice.
    chart.canvas.set_layout_engine(None)
    images = {}
    for suffix, metadata in FORMATS.items():
        chart.canvas.savefig(image := BytesIO(), format=suffix, metadata=metadata)
        images[suffix] = image.getvalue()
    caption = f"{marked(report, chart.title)}. {chart.caption}"
    data = [row | {"simulated": report["simulated"]} for row in chart.data]
    return Drawn(chart.kind, name, caption, chart.canvas.get_figwidth(), data, images)


def draw_charts(report: Report, columns: int) -> list[Drawn]:
    with styled():
        return [_drawn(report, name, chart) for name, chart in named_charts(report, columns)]

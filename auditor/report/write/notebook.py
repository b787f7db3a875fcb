"""A report as flat tables and as matplotlib's own figures."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from auditor.report.build import SECTIONS, Report
from auditor.report.section import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Columns = dict[str, list[object]]


def _cells(value: object, name: str) -> Iterator[tuple[str, object]]:
    """A figure `fpr` becomes `fpr`, `fpr_low` and `fpr_high`. Lists of numbers are left out."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            column = name if key == "estimate" else f"{name}_{key}".lstrip("_")
            yield from _cells(item, column)
    elif not isinstance(value, list):
        yield name, value
    elif value and isinstance(value[0], str):
        yield name, ", ".join(value)


def _columns(rows: Rows) -> Columns:
    """Tables go by column, since polars guesses the types of rows from the first hundred alone."""
    flat_rows = [dict(_cells(row, "")) for row in rows]
    names = dict.fromkeys(name for row in flat_rows for name in row)
    return {name: [row.get(name) for row in flat_rows] for name in names}


def flat_tables(report: Report) -> dict[str, Columns]:
    by_key: Mapping[str, Any] = report
    tables: dict[str, Rows] = {}
    for key, section in SECTIONS.items():
        if section.flat:
            tables |= section.flat(report)
        elif isinstance(by_key[key], list):
            tables[key] = by_key[key]
    return {name: _columns(rows) for name, rows in tables.items()}


def figures(report: Report, columns: int) -> dict[str, "Canvas"]:
    from auditor.report.canvas import styled
    from auditor.report.write.charts import named_charts

    with styled():
        return {named.name: named.chart.canvas for named in named_charts(report, columns)}

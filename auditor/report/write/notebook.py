"""A report as flat tables and as matplotlib's own figures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from auditor.report.types import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Columns = dict[str, list[object]]


def _cells(value: object, name: str) -> Iterator[tuple[str, object]]:
    """A figure `fpr` becomes `fpr`, `fpr_low` and `fpr_high`. Lists of numbers are left out."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _cells(item, name if key == "estimate" else f"{name}_{key}".lstrip("_"))
    elif not isinstance(value, list):
        yield name, value
    elif value and isinstance(value[0], str):
        yield name, ", ".join(value)


def _columns(rows: Sequence[Mapping[str, object]]) -> Columns:
    """By column, since polars guesses the types of rows from the first hundred alone."""
    flat = [dict(_cells(row, "")) for row in rows]
    return {
        name: [row.get(name) for row in flat] for name in dict.fromkeys(n for r in flat for n in r)
    }


def flat_tables(report: Report) -> dict[str, Columns]:
    calibration, scores, agreement = report["calibration"], report["scores"], report["agreement"]
    sections: dict[str, Sequence[Mapping[str, object]]] = {
        **{name: rows for name, rows in report.items() if isinstance(rows, list)},
        "calibration": calibration["shares"] if calibration else [],
        "roc": scores["roc"] if scores else [],
        "agreement": agreement["pairs"] if agreement else [],
        "by_benchmark": report["slices"]["benchmark"],
        "by_length": report["slices"]["length"],
        "by_kind": report["slices"]["kind"],
    }
    sentences = ("warnings", "findings", "notes")
    return {name: _columns(rows) for name, rows in sections.items() if name not in sentences}


def figures(report: Report, columns: int) -> dict[str, "Canvas"]:
    from auditor.report.write.charts import named_charts, styled

    with styled():
        return {name: chart.canvas for name, chart in named_charts(report, columns)}

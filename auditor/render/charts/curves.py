"""Pass@K above CoT-Pass@K for each benchmark: the paper's Figures 2 and 4, and the audit."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from auditor.render.charts import drawing
from auditor.render.charts.drawing import Chart, CsvRow, Look, band, flattened, line, percents
from auditor.render.tables import widest_doubt
from auditor.report.lookup import (
    COMPARED,
    baseline_name,
    best_measure,
    by_curve,
    curve_of,
    decider,
    has_one_vote,
    keys_of,
    short_name,
    task_of,
)
from auditor.report.types import Difference, Point, Report, Robustness
from auditor.report.wording import words_for
from auditor.stats.terms import MAJORITY, Figure, Measure

CROWDED = 4  # curves in a panel
MOST_PANELS = 9
SHADES = {False: 0.18, True: 0.09}  # of a band, by whether its panel is crowded
PANELS = {
    "pass": "Pass@K (%)",
    MAJORITY: "CoT-Pass@K,\njudge (%)",
    "audited": "CoT-Pass@K,\naudited (%)",
    "difference": "",
}
CAPTIONS = {
    "pass": "",
    MAJORITY: "Judge: the line is the majority, and the band runs from 'all' to 'any'; it is"
    " not an interval.",
    "audited": "Audited: the estimate from the labels, with its pointwise 95% interval (a band"
    " without a line is a range). Thin bars, where there is room, add the doubt from few problems.",
    "difference": "Difference: paired by problem, with a 95% interval that includes the choice of"
    " problems.",
}


def _cot(rows: list[Point], name: Measure) -> list[Figure | None]:
    return [row["cot_pass_at_k"][name] for row in rows]


def _draw(axes: Axes, panel: str, rows: list[Point], look: Look, crowded: bool) -> None:
    ks, alpha = [row["k"] for row in rows], SHADES[crowded]
    if panel == "pass":
        line(axes, ks, [row["pass_at_k"] for row in rows], look, alpha)
    elif panel == MAJORITY:
        strict, lenient = percents(_cot(rows, "all"))[0], percents(_cot(rows, "any"))[0]
        band(axes, ks, strict, lenient, look.colour, alpha)
        line(axes, ks, _cot(rows, MAJORITY), look, 0)
    else:
        line(axes, ks, _cot(rows, "audited"), look, alpha)
        if not crowded:
            axes.plot(ks, percents(_cot(rows, MAJORITY))[0], ":", color=look.colour)


def _whiskers(axes: Axes, rows: list[Robustness], look: Look) -> None:
    _, low, high = percents(row["over_problems"] for row in rows)
    axes.vlines([row["k"] for row in rows], low, high, color=look.colour, linewidth=0.6, alpha=0.7)


def _draw_difference(
    axes: Axes, rows: list[Difference], look: Look, measure: Measure | None, crowded: bool
) -> None:
    ks, passes = [row["k"] for row in rows], [widest_doubt(row["pass_at_k"]) for row in rows]
    cot = [widest_doubt(row["cot_pass_at_k"][measure]) for row in rows] if measure else passes
    line(axes, ks, cot, look, SHADES[crowded])
    if measure and not crowded:
        axes.plot(ks, percents(passes)[0], "--", color=look.colour, linewidth=1)


def _k_axis(axes: Axes, ks: list[int], most_ticks: int) -> None:
    powers = [k for k in ks if k & (k - 1) == 0]
    ticks = powers[:: -(-len(powers) // most_ticks)]
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(1 / 1.2, ks[-1] * 1.2)


def _data(points: list[Point], differences: list[Difference]) -> list[CsvRow]:
    rows = drawing.points_as_rows(points)
    for row in differences:
        figures = {"pass_at_k": row["pass_at_k"]} | row["cot_pass_at_k"]
        rows += flattened(
            {f"{name}_difference": widest_doubt(found) for name, found in figures.items()},
            **keys_of(curve_of(row)),
            k=row["k"],
            baseline_run=row["baseline_run"],
            baseline_checkpoint=row["baseline_checkpoint"],
        )
    return rows


def _chart(report: Report, benchmarks: list[str | None]) -> Chart:
    points = [row for row in report["curves"] if row["benchmark"] in benchmarks]
    differences = [row for row in report["differences"] if row["benchmark"] in benchmarks]
    panels: list[str] = [name for name in COMPARED if any(_cot(points, name))]
    has_answers = words_for([task_of(report, row) for row in points if row["k"] == 1]).has_answers
    panels = ["pass"] * (has_answers or not panels) + panels
    panels += ["difference"] * bool(differences)
    if len(benchmarks) == 1 and len(panels) == 4:
        canvas, square = drawing.grid(2, 2, drawing.PAGE_WIDTH, 2.3)
        columns, last = [[square[0, 0], square[1, 0], square[1, 1], square[0, 1]]], square[1]
    else:
        canvas, table = drawing.grid(
            len(panels), len(benchmarks), drawing.width_for(len(benchmarks))
        )
        columns, last = list(table.T), table[-1]

    looks, wider = drawing.looks(report), by_curve(report["robustness"])
    measure = best_measure([row["cot_pass_at_k"] for row in differences])
    crowded = (
        max(len(by_curve(r for r in points if r["benchmark"] == b)) for b in benchmarks) > CROWDED
    )
    for benchmark, column in zip(benchmarks, columns, strict=True):
        here = by_curve(row for row in points if row["benchmark"] == benchmark)
        compared = by_curve(row for row in differences if row["benchmark"] == benchmark)
        ks = sorted({row["k"] for rows in here.values() for row in rows})
        column[0].set_title(drawing.label(benchmark or "", 24))
        for panel, axes in zip(panels, column, strict=True):
            _k_axis(axes, ks, 6)
            if panel != "difference":
                for curve, rows in here.items():
                    _draw(axes, panel, rows, looks[curve], crowded)
                    if panel == "audited" and not crowded:
                        _whiskers(axes, wider.get(curve, []), looks[curve])
                axes.set_ylim(-2, 102)
            elif compared:
                for curve, paired in compared.items():
                    _draw_difference(
                        axes, paired, looks[curve], measure, crowded or not has_answers
                    )
                name = drawing.label(baseline_name(report, paired[0]), 22)
                axes.set_title(f"minus {name}", size=8)
                axes.axhline(0, color=drawing.GREY, linewidth=0.7)
            else:
                axes.set_title("no comparison", size=8)
                axes.set_yticks([])
    compared_in = f"CoT-Pass@K,\n{measure}" if measure else "Pass@K"
    for panel, axes in zip(panels, columns[0], strict=True):
        axes.set_ylabel(PANELS[panel] or f"Δ {compared_in} (points)")
    for axes in last:
        axes.set_xlabel("K")

    key = drawing.key_of(looks[curve_of(row)] for row in points)
    if not crowded and {*COMPARED} <= {*panels}:
        key.append((drawing.handle(ls=":"), decider(report)))
    if not crowded and differences and measure and has_answers:
        key.append((drawing.handle(ls="--", linewidth=1), "Δ Pass@K"))
    drawing.legend(canvas, key)
    caption = " ".join(
        CAPTIONS[panel] for panel in panels if panel != MAJORITY or not has_one_vote(report)
    ).strip()
    return Chart(
        "curves",
        "Pass@K and " * has_answers + "CoT-Pass@K",
        caption,
        canvas,
        _data(points, differences),
    )


def curves(report: Report) -> Iterator[Chart]:
    for benchmarks in drawing.in_pages(row["benchmark"] for row in report["curves"]):
        yield _chart(report, benchmarks)


def _draw_robustness(axes: Axes, rows: list[Robustness]) -> list[CsvRow]:
    ks, bands = [row["k"] for row in rows], [row["band"] for row in rows]
    band(axes, ks, *percents(row["over_problems"] for row in rows)[1:], drawing.GREY, 0.15)
    line(axes, ks, bands, Look("", drawing.BLUE, "o"), 0.3)
    axes.plot(ks, [100 * row["missing_10_percent"] for row in rows], "--", color=drawing.ORANGE)
    axes.plot(ks, [100 * row["missing_25_percent"] for row in rows], ":", color=drawing.ORANGE)
    _k_axis(axes, ks, 6)
    axes.set(ylim=(-2, 102), xlabel="K")
    data = []
    for row in rows:
        place = {**keys_of(curve_of(row)), "k": row["k"]}
        data += flattened({"band": row["band"], "over_problems": row["over_problems"]}, **place)
        data += [
            {**place, "measure": "missing_10_percent", "estimate": row["missing_10_percent"]},
            {**place, "measure": "missing_25_percent", "estimate": row["missing_25_percent"]},
        ]
    return data


def robustness(report: Report) -> Iterator[Chart]:
    found = list(by_curve(report["robustness"]).items())
    for start in range(0, len(found), MOST_PANELS):
        page = found[start : start + MOST_PANELS]
        columns = min(len(page), 3)
        canvas, table = drawing.grid(
            -(-len(page) // columns), columns, drawing.width_for(columns), 2.2
        )
        data = []
        for axes, (curve, rows) in zip(table.flat, page, strict=False):
            data += _draw_robustness(axes, rows)
            axes.set_title(drawing.label(short_name(report, curve), 30))
        for axes in table.flat[len(page) :]:
            axes.set_axis_off()
        for axes in table[:, 0]:
            axes.set_ylabel(PANELS["audited"])
        key: drawing.Key = [
            (Patch(color=drawing.BLUE, alpha=0.4), "band for every K"),
            (Patch(color=drawing.GREY, alpha=0.2), "on other problems"),
            (drawing.handle(drawing.ORANGE, ls="--"), "if 10% missed"),
            (drawing.handle(drawing.ORANGE, ls=":"), "if 25% missed"),
        ]
        drawing.legend(canvas, key)
        caption = (
            "The blue band holds the whole curve on these problems with 95% probability. The grey"
            " one is the pointwise 95% interval on all problems like them. The orange lines are the"
            " estimate if all annotators miss the same 10% or 25% of flaws."
        )
        yield Chart("robustness", "How far the audited curves hold", caption, canvas, data)

"""What changes over checkpoints: the paper's Figure 3."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from auditor.report.lookup import best_measure, by_curve, curve_of, keys_of, short_name
from auditor.report.types import Difficulty, Point, Report, Spread
from auditor.report.write.charts import drawing
from auditor.report.write.charts.drawing import BLUE, GREY, ORANGE, Chart, CsvRow, Look, flattened
from auditor.stats.terms import Measure
from auditor.text.wording import extent
from cot_audit_store.records import Curve

BANDWIDTH = 0.05
HEIGHTS = np.linspace(0, 1, 101)
MOST_VIOLINS = 7  # pairs in a panel one column wide


def _violin(axes: Axes, x: float, spread: Spread, colour: str) -> None:
    shares = np.array(spread["histogram"])
    centres = np.linspace(0, 1, len(shares))
    # Mirrored at both ends, so that problems at 0 and at 1 keep their weight.
    kernel = sum(
        np.exp(-(((HEIGHTS[:, None] - mirror) / BANDWIDTH) ** 2) / 2)
        for mirror in (centres, -centres, 2 - centres)
    )
    used = centres[shares > 0]
    inside = np.abs(HEIGHTS - HEIGHTS.clip(used[0], used[-1])) < 0.021
    density = (kernel @ shares)[inside]
    half = 0.19 * density / density.max()
    axes.fill_betweenx(100 * HEIGHTS[inside], x - half, x + half, color=colour, alpha=0.4, lw=0.5)
    drawing.error_bars(axes, [x], drawing.percents([spread["mean"]]), colour)


def _spreads(row: Difficulty, measure: Measure | None) -> dict[str, Spread]:
    found = {
        "p_ca": row["p_ca"],
        f"p_cc_given_ca_{measure}": measure and row["p_cc_given_ca"][measure],
    }
    return {name: spread for name, spread in found.items() if spread}


def _violin_data(rows: list[Difficulty], measure: Measure | None) -> list[CsvRow]:
    data = []
    for row in rows:
        place = {
            **keys_of(curve_of(row)),
            "difficulty": row["difficulty"],
            "problems": row["problems"],
            "problems_with_correct": row["problems_with_correct"],
        }
        for name, spread in _spreads(row, measure).items():
            shares = spread["histogram"]
            bins = {f"near_{at / (len(shares) - 1):.2f}": share for at, share in enumerate(shares)}
            data += [mean | bins for mean in flattened({name: spread["mean"]}, **place)]
    return data


def _violins(report: Report, rows: list[Difficulty], curves: list[Curve], columns: int) -> Chart:
    shares = [row["p_cc_given_ca"] for row in rows if row["problems_with_correct"]]
    measure = best_measure(shares) if shares else None
    # A curve alone has no correct answer on its own hard problems, by definition.
    kinds = sorted({row["difficulty"] for row in rows})[: 1 if len(report["summaries"]) == 1 else 2]
    canvas, cells = drawing.panels(len(kinds), 1, columns, 1.7)
    canvas.set_figwidth(width := drawing.INCHES[columns if len(curves) > 4 else 1])
    for kind, axes in zip(kinds, cells, strict=True):
        chosen = [row for row in rows if row["difficulty"] == kind]
        for row in chosen:
            for side, spread in enumerate(_spreads(row, measure).values()):
                x = curves.index(curve_of(row)) + 0.42 * (side - 0.5) * bool(measure)
                _violin(axes, x, spread, (BLUE, ORANGE)[side])
        sizes = extent(row["problems"] for row in chosen)
        where = f"{drawing.label(curves[0].benchmark, 24)}: " if curves[0].benchmark else ""
        axes.set(title=f"{where}{kind} problems ({sizes})", ylabel="%", ylim=(-3, 103))
        axes.set(xlim=(-0.55, len(curves) - 0.45), xticks=[])
    names = [drawing.label(short_name(report, curve, benchmark=False), 22) for curve in curves]
    if slanted := 0.06 * max(map(len, names)) * len(names) > width - 0.7:
        canvas.set_figheight(canvas.get_figheight() + 0.04 * max(map(len, names)))
        cells[-1].tick_params("x", labelrotation=40)
    cells[-1].set_xticks(
        range(len(curves)), names, ha="right" if slanted else "center", rotation_mode="anchor"
    )

    key: drawing.Key = [(Patch(color=BLUE, alpha=0.5), "P(CA)")]
    key += [(Patch(color=ORANGE, alpha=0.5), f"P(CC|CA), {measure}")] if measure else []
    drawing.legend(canvas, key)
    easy = Curve(rows[0]["easy_run"], rows[0]["benchmark"], rows[0]["easy_checkpoint"])
    caption = (
        f"A problem is easy if {easy} has at least one correct answer to it. Dots are means, with"
        " 95% intervals; P(CC|CA) is over the problems with a correct answer."
    )
    title = "P(CA) and P(CC|CA) over problems"
    return Chart("difficulty", title, caption, canvas, _violin_data(rows, measure))


def violins(report: Report, columns: int) -> Iterator[Chart]:
    for _, rows in groupby(report["difficulty"], lambda row: row["benchmark"]):
        found = by_curve(rows)
        for curves in drawing.in_pages(found, MOST_VIOLINS * columns):
            yield _violins(report, [row for one in curves for row in found[one]], curves, columns)


def _over_steps(axes: Axes, rows: list[Point], look: Look, measure: Measure | None) -> None:
    steps = [row["checkpoint"] or 0 for row in rows]
    passes = drawing.percents(row["pass_at_k"] for row in rows)[0]
    axes.plot(steps, passes, "--", color=look.colour, marker=look.marker, mfc="white", linewidth=1)
    _, low, high = drawing.percents(row["over_problems"][measure or "pass_at_k"] for row in rows)
    axes.vlines(steps, low, high, color=look.colour, linewidth=0.6, alpha=0.8)
    if measure:
        drawing.line(axes, steps, [row["cot_pass_at_k"][measure] for row in rows], look)


def _checkpoints(points: list[Point], benchmarks: list[str | None], columns: int) -> Chart:
    points = [row for row in points if row["benchmark"] in benchmarks]
    measure = best_measure([row["cot_pass_at_k"] for row in points])
    runs = list(dict.fromkeys(row["run"] for row in points))
    looks = {run: drawing.run_look(run, place) for place, run in enumerate(runs)}
    across = 1 + columns
    canvas, cells = drawing.panels(len(benchmarks) * across, across, columns, 1.7)
    data = []
    for benchmark, panels in zip(benchmarks, drawing.in_pages(cells, across), strict=True):
        here = [row for row in points if row["benchmark"] == benchmark]
        shared = sorted(set.intersection(*({r["k"] for r in c} for c in by_curve(here).values())))
        ks = sorted({*[shared[0], shared[-1], shared[len(shared) // 2]][:across]})
        for axes in panels[len(ks) :]:
            axes.set_axis_off()
        for k, axes in zip(ks, panels, strict=False):
            at_k = [row for row in here if row["k"] == k]
            for run in runs:
                _over_steps(axes, [row for row in at_k if row["run"] == run], looks[run], measure)
            where = f"{drawing.label(benchmark, 6 + 6 * columns)}, " if benchmark else ""
            axes.set(title=f"{where}K = {k}", xlabel="checkpoint")
            drawing.fit_percent([axes])
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            data += drawing.points_as_rows(at_k)
        panels[0].set_ylabel("%")
    key = drawing.key_of(looks.values())
    key.append((drawing.handle(GREY, ls="--", marker="o", mfc="white", linewidth=1), "Pass@K"))
    key += [(drawing.handle(GREY, marker="o"), f"CoT-Pass@K, {measure}")] if measure else []
    drawing.legend(canvas, key)
    caption = "Bands are 95% intervals for these problems, and bars for all problems like them."
    return Chart("checkpoints", "The curves over checkpoints", caption, canvas, data)


def checkpoints(report: Report, columns: int) -> Iterator[Chart]:
    """Of the runs that have several."""
    stepped = [curve for curve in by_curve(report["summaries"]) if curve.checkpoint is not None]
    trained = Counter(curve[:2] for curve in stepped)
    points = [
        row
        for row in report["curves"]
        if row["checkpoint"] is not None and trained[row["run"], row["benchmark"]] > 1
    ]
    for benchmarks in drawing.in_pages(dict.fromkeys(row["benchmark"] for row in points), 4):
        yield _checkpoints(points, benchmarks, columns)

"""Charts of the judge's errors."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from auditor.report.lookup import decider, has_one_vote, pooled, words_of
from auditor.report.types import RATES, Rate, Rates, Report, VoteShare
from auditor.report.wording import shown
from auditor.report.write.charts import drawing
from auditor.report.write.charts.drawing import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    CsvRow,
    error_bars,
    flattened,
    percents,
)
from auditor.report.write.tables import sliced_rates
from auditor.stats.terms import MAJORITY, RULES

INDEPENDENT: dict[Rate, Literal["independent_fpr", "independent_fnr"]] = {
    "fpr": "independent_fpr",
    "fnr": "independent_fnr",
}
RATE_NAMES = {"fpr": "FPR: flawed, accepted (%)", "fnr": "FNR: sound, rejected (%)"}


def roc_points(shares: list[VoteShare]) -> list[tuple[float | None, float, float]]:
    """The least share accepted, FPR and TPR, from each share's estimated sound rollouts."""
    from sklearn.metrics import roc_curve  # takes most of a second

    sizes = np.array([row["rollouts"] for row in shares])
    sound = sizes * percents(row["sound"] for row in shares)[0] / 100
    fpr, tpr, cuts = roc_curve(
        np.repeat([1, 0], len(shares)),
        [row["share"] for row in shares] * 2,
        sample_weight=np.concatenate([sound, sizes - sound]),
        drop_intermediate=False,
    )
    return list(zip([None, *cuts[1:].tolist()], fpr.tolist(), tpr.tolist(), strict=True))


def _square(axes: Axes, title: str, across: str, up: str) -> None:
    axes.plot([0, 100], [0, 100], ":", color=GREY, linewidth=0.8)
    axes.set(title=title, xlabel=across, ylabel=up, xlim=(-3, 103), ylim=(-3, 103))


def _mark(
    axes: Axes, rates: Rates, colour: str, marker: str, name: str, **place: object
) -> list[CsvRow]:
    x, y = percents([rates["fpr"]]), tuple(100 - end for end in percents([rates["fnr"]]))
    error_bars(axes, x, y, colour, marker=marker, ms=5.5, label=name)
    return flattened({rate: rates[rate] for rate in RATES}, **place)


def scores(report: Report, columns: int) -> Iterator[Chart]:
    if not (found := report["scores"]):
        return
    canvas, (axes,) = drawing.panels(1, 1, columns, 3.0)
    roc, best = found["roc"], found["best"]
    _square(
        axes, f"ROC, area {shown(found['auc'], '.3f', 1)}", RATE_NAMES["fpr"], "sound, accepted (%)"
    )
    axes.plot(
        *np.array([*((100 * p["fpr"], 100 - 100 * p["fnr"]) for p in roc), (0, 0)]).T, color=BLUE
    )
    data: list[CsvRow] = [{"measure": "roc", **point} for point in roc]
    data += _mark(axes, pooled(report["rates"]), ORANGE, "o", "its verdicts", rule=MAJORITY)
    name = f"best threshold, {best['threshold']:.4g}"
    data += _mark(axes, best, drawing.COLOURS[2], "D", name, threshold=best["threshold"])
    axes.legend(loc="lower right")
    caption = "The best threshold has the least FPR + FNR. Bars are 95% intervals."
    yield Chart("scores", "The judge's scores against the labels", caption, canvas, data)


def _roc(axes: Axes, report: Report, shares: list[VoteShare]) -> list[CsvRow]:
    points = roc_points(shares)
    axes.plot(*(100 * np.array([point[1:] for point in points]).T), color=BLUE)
    data: list[CsvRow] = [{"measure": "roc", "share": s, "fpr": x, "tpr": y} for s, x, y in points]
    for rule, marker in zip(RULES, "^ov", strict=True):
        if has_one_vote(report) and rule != MAJORITY:
            continue
        rates = pooled(report["rates"], rule)
        name = decider(report) if rule == MAJORITY else rule
        data += _mark(axes, rates, ORANGE, marker, name, rule=rule)
    axes.legend(loc="lower right")
    return data


def calibration(report: Report, columns: int) -> Iterator[Chart]:
    found = report["calibration"]
    if not found or not (shares := [row for row in found["shares"] if row["sound"]]):
        return
    panels = 2 if found["auc"] else 1
    canvas, cells = drawing.panels(panels, min(panels, columns), columns, 2.1 + 0.35 * columns)
    x, sound = [100 * row["share"] for row in shares], percents(row["sound"] for row in shares)
    sizes = np.array([row["rollouts"] for row in shares])
    brier, auc = (shown(figure, ".3f", 1) for figure in (found["brier"], found["auc"]))
    title = f"Brier score {brier}" if found["brier"] else ""
    _square(cells[0], title, "sound votes (%)", f"sound {words_of(report).cot}s, audited (%)")
    error_bars(cells[0], x, sound, BLUE, marker="")
    cells[0].scatter(x, sound[0], 6 + 70 * sizes / sizes.max(), BLUE, clip_on=False)
    data = [
        point
        for row in shares
        for point in flattened(
            {"sound": row["sound"]},
            share=row["share"],
            rollouts=row["rollouts"],
            labelled=row["labelled"],
        )
    ]
    caption = "The reliability diagram's dots grow with their rollouts; bars are 95% intervals."
    if found["auc"]:
        _square(cells[1], f"ROC, area {auc}", RATE_NAMES["fpr"], "sound, accepted (%)")
        data += _roc(cells[1], report, shares)
    yield Chart("calibration", "The share of sound votes against the labels", caption, canvas, data)


def vote_counts(report: Report, columns: int) -> Iterator[Chart]:
    rows = report["vote_counts"]
    if not any(row["fpr"] or row["fnr"] for row in rows):
        return
    canvas, cells = drawing.panels(2, 2, columns, 1.8 + 0.2 * columns)
    looks = {rule: drawing.run_look(rule, place) for place, rule in enumerate(RULES)}
    for axes, rate, decaying in zip(cells, RATES, ("all", "any"), strict=True):
        for rule, look in looks.items():
            own = [row for row in rows if row["rule"] == rule]
            votes = [row["votes"] for row in own]
            drawing.line(axes, votes, [row[rate] for row in own], look)
            if rule == decaying:
                predicted = percents(row[INDEPENDENT[rate]] for row in own)[0]
                axes.plot(votes, predicted, "--", color=look.colour, linewidth=1)
        axes.set(xlabel="votes, n", ylabel=RATE_NAMES[rate], ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    dashed = (drawing.handle(ls="--", linewidth=1), "pⁿ")
    drawing.legend(canvas, [*drawing.key_of(looks.values()), dashed])
    data: list[CsvRow] = []
    for row in rows:
        figures = {r: row[r] for r in RATES} | {r: row[r] for r in INDEPENDENT.values()}
        data += flattened(figures, votes=row["votes"], rule=row["rule"])
    caption = (
        "Measured on subsets of each rollout's votes, with 95% intervals, beside the decay that"
        " independent votes would give. An even n needs more than half for a majority."
    )
    yield Chart("vote-counts", "Errors by the number of votes", caption, canvas, data)


def slices(report: Report, columns: int) -> Iterator[Chart]:
    rows = [
        (part, name, rates)
        for part, found in sliced_rates(report).items()
        for name, (_, rates) in found.items()
    ]
    for kind in report["slices"]["kind"]:
        rows.append(
            ("kind of flaw", kind["kind"] or "(not given)", Rates(fpr=kind["fpr"], fnr=None))
        )
    data = [
        point
        for part, name, row in rows
        for point in flattened({rate: row[rate] for rate in RATES}, by=part, slice=name)
    ]
    if not data:
        return
    headings = list(dict.fromkeys(part for part, _, _ in rows))
    y = [place + 1.3 * headings.index(part) for place, (part, _, _) in enumerate(rows)]
    canvas, cells = drawing.panels(2, columns, columns, 0.9 + 0.14 * y[-1])
    for axes, rate, colour in zip(cells, RATES, (ORANGE, BLUE), strict=True):
        error_bars(axes, percents(row[rate] for _, _, row in rows), y, colour)
        overall = percents([pooled(report["rates"])[rate]])[0]
        axes.vlines(overall, -1.5, y[-1] + 0.7, color=GREY, linestyle=":", linewidth=0.8)
        axes.set(xlabel=RATE_NAMES[rate], xlim=(0, None), ylim=(y[-1] + 0.7, -1.5))
        axes.set_yticks(
            y,
            [
                drawing.label(name, 12 + 10 * columns) * (rate == "fpr" or columns == 1)
                for _, name, _ in rows
            ],
        )
    for part in headings:
        top = y[[row[0] for row in rows].index(part)] - 1
        place = cells[0].get_yaxis_transform()
        cells[0].text(-0.03, top, part, weight="bold", ha="right", va="center", transform=place)
    caption = "With 95% intervals (a bar alone is a range); the dotted line is the pooled rate."
    yield Chart("slices", f"Where the {decider(report)} errs", caption, canvas, data)

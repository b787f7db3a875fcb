"""The report as tables of text, which the terminal, the page and LaTeX each set their own way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from auditor.report.findings import figure_name
from auditor.report.lookup import (
    COMPARED,
    baseline_name,
    best_measure,
    by_curve,
    curve_of,
    decider,
    ends,
    has_answers,
    has_one_vote,
    latest,
    short_name,
    words_of,
)
from auditor.report.types import (
    BlindRates,
    CurveKeys,
    Difference,
    Paired,
    ProbeResult,
    RateRow,
    Rates,
    Related,
    Report,
    Theorem,
)
from auditor.report.wording import NO_FIGURE, decimal, shown, signed, words_for
from auditor.stats.terms import MAJORITY, MEASURES, Figure, Measure
from auditor.text.wording import extent, plural

T = TypeVar("T")
Keyed = TypeVar("Keyed", bound=CurveKeys)
USUAL_G_PASS = 16
PLAIN = {"overridden": "majority,\nlabels put in"}
Row = TypeVar("Row", bound=BlindRates)
UNITS = "In percent; [a, b] is a 95% interval."


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    names: int = 1  # the first columns are words, and the rest numbers


def _without(table: Table, *columns: str) -> Table:
    kept = [place for place, name in enumerate(table.columns) if name not in columns]
    rows = [[row[place] for place in kept] for row in table.rows]
    return replace(table, columns=[table.columns[place] for place in kept], rows=rows)


# Curves


def _named(report: Report, rows: Sequence[Keyed], *, every_k: bool) -> Iterator[tuple[str, Keyed]]:
    """A curve's name goes on its first row."""
    for curve, points in by_curve(rows).items():
        for place, row in enumerate(points if every_k else ends(points)):
            yield "" if place else short_name(report, curve), row


def _span(figure: Figure | None) -> Figure | None:
    return figure and {**figure, "estimate": None}


def _by_answer(report: Report, row: CurveKeys, figure: T) -> T | None:
    return figure if has_answers(report, row) else None


def _overview(report: Report) -> Iterator[Table]:
    best = best_measure([row["cot_pass_at_k"] for row in report["curves"]]) or MAJORITY
    rows = [
        [
            name,
            row["k"],
            shown(_by_answer(report, row, row["pass_at_k"]), interval=False),
            shown(_span(_by_answer(report, row, row["over_problems"]["pass_at_k"]))),
            shown(row["cot_pass_at_k"][MAJORITY], interval=False),
            shown(row["cot_pass_at_k"]["audited"]),
            shown(_span(row["over_problems"][best])),
        ]
        for name, row in _named(report, report["curves"], every_k=False)
    ]
    columns = [
        "curve",
        "K",
        "Pass@K",
        "Pass@K on\nlike problems",
        *COMPARED,
        f"{best} on\nlike problems",
    ]
    caption = (
        f"CoT-Pass@K by the {decider(report)}, and audited with the labels, in percent. [a, b] is a"
        " 95% interval for these problems, and 'a to b' the wider one for all problems like them."
    )
    yield Table("Pass@K and " * words_of(report).has_answers + "CoT-Pass@K", columns, rows, caption)


def _metric_name(row: Related) -> str:
    if row["metric"] == "gap":
        return f"gap at K = {row['k']}"
    return f"G-Pass@{row['k']}, τ = {row['tau']:g}" if row["k"] else f"Cover@{row['tau']:g}"


def _related(report: Report, *, every_k: bool = True) -> Iterator[Table]:
    """In brief: the last checkpoints, at one K and one threshold."""
    rows, any_answers = [], words_of(report).has_answers
    for curve, found in (by_curve if every_k else latest)(report["related"]).items():
        ks, taus = (
            [row["k"] for row in found if row["k"]],
            [row["tau"] for row in found if row["tau"]],
        )
        k = max((k for k in ks if k <= USUAL_G_PASS), default=ks[0])
        tau = min(taus, key=lambda tau: abs(tau - 0.5))
        found = [r for r in found if every_k or (r["k"] in (k, None) and r["tau"] in (tau, None))]
        rows += [
            [
                "" if at else short_name(report, curve),
                _metric_name(row),
                *[shown(_by_answer(report, row, row["by_answer"]))] * any_answers,
                *map(shown, row["by_reasoning"].values()),
            ]
            for at, row in enumerate(
                r for r in found if r["metric"] != "gap" or has_answers(report, r)
            )
        ]
    caption = "The gap is Pass@K minus CoT-Pass@K. " * any_answers + (
        "G-Pass@k is the chance that a share τ or more of k rollouts succeed, and Cover@τ is the"
        f" share of problems where that much of all rollouts do. {UNITS}"
    )
    yield Table(
        "Related measures",
        ["curve", "measure", *["by answer"] * any_answers, *COMPARED],
        rows,
        caption,
        2,
    )


def _measures(figures: Mapping[Measure, Figure | None]) -> list[str]:
    return [shown(figures[name], interval=name == "audited") for name in MEASURES]


def _curves(report: Report) -> Iterator[Table]:
    points = by_curve(report["curves"])
    for summary in report["summaries"]:
        sizes = extent([summary["smallest_g"], summary["largest_g"]])
        rows = [
            [row["k"], shown(row["pass_at_k"], interval=False), *_measures(row["cot_pass_at_k"])]
            for row in points[curve_of(summary)]
        ]
        words = words_for([summary["task"]])
        size = f"{plural(summary['problems'], 'problem')}, G = {sizes}"
        caption = f"The chance of a sound {words.cot} among K, by rule, in percent. {size}."
        if words.has_answers:
            rows.append(["P(CC|CA)", "", *_measures(summary["p_cc_given_ca"])])
            caption = (
                f"CoT-Pass@K by rule, in percent. {size}, P(CA) = {shown(summary['p_ca'])}."
                f" P(CC|CA) is over the {summary['problems_with_correct']:,} with a correct answer."
            )
        if any("~" in str(cell) for row in rows for cell in row):
            caption += " ~ marks an estimate; the JSON has its interval."
        table = Table(str(curve_of(summary)), ["K", "Pass@K", *MEASURES], rows, caption)
        empty = [
            name for name in MEASURES if not points[curve_of(summary)][0]["cot_pass_at_k"][name]
        ]
        idle = ["any", "all"] * has_one_vote(report) + ["Pass@K"] * (not words.has_answers)
        yield _without(table, *empty, *idle)


def _robustness(report: Report, *, every_k: bool = True) -> Iterator[Table]:
    rows = [
        row
        for own in (by_curve if every_k else latest)(report["robustness"]).values()
        for row in own
    ]
    yield Table(
        "How far the audited curves hold",
        ["curve", "K", "band for every K", "if 10% missed", "if 25% missed"],
        [
            [name, row["k"], shown(row["band"])]
            + [f"{100 * one:.1f}" for one in (row["missing_10_percent"], row["missing_25_percent"])]
            for name, row in _named(report, rows, every_k=every_k)
        ],
        "In percent. The band holds the whole curve with 95% probability. The last two columns are"
        " the estimate if all annotators miss the same 10% or 25% of flaws, which no second reading"
        " can reveal.",
    )


def _model_free(report: Report) -> Iterator[Table]:
    yield Table(
        "A check that uses no model",
        ["figure", "random\ncases", "from those alone", "audited", "overlap"],
        [
            [
                figure_name(report, row),
                f"{row['draws']:,}",
                shown(row["model_free"]),
                shown(row["audited"]),
                "NO" if row["apart"] else "yes",
            ]
            for row in report["model_free"]
        ],
        f"The cases drawn at random, with their labels taken as true. {UNITS}",
    )


def _widest_doubt(paired: Paired | None) -> Figure | None:
    return paired and (paired["both"] or paired["labels"])


def _measure_of(rows: Sequence[Difference]) -> Measure:
    return best_measure([row["cot_pass_at_k"] for row in rows]) or MAJORITY


def _estimate(paired: Paired | None) -> str:
    figure = paired and paired["labels"]
    return shown(figure, "+z.1f", interval=False).lstrip("~")


def _spans(paired: Paired | None) -> list[str]:
    figures = (paired["labels"], paired["both"], paired["band"]) if paired else [None] * 3
    return [signed(_span(figure)) for figure in figures]


def _differences_by_k(report: Report) -> Iterator[Table]:
    for curve, points in by_curve(report["differences"]).items():
        measure, first = _measure_of(points), points[0]
        rows = [
            [
                row["k"],
                _estimate(_by_answer(report, row, row["pass_at_k"])),
                _estimate(cot),
                *_spans(cot),
            ]
            for row in points
            for cot in [row["cot_pass_at_k"][measure]]
        ]
        yield Table(
            f"{short_name(report, curve)} minus {baseline_name(report, first)}",
            [
                "K",
                "Pass@K",
                measure,
                "on these\nproblems",
                "on like\nproblems",
                "and at every\nK at once",
            ],
            rows,
            f"In points, paired over {plural(first['shared_problems'], 'problem')}, with three 95%"
            " intervals of the difference in CoT-Pass@K.",
        )


def _differences(report: Report) -> Iterator[Table]:
    compared, measure = by_curve(report["differences"]), _measure_of(report["differences"])
    rows = [
        [name, row["k"]]
        + [
            signed(_widest_doubt(one))
            for one in (_by_answer(report, row, row["pass_at_k"]), row["cot_pass_at_k"][measure])
        ]
        for name, row in _named(report, report["differences"], every_k=False)
    ]
    bases = dict.fromkeys(baseline_name(report, points[0]) for points in compared.values())
    yield Table(
        f"Differences from {' or '.join(bases)}",
        ["curve", "K", "Pass@K", f"CoT-Pass@K, {measure}"],
        rows,
        "In points, paired by problem. The 95% intervals are for all problems like these.",
    )


def _difficulty(report: Report) -> Iterator[Table]:
    rows = [
        [short_name(report, curve_of(row)), row["difficulty"], f"{row['problems']:,}"]
        + [shown(one and one["mean"]) for one in (row["p_ca"], *row["p_cc_given_ca"].values())]
        for row in report["difficulty"]
    ]
    columns = ["curve", "set", "problems", "P(CA)", *(f"P(CC|CA),\n{name}" for name in COMPARED)]
    yield Table("Easy and hard problems", columns, rows, f"Means over problems. {UNITS}", names=2)


def _theorem_figures(row: Theorem) -> dict[str, Figure | None]:
    return {
        "p_c": row["p_c"],
        "α": row["alpha"],
        "β": row["beta"],
        "σ,\neq. 17": row["sigma"],
        "A,\nsound": row["advantage_sound"],
        "eq. 15": row["predicted_sound"],
        "A,\nflawed": row["advantage_flawed"],
        "eq. 16": row["predicted_flawed"],
    }


def _theorem(report: Report, *, intervals: bool = True) -> Iterator[Table]:
    if not (found := report["theorem"]):
        return
    holds = {True: "yes", False: "no", None: "unclear"}
    rows = [
        [short_name(report, curve_of(row)), holds[row["holds"]]]
        + [
            "\n".join(decimal(figure).split(" ", 1)[: 1 + intervals])
            for figure in _theorem_figures(row).values()
        ]
        for row in found
    ]
    caption = (
        "p_c is the share of CoTs that are sound, by the unaudited majority; α and β are the shares"
        " of sound and of flawed CoTs with a correct answer. A is the mean GRPO advantage, measured"
        " within the problems that have right and wrong answers; the equations pool those problems."
        f" From {sum(row['wrong_judged'] for row in found):,} wrong answers with a verdict;"
        f" {'[a, b] is a 95% interval' if intervals else 'the JSON has the intervals'}."
    )
    yield Table(
        "Theorem 1",
        ["curve", "α > β in\nthese rollouts", *_theorem_figures(found[0])],
        rows,
        caption,
        2,
    )


# The judge


def _both_rates(row: Rates) -> list[str]:
    return [shown(row["fpr"]), shown(row["fnr"])]


def rates_of(rows: Sequence[BlindRates], title: str = "", caption: str = "") -> Table:
    lines = [[row["rule"], *_both_rates(row)] for row in rows]
    return Table(title, ["rule", "FPR: flawed, accepted", "FNR: sound, rejected"], lines, caption)


def _distinct(report: Report, rows: list[Row]) -> list[Row]:
    """Pooled over runs. Rules that cannot differ are shown once."""
    one_vote = has_one_vote(report)
    return [r for r in rows if r["run"] is None and (r["rule"] == MAJORITY or not one_vote)]


def _pooled_rates(report: Report) -> list[RateRow]:
    return _distinct(report, report["rates"]) if report["calibration"] else []


def _rates(report: Report) -> Iterator[Table]:
    rows, words = _pooled_rates(report), words_of(report)
    single = "; 'vote' is a single vote" * (len(rows) > 1)
    yield rates_of(
        rows,
        "The judge's errors",
        f"Over the {words.candidate}s that have a verdict{single}. {UNITS}",
    )
    yield Table(
        "Other measures of the judge",
        ["rule", "precision", "balanced accuracy", "kappa"],
        [
            [r["rule"], shown(r["precision"]), shown(r["balanced_accuracy"]), decimal(r["kappa"])]
            for r in rows
        ],
        f"Precision is the share of accepted {words.cot}s that are sound. Only kappa is not in"
        " percent.",
    )
    if rows and report["blind"]["changed"]:
        title = "The judge's errors, without the labels given after seeing its votes"
        yield rates_of(_distinct(report, report["blind"]["rates"]), title, UNITS)


def confusion_of(row: RateRow) -> Table:
    labelled = [f"{count:,}" for count in row["labelled"].values()]
    audited = [shown(figure, ",.0f", 1) for figure in row["confusion"].values()]
    lines = [["sound", *labelled[:2], *audited[:2]], ["flawed", *labelled[2:], *audited[2:]]]
    columns = [f"{a}:\n{b}" for a in ("labelled", "audited") for b in ("accepted", "rejected")]
    return Table("", ["truth", *columns], lines)


def _confusion(report: Report) -> Iterator[Table]:
    if rows := _pooled_rates(report):
        yield Table(
            "Confusion matrices",
            ["rule", *confusion_of(rows[0]).columns],
            [
                ["" if place else row["rule"], *line]
                for row in rows
                for place, line in enumerate(confusion_of(row).rows)
            ],
            "The labelled cases are no random sample, so rates come from the audited counts, of all"
            f" {words_of(report).candidate}s." + " 'vote' counts votes." * (len(rows) > 1),
            names=2,
        )


def _reliability(report: Report) -> Iterator[Table]:
    if found := report["calibration"]:
        rows = [
            [f"{100 * row['share']:.0f}%"]
            + [f"{count:,}" for count in (row["rollouts"], row["labelled"], row["labelled_sound"])]
            + [shown(row["sound"])]
            for row in found["shares"]
        ]
        brier, auc = (shown(figure, ".3f", 1) for figure in (found["brier"], found["auc"]))
        yield Table(
            "Reliability of the vote share",
            ["sound votes", "rollouts", "labelled", "as sound", "sound, audited"],
            rows,
            f"Brier score {brier}; area under the ROC curve {auc}. {UNITS}",
        )


def _scores(report: Report) -> Iterator[Table]:
    if found := report["scores"]:
        best, roc = found["best"], found["roc"]
        rows = [
            [f"{row['threshold']:.4g} (best)", *_both_rates(best)]
            if row["threshold"] == best["threshold"]
            else [f"{row['threshold']:.4g}", f"{100 * row['fpr']:.1f}", f"{100 * row['fnr']:.1f}"]
            for at, row in enumerate(roc)
            if row["threshold"] == best["threshold"] or (at and not at % (len(roc) // 8 + 1))
        ]
        yield Table(
            "The judge's errors by threshold",
            ["accepting a score from", "FPR", "FNR"],
            rows,
            f"Area under the ROC curve {shown(found['auc'], '.3f', 1)}. The best threshold has the"
            " least FPR + FNR. It was chosen on these labels, so its rates are a little kind."
            f" {UNITS}",
        )


def sliced_rates(report: Report) -> dict[str, dict[str, tuple[int, Rates]]]:
    """The labels and the majority's rates by run, benchmark and length, where there are several."""
    found = report["slices"]
    parts: dict[str, dict[str, tuple[int, Rates]]] = {
        "run": {
            row["run"]: (sum(row["labelled"].values()), row)
            for row in report["rates"]
            if row["run"] is not None and row["rule"] == MAJORITY
        },
        "benchmark": {r["benchmark"] or "(none)": (r["labelled"], r) for r in found["benchmark"]},
        f"{words_of(report).cot} length": {
            f"{extent([r['shortest'], r['longest']])} chars": (r["labelled"], r)
            for r in found["length"]
        },
    }
    return {name: rows for name, rows in parts.items() if len(rows) > 1 and report["calibration"]}


def _slices(report: Report) -> Iterator[Table]:
    for name, rows in sliced_rates(report).items():
        lines = [[key, f"{count:,}", *_both_rates(row)] for key, (count, row) in rows.items()]
        columns = [name, "labelled", "FPR", "FNR"]
        yield Table(f"The majority's errors by {name}", columns, lines, UNITS)
    yield Table(
        "The majority's errors by kind of flaw",
        ["kind", "labelled", "share of the flawed", "FPR"],
        [
            [row["kind"] or "(not given)", row["labelled"], shown(row["share"]), shown(row["fpr"])]
            for row in report["slices"]["kind"]
        ],
        UNITS,
    )


def _vote_counts(report: Report) -> Iterator[Table]:
    strict, lenient = ([r for r in report["vote_counts"] if r["rule"] == n] for n in ("all", "any"))
    if strict:
        yield Table(
            "Errors by the number of votes",
            ["n", "FPR of 'all'", "p^n", "FNR of 'any'", "p^n"],
            [
                [
                    one["votes"],
                    shown(one["fpr"]),
                    shown(one["independent_fpr"], interval=False).lstrip("~"),
                    shown(other["fnr"]),
                    shown(other["independent_fnr"], interval=False).lstrip("~"),
                ]
                for one, other in zip(strict, lenient, strict=True)
            ],
            "p^n is the estimate if votes were independent. On the"
            f" {plural(strict[0]['rollouts'], 'rollout')} with all their verdicts. {UNITS}",
        )


def _missing_votes(report: Report) -> Iterator[Table]:
    reach = []
    for row in report["missing_votes"]:
        point = row["widest"]
        where = f"{short_name(report, curve_of(point))}, K = {point['k']}" if point else "none"
        figure = point["cot_pass_at_k"] if point else None
        reach.append([row["rule"], where, f"{row['undecided']:,}", shown(figure)])
    yield Table(
        "Votes without a verdict: the curves",
        ["rule", "point that could move most", "undecided", "CoT-Pass@K"],
        reach,
        "In percent, from every missing or uncast vote flawed to every one sound.",
        names=2,
    )
    yield Table(
        "Votes without a verdict: the rates",
        ["rule", "if all were", "FPR", "FNR"],
        [
            [row["rule"], side, *_both_rates(rates)]
            for row in (report["missing_votes"] if report["calibration"] else [])
            for side, rates in [("sound", row["if_sound"]), ("flawed", row["if_flawed"])]
        ],
        UNITS,
        names=2,
    )


def probes_of(rows: Sequence[ProbeResult]) -> Table:
    return Table(
        "Probes",
        ["planted error", "pairs", "clean", "corrupted", "drop"],
        [
            [r["kind"], r["pairs"], *map(shown, (r["clean"], r["corrupted"], r["drop"]))]
            for r in rows
        ],
        f"How often the majority accepts, before and after the error is planted. {UNITS}",
    )


# The labels


def _agreement(report: Report) -> Iterator[Table]:
    if found := report["agreement"]:
        yield Table(
            "Agreement between annotators",
            ["annotators", "rollouts", "agreed", "Cohen's kappa"],
            [
                [" and ".join(p["annotators"]), p["rollouts"], p["agreed"], decimal(p["kappa"])]
                for p in found["pairs"]
            ],
            f"Krippendorff's alpha is {decimal(found['alpha'])}, on"
            f" {plural(found['rollouts'], 'rollout')}.",
        )


def _annotators(report: Report) -> Iterator[Table]:
    rows = [
        [
            row["annotator"],
            row["labels"],
            f"{row['median_seconds']:.0f}" if row["median_seconds"] else NO_FIGURE,
            f"{row['agreed']} of {row['compared']}",
            shown(row["miss"]),
            shown(row["false_alarm"]),
        ]
        for row in report["people"]
        if row["median_seconds"] or row["compared"] or row["miss"]
    ]
    yield Table(
        "The annotators",
        ["annotator", "labels", "seconds\na case", "agreed", "flaws\nmissed", "sound,\nrejected"],
        rows,
        "Seconds are medians. Agreement is with second readings. Where those are few, the errors"
        f" are mostly what the model assumed beforehand. {UNITS}",
    )


def _rubrics(report: Report) -> Iterator[Table]:
    if any(row["beside"] for row in report["rubrics"]):
        yield Table(
            "Labels by rubric",
            ["rubric", "labels", "sound", "flawed", "more called flawed"],
            [
                [row["rubric"] or "(not recorded)"]
                + [f"{count:,}" for count in (row["labels"], row["sound"], row["flawed"])]
                + [signed(row["more_flawed"])]
                for row in report["rubrics"]
            ],
            "The last column is in points, against the task's first rubric, among cases of one"
            " benchmark that the judge decided alike; [a, b] is a 95% interval.",
        )


MAKERS: dict[str, Callable[[Report], Iterable[Table]]] = {
    "overview": _overview,
    "curves": _curves,
    "related": _related,
    "robustness": _robustness,
    "model-free": _model_free,
    "differences": _differences,
    "differences-by-k": _differences_by_k,
    "rates": _rates,
    "confusion": _confusion,
    "reliability": _reliability,
    "scores": _scores,
    "slices": _slices,
    "vote-counts": _vote_counts,
    "missing-votes": _missing_votes,
    "probes": lambda report: [probes_of(report["probes"])],
    "agreement": _agreement,
    "annotators": _annotators,
    "rubrics": _rubrics,
    "difficulty": _difficulty,
    "theorem": _theorem,
}
# For the terminal, which is narrow.
BRIEF: dict[str, Callable[[Report], Iterable[Table]]] = {
    "related-brief": lambda report: _related(report, every_k=False),
    "robustness-brief": lambda report: _robustness(report, every_k=False),
    "theorem-brief": lambda report: _theorem(report, intervals=False),
}


def marked(report: Report, title: str) -> str:
    """A table or a figure may be copied alone, so each says if the votes are simulated."""
    return f"{title} (simulated votes)" if report["simulated"] else title


def _fitted(report: Report, table: Table) -> Table:
    """With the panel in the majority's place, and no Pass@K where there are no answers."""
    who, rows = decider(report), table.rows
    if table.columns[0] == "rule":
        rows = [[who if row[0] == MAJORITY else row[0], *row[1:]] for row in rows]
    title = table.title.replace("The majority's", f"The {who}'s")
    columns = [PLAIN.get(name, name).replace(MAJORITY, who) for name in table.columns]
    table = replace(table, title=title, columns=columns, rows=rows)
    idle = [name for name in columns if name.startswith("Pass@K")]
    return table if words_of(report).has_answers else _without(table, *idle)


def tables(report: Report, *names: str) -> list[Table]:
    """Those that have rows."""
    return [
        _fitted(
            report,
            table if name == "agreement" else replace(table, title=marked(report, table.title)),
        )
        for name in names
        for table in (MAKERS | BRIEF)[name](report)
        if table.rows
    ]

"""Tables of the judge's errors."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from auditor.report.lookup import (
    curve_of,
    has_one_vote,
    short_name,
    words_of,
)
from auditor.report.types import (
    BlindRates,
    ProbeResult,
    RateRow,
    Rates,
    Report,
)
from auditor.report.wording import decimal, shown
from auditor.report.write.tables.table import UNITS, Table, bare
from auditor.stats.terms import MAJORITY
from auditor.text.wording import extent, plural

Row = TypeVar("Row", bound=BlindRates)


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


def _rated(report: Report) -> str:
    """A prompt that was improved with some labels is rated on the others."""
    is_tuned = "taught_by" in report["provenance"]["settings"]
    return f"{words_of(report).candidate}s" + " in the test half" * is_tuned


def rates(report: Report) -> Iterator[Table]:
    rows, words = _pooled_rates(report), words_of(report)
    single = "; 'vote' is a single vote" * (len(rows) > 1)
    yield rates_of(
        rows,
        "The judge's errors",
        f"Over the {_rated(report)} that have a verdict{single}. {UNITS}",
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


def confusion(report: Report) -> Iterator[Table]:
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
            f" {_rated(report)}." + " 'vote' counts votes." * (len(rows) > 1),
            names=2,
        )


def reliability(report: Report) -> Iterator[Table]:
    if (found := report["calibration"]) and found["shares"]:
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


def scores(report: Report) -> Iterator[Table]:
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


def slices(report: Report) -> Iterator[Table]:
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


def vote_counts(report: Report) -> Iterator[Table]:
    strict, lenient = ([r for r in report["vote_counts"] if r["rule"] == n] for n in ("all", "any"))
    if strict:
        yield Table(
            "Errors by the number of votes",
            ["n", "FPR of 'all'", "p^n", "FNR of 'any'", "p^n"],
            [
                [
                    one["votes"],
                    shown(one["fpr"]),
                    bare(one["independent_fpr"]),
                    shown(other["fnr"]),
                    bare(other["independent_fnr"]),
                ]
                for one, other in zip(strict, lenient, strict=True)
            ],
            "p^n is the estimate if votes were independent. On the"
            f" {plural(strict[0]['rollouts'], 'rollout')} with all their verdicts. {UNITS}",
        )


def missing_votes(report: Report) -> Iterator[Table]:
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

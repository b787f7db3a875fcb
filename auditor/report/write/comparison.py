"""A comparison of judges, for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType

from auditor.report.blocks import Table
from auditor.report.comparison import Clash, ComparedJudge, Comparison
from auditor.report.sections.cases import excerpt
from auditor.report.wording import NO_FIGURE, shown, signed, words_for
from auditor.report.write.terminal import facts, grid, heading, plain, warnings
from auditor.stats.terms import Figure
from auditor.text.wording import plural, shortened
from cot_audit_judge.tasks import TASKS

FEW_JUDGES = 4
MOST_SHOWN = 15  # of the cases on which judges differ
MOST_EXPLAINED = 3


def _title(row: ComparedJudge) -> str:
    return f"{row['judge']} (simulated)" if row["simulated"] else row["judge"]


def _for_ranking(rate: Figure | None) -> float:
    """A judge that lacks a rate comes last."""
    if rate is None:
        return 1
    return rate["estimate"] or rate["low"]


def _has_many(comparison: Comparison) -> bool:
    return len(comparison["judges"]) > FEW_JUDGES


def _ranked(comparison: Comparison) -> list[ComparedJudge]:
    """A few judges keep their order. Many are sorted, with the least FPR + FNR first."""
    judges = comparison["judges"]
    if not _has_many(comparison):
        return judges
    return sorted(judges, key=lambda row: _for_ranking(row["fpr"]) + _for_ranking(row["fnr"]))


def _rates(comparison: Comparison) -> Iterator[RenderableType]:
    candidates = plural(comparison["rollouts"], words_for(comparison["tasks"]).candidate)
    intro = f"The majority's errors in percent, on {candidates}"
    if comparison["half"]:
        intro += f" in the {comparison['half']} half of the problems"
    intro += f", {comparison['labelled']:,} labelled"
    if _has_many(comparison):
        intro += "; the least FPR + FNR first"
    yield plain(f"{intro}\n")
    rows = []
    for row in _ranked(comparison):
        tokens = f"{row['tokens_per_vote']:,.0f}" if row["tokens_per_vote"] else NO_FIGURE
        rates = [shown(row["fpr"]), shown(row["fnr"])]
        rows.append([_title(row), f"{row['decided']:,}", *rates, tokens])
    yield grid(Table("", ["judge", "decided", "FPR", "FNR", "tokens a vote"], rows))


def _differences(comparison: Comparison) -> Iterator[RenderableType]:
    """Only the best few are shown against the first judge."""
    first = comparison["judges"][0]["judge"]
    by_judge = {row["judge"]: row for row in comparison["differences"]}
    others = [by_judge[row["judge"]] for row in _ranked(comparison) if row["judge"] != first]
    rows = []
    for row in others[:FEW_JUDGES]:
        name = row["judge"] if _has_many(comparison) else f"{row['judge']} minus {first}"
        rows.append([name, signed(row["fpr"]), signed(row["fnr"])])
    yield heading(f"Paired differences from {first}, in points")
    yield grid(Table("", ["", "FPR", "FNR"], rows))
    left_out = len(others) - len(rows)
    if left_out:
        yield plain(f"and {left_out} more: name the judges to compare, or add --json", "dim")


def _clashes(cases: Sequence[Clash], titles: Sequence[str]) -> Table:
    """A column for each judge. Where those would not fit, the verdicts are counted."""
    is_counted = len(titles) > FEW_JUDGES
    rows = []
    for case in cases[:MOST_SHOWN]:
        cells = [verdict or NO_FIGURE for verdict in case["judge_verdicts"].values()]
        if is_counted:
            cells = [str(cells.count("sound")), str(cells.count("flawed"))]
        rows.append([case["id"], case["human_verdict"] or "unsure", *cells])
    if is_counted:
        return Table("", ["id", "label", "judges that accept", "that reject"], rows, names=2)
    return Table("", ["id", "label", *titles], rows, names=2 + len(titles))


def _reasons(comparison: Comparison) -> Iterator[RenderableType]:
    """On a few cases, the reasons of the first judge that accepts and the first that rejects."""
    explained = [case for case in comparison["cases"] if any(case["judge_reasons"].values())]
    is_code = any(TASKS[task].keeps_fences for task in comparison["tasks"])
    for case in explained[:MOST_EXPLAINED]:
        sides: dict[str, tuple[str, str]] = {}
        for judge, verdict in case["judge_verdicts"].items():
            text = case["judge_reasons"][judge]
            if verdict and text and verdict not in sides:
                name = f"{shortened(judge, 24)}: {verdict}"
                sides[verdict] = (name, excerpt(text, is_code=is_code))
        yield heading(f"{case['id']}, labelled {case['human_verdict'] or 'unsure'}")
        yield facts(sides[verdict] for verdict in sorted(sides))


def _cases(comparison: Comparison) -> Iterator[RenderableType]:
    yield heading(
        f"They differ on {plural(comparison['differing'], 'rollout')},"
        f" {comparison['differing_labelled']:,} of them labelled"
    )
    if comparison["cases"]:
        titles = [_title(row) for row in comparison["judges"]]
        yield grid(_clashes(comparison["cases"], titles))
    yield from _reasons(comparison)


def render_comparison(comparison: Comparison) -> RenderableType:
    return Group(
        *warnings(comparison["warnings"]),
        *_rates(comparison),
        *_differences(comparison),
        *_cases(comparison),
        *(plain(f"\n{note}") for note in comparison["notes"]),
    )

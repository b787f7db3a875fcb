"""The lines that open a report, and the status. They are plain text: Rich is slow to load."""

from collections.abc import Iterator, Mapping

from auditor.report.lookup import curve_of
from auditor.report.status import ON_A_SERVER, resumes_judge, to_narrow
from auditor.report.types import CaseStudy, Counts, Forecast, Person, Report, Status, Totals
from auditor.report.wording import in_percent, judged_so_far, shown, words_for
from auditor.text.wording import listing, plural

MOST_PEOPLE = 8
Lines = Iterator[tuple[str, str]]


def _by_kind(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) or "none"


def _count_lines(counts: Totals | Counts, disputed: str = "") -> Lines:
    words = words_for(counts["tasks"])
    rollouts = f"{counts['rollouts']:,} on {plural(counts['problems'], 'problem')}"
    rollouts += f", {counts['correct']:,} correct" * words.has_answers
    if timed_out := counts["answer_check_timed_out"]:
        rollouts += f", {timed_out:,} whose answer check timed out"
    yield "Rollouts" if words.has_answers else f"{words.cot.capitalize()}s", rollouts
    yield "Judged", f"{counts['judged']:,} of {counts['correct']:,}{disputed}"
    votes, labels = counts["votes"], counts["labels"]
    kinds = {
        "with a verdict": votes["native"],
        "with a verdict after a follow-up": votes["recovered"],
        "with no verdict": votes["no_verdict"],
        "cut off": votes["cut_off"],
        "too long": votes["too_long"],
        "not yet cast": votes["not_yet_cast"],
    }
    yield "Votes", _by_kind(kinds)
    people = listing(list(labels["annotators"]))
    yield "Labels", f"{_by_kind(labels['verdicts'])}; by {people}" if people else "none"
    if labels["conflicts"]:
        yield "Conflicts", plural(labels["conflicts"], "rollout")


def opening_facts(report: Report) -> Lines:
    yield "Judge", (report["judge"] or "none") + " (simulated)" * report["simulated"]
    yield from _count_lines(
        report["counts"], f", {report['counts']['disputed']:,} on which the file's votes disagree"
    )


def answer_lines(report: Report) -> Iterator[tuple[str, list[str]]]:
    found, simulated = report["answer"], "simulated " * report["simulated"]
    who = "judge" if report["provenance"]["panel_of"] is None else "panel"
    yield f"Is the {simulated}{who} good enough?", [found["judge"]]
    yield "What is CoT-Pass@K, corrected with the labels?", found["curves"]
    if found["leads"]:
        yield "Which run leads?", found["leads"]
    yield "What next?", [found["next"]]


def details(report: Report) -> list[str]:
    """The findings, without the warnings and the next step, which stand above them."""
    return report["findings"][len(report["warnings"]) : -1]


def consequence(case: CaseStudy) -> str:
    if case["effect"] is None:
        return "It enters no curve."
    verb = "raises" if case["effect"] > 0 else "lowers"
    return (
        f"This mistake alone {verb} CoT-Pass@{case['k']} of {curve_of(case)} by"
        f" {100 * abs(case['effect']):.3g} points."
    )


def _on_person(person: Person) -> str | None:
    parts = [f"{person['median_seconds']:.0f} s a case"] if person["median_seconds"] else []
    if person["compared"]:
        parts.append(f"agrees in {person['agreed']:,} of {person['compared']:,} second readings")
        parts += [f"misses {in_percent(person['miss'])} of flaws"] * bool(person["miss"])
    return f"{person['annotator']}: {', '.join(parts)}" if parts else None


def _precision_lines(precision: Forecast, counts: Totals) -> Lines:
    mean, widest = (
        f"{100 * width:.1f}" for width in (precision["mean_width"], precision["widest"])
    )
    kind = "Ranges" if precision["ranges_only"] else "Intervals"
    yield kind, f"audited CoT-Pass@K: {mean} points wide on average, {widest} at most"
    if precision["fpr"] or precision["fnr"]:
        rates = f"FPR {shown(precision['fpr'])}, FNR {shown(precision['fnr'])} (percent)"
        yield "Majority", rates + judged_so_far(counts)
    if advice := to_narrow(precision):
        yield "To narrow", advice
    known = [text for person in precision["people"] if (text := _on_person(person))]
    yield from (("" if at else "People", text) for at, text in enumerate(known[:MOST_PEOPLE]))
    if rest := known[MOST_PEOPLE:]:
        yield "", f"and {len(rest):,} more, whom `cot-audit report` lists"


def _lines(status: Status) -> Lines:
    yield "Curves", listing(status["curves"]) or "none"
    yield "Judges", listing(status["judges"]) or "none"
    if len(status["judges"]) > 1:
        yield "Shown", status["judge"] or "none"
    yield from _count_lines(status["counts"])
    if status["precision"]:
        yield from _precision_lines(status["precision"], status["counts"])
    if not status["precision_is_current"]:
        if status["precision"]:
            yield "", "These predate the latest changes. `status --refresh` updates them."
        else:
            yield "Intervals", "not worked out yet. `status --refresh` does that"
    if reports := status["answer_reports"]:
        yield (
            "Reported",
            f"{plural(reports, 'doubt')} on a gold or an answer; see `review`, b, answer reported",
        )
    if probe := status["probe_first"]:
        yield "First", f"{probe}, to see if it notices planted errors before you pay for the rest"
    yield "Next", status["next"]
    if resumes_judge(status["next"]):
        yield "", ON_A_SERVER


def status_text(status: Status) -> str:
    return "\n".join(f"{name:<11}{' '.join(text.split())}" for name, text in _lines(status))

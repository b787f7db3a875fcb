"""The lines that open a report, and the status. They are plain text: Rich is slow to load."""

from collections.abc import Iterator, Mapping

from auditor.report.lookup import curve_of
from auditor.report.status import for_estimates
from auditor.report.types import CaseStudy, Counts, Forecast, Report, Status, Totals
from auditor.report.wording import shown, words_for
from auditor.text.wording import listing, plural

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
        "with one after a follow-up": votes["recovered"],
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
        report["counts"], f", {report['counts']['disputed']:,} with disagreement"
    )


def later_findings(report: Report) -> list[str]:
    """For the forms that put the warnings at their very top."""
    return report["findings"][len(report["warnings"]) :]


def consequence(case: CaseStudy) -> str:
    if case["effect"] is None:
        return "It enters no curve."
    verb = "raises" if case["effect"] > 0 else "lowers"
    return (
        f"This mistake alone {verb} CoT-Pass@{case['k']} of {curve_of(case)} by"
        f" {100 * abs(case['effect']):.3g} points."
    )


def _precision_lines(precision: Forecast) -> Lines:
    mean, widest = (
        f"{100 * width:.1f}" for width in (precision["mean_width"], precision["widest"])
    )
    wanted = f"{100 * precision['wanted_width']:.2g}"
    kind = "Ranges" if precision["ranges_only"] else "Intervals"
    yield kind, f"audited CoT-Pass@K: {mean} points wide on average, {widest} at most"
    if precision["fpr"] or precision["fnr"]:
        yield "Majority", f"FPR {shown(precision['fpr'])}, FNR {shown(precision['fnr'])} (percent)"
    if precision["ranges_only"]:
        yield "To narrow", f"about {for_estimates(precision)}"
    elif precision["labels_needed"]:
        more = plural(precision["labels_needed"], "more label")
        yield "To narrow", f"about {more} from `auto` for an average width of {wanted} points"


def _lines(status: Status) -> Lines:
    yield "Curves", listing(status["curves"]) or "none"
    yield "Judges", listing(status["judges"]) or "none"
    if len(status["judges"]) > 1:
        yield "Shown", status["judge"] or "none"
    yield from _count_lines(status["counts"])
    if status["precision"]:
        yield from _precision_lines(status["precision"])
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
    yield "Next", status["next"]


def status_text(status: Status) -> str:
    return "\n".join(f"{name:<11}{' '.join(text.split())}" for name, text in _lines(status))

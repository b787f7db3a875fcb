"""What is in the file, how wide its intervals are, and the next useful command.

It must answer at once on any file, so it reads running totals and loads no array. The intervals and
the claims' states take a fit of the model, so whoever has just labelled or judged leaves them in
the cache.
"""

import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, TypedDict

from auditor.estimates.chances import Chances
from auditor.report.claim_states import ClaimRow, bare_row, claim_sentence
from auditor.report.next_step import (
    ON_A_SERVER,
    REVIEW,
    Forecast,
    Person,
    Progress,
    Widths,
    awaits_judge,
    default_width,
    forecast,
    next_command,
    resumes_judge,
    to_narrow,
)
from auditor.report.totals import (
    LabelTotals,
    RolloutTotals,
    count_lines,
    judged_so_far,
    label_totals,
    rollout_totals,
)
from auditor.report.wording import in_percent, shown
from auditor.text.wording import listing, plural
from cot_audit_store import (
    assignments,
    cache,
    claims,
    corrections,
    judges,
    probes,
    rollouts,
    unread,
)
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Curve, Judge

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis

MOST_PEOPLE = 8
MERGE = "cot-audit merge PACK"
Analyse = Callable[[str | None, bool], "Analysis"]  # from a judge's name and `trust_labels`
Lines = Iterator[tuple[str, str]]


class Totals(RolloutTotals):
    labels: LabelTotals


class Status(TypedDict):
    curves: list[str]
    unread: list[str]
    judge: str | None
    judges: list[str]
    packed: int  # cases that are out in packs
    answer_reports: int
    counts: Totals
    precision: Forecast | None
    claims: list[ClaimRow]
    alarms: list[str]
    precision_is_current: bool  # of the claims and the alarms too
    probe_first: str | None
    next: str


class Fitted(TypedDict):
    """What takes a fit of the model to work out."""

    widths: Widths | None
    claims: list[ClaimRow]
    alarms: list[str]


def _cached_as(judge: Judge | None) -> str:
    return f"status under {judge.name}" if judge else "status"


def _cached(db: Database, judge: Judge | None) -> tuple[Fitted, bool]:
    """What was last worked out, and whether the file is still as it was then."""
    nothing: Fitted = {"widths": None, "claims": [], "alarms": []}
    if not db.last_id("labels") and not claims.listed(db):
        return nothing, True
    fitted, is_current = cache.last(db, _cached_as(judge), db.version())
    return fitted or nothing, is_current


def _current(db: Database, judge: Judge | None, analyse: Analyse, trust_labels: bool) -> Fitted:
    """A fit with the default settings is cached for the next time."""
    version = db.version()
    fitted, is_current = _cached(db, judge)
    if is_current and not trust_labels:
        return fitted
    from auditor.report.contest import Contest  # these load numpy and scipy
    from auditor.report.section import Source
    from auditor.report.sections import alarms
    from auditor.report.sections.claims import rows_of
    from auditor.report.selection import ReportOptions
    from auditor.report.widths import widths_of

    chances = Chances(db)
    analysis = analyse(judge.name if judge else None, trust_labels)
    raised = alarms.figures(Source(db, analysis, ReportOptions()))
    fitted = {
        "widths": widths_of(analysis),
        "claims": rows_of(Contest(analysis)),
        "alarms": [alarm["description"] for alarm in raised],
    }
    if not trust_labels:
        chances.keep(analysis)
        cache.put(db, _cached_as(judge), version, fitted)
    return fitted


def refresh_status_cache(db: Database, analyse: Analyse) -> None:
    with suppress(AuditError):  # the status then says that its intervals are old
        _current(db, judges.named(db, None), analyse, trust_labels=False)


def _is_overtaken(fitted: ClaimRow, now: ClaimRow, has_labels: bool) -> bool:
    """Whether the claim has moved on since the fit, or one of its unread curves has been read."""
    if set(fitted["curves"]) != set(now["curves"]) or fitted["tries"] != now["tries"]:
        return True
    # Until there is a label, the status lists no curve as unread.
    return has_labels and set(fitted["unread"]) != set(now["unread"])


def _claims_on_record(
    db: Database, fitted: Fitted, unread_curves: list[Curve], has_labels: bool
) -> list[ClaimRow]:
    """Each claim as it was last worked out, unless it is new or has been overtaken."""
    partial = rollouts.partial_curves(db)
    curves = rollouts.curves(db, db.setting("published")).values()
    whole = [curve for curve in curves if curve not in partial]
    by_words = {row["claim"]: row for row in fitted["claims"]}
    rows = []
    for claim in claims.listed(db):
        now = bare_row(claim, whole, unread_curves)
        row = by_words.get(str(claim))
        if row is None or _is_overtaken(row, now, has_labels):
            row = now
        rows.append(row)
    return rows


def _probe_first(db: Database, progress: Progress, command: str) -> str | None:
    """After a pilot run, a prompt is worth probing before the rest is paid for."""
    judge = progress.judge
    is_pilot = resumes_judge(command) and progress.counts["judged"] > 0
    if judge is None or not is_pilot or progress.labels["labels"]:
        return None
    if not judge.prompt or probes.tallies(db, judge):
        return None
    return f"cot-audit probe --name {shlex.quote(judge.name)}"


def build_status(
    db: Database,
    judge: Judge | None,
    analyse: Analyse,
    refresh: bool,
    trust_labels: bool,
    width: float | None,
) -> Status:
    if width is not None and not 0 < width <= 1:
        raise AuditError(f"A width is a share between 0 and 1, such as 0.02, not {width}.")
    if refresh or trust_labels or width:
        fitted = _current(db, judge, analyse, trust_labels)
        is_current = True
    else:
        fitted, is_current = _cached(db, judge)
    widths = fitted["widths"]
    counts = rollout_totals(db, judge)
    is_precise = judge is not None and judges.is_precise(db, judge.name)
    has_new_curve = not is_precise and awaits_judge(db, judge, counts)
    labels = label_totals(db)
    unread_curves = unread.curves(db)
    progress = Progress(
        counts=counts,
        labels=labels,
        judge=judge,
        is_judged_enough=is_precise,
        has_new_curve=has_new_curve,
        unread=unread_curves,
        claims=_claims_on_record(db, fitted, unread_curves, has_labels=labels["rollouts"] > 0),
    )
    command = next_command(progress, widths, width)
    packed = len(assignments.packed(db))
    unlabelled = counts["correct"] - labels["rollouts"]
    if command == REVIEW and 0 < unlabelled <= packed:  # the queue has nothing left to serve
        command = MERGE
    return {
        "curves": [str(curve) for curve in rollouts.curves(db, db.setting("published")).values()],
        "unread": [str(curve) for curve in progress.unread],
        "judge": judge.name if judge else None,
        "judges": [listed.title for listed in judges.listed(db)],
        "packed": packed,
        "answer_reports": corrections.count(db),
        "counts": {**counts, "labels": progress.labels},
        "precision": forecast(widths, width),
        "claims": progress.claims,
        "alarms": fitted["alarms"],
        "precision_is_current": is_current,
        "probe_first": _probe_first(db, progress, command),
        "next": REVIEW if db.setting("packed_for") else command,
    }


def _on_person(person: Person) -> str | None:
    parts = []
    if person["median_seconds"]:
        parts.append(f"{person['median_seconds']:.0f} s a case")
    if person["compared"]:
        parts.append(f"agrees in {person['agreed']:,} of {person['compared']:,} second readings")
        if person["miss"]:
            parts.append(f"misses {in_percent(person['miss'])} of flaws")
    return f"{person['annotator']}: {', '.join(parts)}" if parts else None


def _precision_lines(precision: Forecast, status: Status) -> Lines:
    yield (
        "Ranges" if precision["ranges_only"] else "Intervals",
        f"audited CoT-Pass@K: {100 * precision['mean_width']:.1f} points wide on average,"
        f" {100 * precision['widest']:.1f} at most",
    )
    if precision["fpr"] or precision["fnr"]:
        rates = f"FPR {shown(precision['fpr'])}, FNR {shown(precision['fnr'])} (percent)"
        yield "Majority", rates + judged_so_far(status["counts"])
    # The claims say how many labels are wanted, unless the user has asked about a width.
    is_asked = precision["wanted_width"] != default_width(precision)
    advice = to_narrow(precision)
    has_aims = any(claim["curves"] for claim in status["claims"])
    if advice and (is_asked or not has_aims):
        yield "To narrow", advice
    people = list(filter(None, map(_on_person, precision["people"])))
    for place, text in enumerate(people[:MOST_PEOPLE]):
        yield "" if place else "People", text
    if len(people) > MOST_PEOPLE:
        yield "", f"and {len(people) - MOST_PEOPLE:,} more, whom `cot-audit report` lists"


def _on_old_figures(status: Status, is_refreshing: bool) -> tuple[str, str]:
    has_states = any(claim["choices"] is not None for claim in status["claims"])
    if status["precision"] or has_states:
        remedy = "" if is_refreshing else " `status --refresh` updates them."
        return "", f"These predate the latest changes.{remedy}"
    remedy = "" if is_refreshing else ". `status --refresh` does that"
    return "Intervals", f"not worked out yet{remedy}"


def status_lines(status: Status, is_refreshing: bool = False) -> Lines:
    """With `is_refreshing`, they do not ask the user to refresh old figures."""
    yield "Curves", listing(status["curves"]) or "none"
    if status["unread"]:
        yield "Unread", f"{listing(status['unread'])}; `review --run RUN` reads one"
    yield "Judges", listing(status["judges"]) or "none"
    if len(status["judges"]) > 1:
        yield "Shown", status["judge"] or "none"
    yield from count_lines(status["counts"], status["counts"]["labels"])
    if status["packed"]:
        yield "In packs", f"{plural(status['packed'], 'case')}, reserved until `merge`"
    if status["precision"]:
        yield from _precision_lines(status["precision"], status)
    for claim in status["claims"]:
        yield "Claim", claim_sentence(claim)
    for alarm in status["alarms"]:
        yield "Alarm", alarm
    if not status["precision_is_current"]:
        yield _on_old_figures(status, is_refreshing)
    if status["answer_reports"]:
        doubts = plural(status["answer_reports"], "doubt")
        yield "Reported", f"{doubts} on a gold or an answer; see `review`, b, answer reported"
    if status["probe_first"]:
        reason = "to see if it notices planted errors before you pay for the rest"
        yield "First", f"{status['probe_first']}, {reason}"
    yield "Next", status["next"]
    if resumes_judge(status["next"]):
        yield "", ON_A_SERVER


def status_text(status: Status) -> str:
    """The status as plain text, since Rich is slow to load."""
    return "\n".join(f"{name:<11}{' '.join(text.split())}" for name, text in status_lines(status))

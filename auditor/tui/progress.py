"""The progress in the header: its figures, which are those of `status`, and its words."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from auditor.review.assigning import Order
from auditor.review.progress import Outlook
from auditor.text.wording import plural

if TYPE_CHECKING:
    from auditor.report.status import Status

POLL_SECONDS = 0.1
NICENESS = 10


def fresh_status(path: Path, order: Order, is_cancelled: Callable[[], bool]) -> "Status | None":
    """Run `status` in a process of its own, since a fit in this one would hold up the keys."""
    command = [sys.executable, "-P", "-m", "auditor", "status", "--refresh", "--json"]
    command.append(f"--db={path}")
    if order.judge:
        command.append(f"--judge={order.judge}")
    if order.trust_labels:
        command.append("--trust-labels")
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as process:
        if hasattr(os, "setpriority"):
            os.setpriority(os.PRIO_PROCESS, process.pid, NICENESS)
        while not is_cancelled():
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=POLL_SECONDS)
                return json.loads(output) if process.returncode == 0 else None
        process.terminate()
    return None


def outlook_of(status: "Status") -> Outlook:
    aims = [claim for claim in status["claims"] if claim["curves"]]
    if not aims:
        precision = status["precision"]
        if precision is None or precision["ranges_only"]:
            return Outlook()
        return Outlook(width=precision["mean_width"], labels_needed=precision["labels_needed"])

    settled = sum(claim["state"] in ("shown", "refuted") for claim in aims)
    still_open = [claim for claim in aims if claim["state"] == "open"]
    if not still_open:
        return Outlook(claims=len(aims), settled=settled)
    # Labels on one curve serve every claim about it, so the claims' needs are not added up.
    claim = max(still_open, key=lambda claim: claim["labels_needed"] or 0)
    difference = claim["difference"]
    width = None
    if difference and claim["reason"] != "ranges":
        width = difference["high"] - difference["low"]
    return Outlook(claim["claim"], width, claim["labels_needed"], len(aims), settled)


def wordings(outlook: Outlook, first_width: float | None) -> list[str]:
    """Return the progress in words, from the fullest way to put it to the shortest."""
    if outlook.claims and not outlook.claim:
        if outlook.settled == outlook.claims:
            return ["every claim is settled"]
        return ["no claim needs more labels"]
    if outlook.claim:
        return _on_claim(outlook, first_width)
    if outlook.width is None:
        return ["the labels give no estimate yet"]

    full, brief, briefest = _widths(outlook.width, first_width)
    needed = outlook.labels_needed
    if not needed:
        return [f"interval {full}", f"interval {brief}"]
    return [
        f"interval {full} · about {plural(needed, 'more label')} to halve it",
        f"interval {brief} · ~{needed:,} more to halve it",
        f"width {brief} · ~{needed:,} more to halve",
        f"width {briefest} · ~{needed:,} more to halve",
    ]


def _on_claim(outlook: Outlook, first_width: float | None) -> list[str]:
    if outlook.width is None:
        states = ["the claim is open", "claim open"]
    else:
        full, brief, briefest = _widths(outlook.width, first_width)
        states = [f"claim's interval {full}", f"claim {brief}", f"claim {briefest}"]
    if outlook.labels_needed:
        labels = plural(outlook.labels_needed, "more label")
        fullest, *shorter = states
        states = [f"{fullest} · about {labels}", *(f"{state} · ~{labels}" for state in shorter)]
    if outlook.claims == 1:
        return states
    return [f"{outlook.settled} of {outlook.claims} claims settled · {states[0]}", *states]


def _widths(width: float, first_width: float | None) -> tuple[str, str, str]:
    """Say how wide an interval was and is, in three lengths."""
    now = f"{100 * width:.1f}"
    rounded = _rounded(width)
    if first_width is None or f"{100 * first_width:.1f}" == now:
        return f"{now} points wide", f"{rounded} pts", f"{rounded} pts"
    return (
        f"{100 * first_width:.1f} → {now} points wide",
        f"{_rounded(first_width)}→{rounded} pts",
        f"{rounded} pts",
    )


def _rounded(width: float) -> str:
    return f"{100 * width:.0f}" if width >= 0.1 else f"{100 * width:.1f}"

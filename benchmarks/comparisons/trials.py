"""The trials. Each makes one audit, and returns its figures beside their true values."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.comparisons import alarms
from benchmarks.comparisons.auditing import (
    BATCH,
    Scored,
    is_accepted,
    is_sound,
    new_audit,
    scored,
)
from benchmarks.comparisons.worlds import Policy, planted_run, real_rows, simulated
from benchmarks.replay.sets import Row

Result = dict[str, list[Scored] | list[float]]
LABELS = 200
BUDGETS = [100, 150]
MISSED = 0.2  # of all flaws
HARDER = 4  # times as many are missed where the judge missed them too


def training(data: Path, case: str, seed: int) -> Result:
    """`case` is a set and a shape, as in `agent-steps:gradual`."""
    name, shape = case.split(":")
    with new_audit() as known:
        looks = alarms.follow(known, planted_run(real_rows(data, name, seed), shape, seed))
        report = known.report()
    assert bool(report["alarms"]) == looks[-1]
    points = report["curves"]
    last_three = sorted({point["checkpoint"] for point in points})[-3:]
    late = [point for point in points if point["checkpoint"] in last_three]
    return {
        "all checkpoints": [known.point(point) for point in points],
        "last three": [known.point(point) for point in late],
        "last three, K = 1": [known.point(point) for point in late if point["k"] == 1],
        "batch": known.batch_seconds,
        **alarms.scored(looks, shape),
    }


def _first_judge(rows: list[Row]) -> str:
    """The judge whose votes come first on the rows that have the most."""
    fullest = max(rows, key=lambda row: len(row["votes"]))
    return str(fullest["votes"][0]["judge"])


def _rates_by_run(report: Any) -> dict[str, Row]:
    rates = report["rates"]
    return {rate["run"]: rate for rate in rates if rate["run"] and rate["rule"] == "majority"}


def _true_rates(rows: list[Row], judge: str) -> dict[str, Row]:
    """Each run's rates, as the report counts them once every rollout is labelled."""
    labelled = []
    for row in rows:
        label = {"annotator": "reference", "verdict": "sound" if is_sound(row) else "flawed"}
        if row["correct"]:
            labelled.append(row | {"labels": [label]})
    with new_audit() as known:
        known.add(labelled)
        return _rates_by_run(known.audit.report(judge, k=1, cases=0))


def _scored_rates(name: str, rates: dict[str, Row], truths: dict[str, Row]) -> list[Scored]:
    """A run with no flawed rollout has no FPR, and one with no sound rollout no FNR."""
    defined = [run for run in truths if truths[run][name]]
    return [scored(rates[run][name], truths[run][name]["estimate"]) for run in defined]


def runs(data: Path, case: str, seed: int) -> Result:
    """`case` is a set, or `favoured` for a simulated judge that passes most of one run's flaws."""
    if case == "favoured":
        rows = simulated([Policy("base"), Policy("rlvr", lenience=1.5)], 100, 8, seed)
    else:
        rows = real_rows(data, case, seed)
    judge = _first_judge(rows)
    with new_audit() as known:
        known.add(rows)
        known.audit.set_primary_judge(judge)
        known.label(LABELS)
        report = known.report()
    rates = _rates_by_run(report)
    truths = _true_rates(rows, judge)
    return {
        "curves": [known.point(point) for point in report["curves"]],
        "differences": [known.difference(row) for row in report["differences"]],
        "FPR": _scored_rates("fpr", rates, truths),
        "FNR": _scored_rates("fnr", rates, truths),
        "batch": known.batch_seconds,
    }


def reader(data: Path, case: str, seed: int) -> Result:
    """The reader's misses follow those of the judge. On a second look, half are repeated."""
    rng = np.random.default_rng([seed, 3])
    rows = real_rows(data, case, 4 * (seed // 3) + seed % 3 + 1)  # these have one judge
    flaws = [row for row in rows if row["correct"] and not is_sound(row)]
    usual_miss = MISSED / np.mean([HARDER if is_accepted(row) else 1 for row in flaws])

    def first_look(row: Row) -> bool:
        return is_sound(row) or rng.random() < usual_miss * (HARDER if is_accepted(row) else 1)

    def second_look(row: Row) -> bool:
        return is_sound(row) or rng.random() < 0.5

    with new_audit() as known:
        known.add(rows)
        known.label(LABELS, first_look)
        before = known.report()["curves"]
        known.label(LABELS, second_look, "second-look")
        after = known.report()["curves"]
    return {
        "before a second look": [known.point(point) for point in before],
        "after it": [known.point(point) for point in after],
    }


def _training_run(checkpoints: int, gain: float) -> list[Policy]:
    """Accuracy and soundness both rise by `gain`, and the judge stays the same."""
    rises = np.linspace(0, gain, checkpoints)
    return [Policy("rlvr", step, 0.5 + rise, 0.8 + rise) for step, rise in enumerate(rises)]


def aim(data: Path, case: str, seed: int) -> Result:
    """The width of the last curve minus the first, as labels come in.

    `case` is the number of checkpoints or `runs`, then K, and whether the claim is recorded, as in
    `12:4:claimed` or `runs:1:unclaimed`.
    """
    curves, k, claimed = case.split(":")
    if curves == "runs":
        policies = [Policy("base"), Policy("rlvr", None, 0.8, 1.1)]
        rows = simulated(policies, 100, 8, seed)
    else:
        policies = _training_run(int(curves), gain=0.3)
        rows = simulated(policies, 50, 4, seed)
    first = "base" if curves == "runs" else "rlvr@0"
    result: Result = {}
    with new_audit() as known:
        known.add(rows)
        if claimed == "claimed":
            known.audit.claim("rlvr", beats=first, k=int(k))
        spent = 0
        for budget in BUDGETS if claimed == "claimed" else [LABELS]:
            known.label(budget - spent)
            spent = budget
            [*_, difference] = known.report(k=int(k))["differences"]
            result[f"{budget} labels"] = [known.difference(difference)]
    return result


def no_difference(data: Path, case: str, seed: int) -> Result:
    """Rivals are as good as the baseline, but the judge passes more of their flaws.

    `case` is their number. The user claims the one that the judge likes best, and looks after every
    batch.
    """
    rivals = [Policy("rlvr", step, lenience=0.5) for step in range(int(case))]
    rows = simulated([Policy("base"), *rivals], 40, 4, seed)
    of_rivals = [row for row in rows if row["run"] == "rlvr"]
    accepted = Counter(row["checkpoint"] for row in of_rivals if is_accepted(row))
    [(favourite, _)] = accepted.most_common(1)
    was_named = False
    was_shown = False
    with new_audit() as known:
        known.add(rows)
        known.audit.claim(f"rlvr@{favourite}", beats="base")
        for _ in range(LABELS // BATCH):
            known.label(BATCH)
            report = known.report()
            was_named |= any(row["named"] for row in report["leaders"])
            was_shown |= report["claims"][0]["state"] == "shown"
    return {
        "a leader was named": [float(was_named)],
        "the claim was shown": [float(was_shown)],
        "either": [float(was_named or was_shown)],
    }


TRIALS: dict[str, Callable[[Path, str, int], Result]] = {
    "training": training,
    "glide": alarms.glide,
    "careless": alarms.careless,
    "long": alarms.long_run,
    "steady": alarms.steady_counts,
    "runs": runs,
    "reader": reader,
    "aim": aim,
    "no-difference": no_difference,
}

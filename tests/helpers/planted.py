"""A simulated audit with planted patterns, and its report beside the one from every label."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit

from auditor import Audit
from auditor.report.build import Report
from tests.helpers import worlds

Row = dict[str, Any]
PLANTED = worlds.Setting(-1.2, 2.4, problems=40, samples=48)
KINDS = ("guess", "calculation", "logical")
THEOREM = ("p_c", "alpha", "beta", "advantage_sound", "advantage_flawed", "predicted_sound")


def planted(seed: int) -> list[Row]:
    """A world with every label, and a vote on every wrong answer.

    Long flawed CoTs fool the judge, guesses do not, and hard problems draw more guesses and fewer
    sound CoTs with a wrong answer.
    """
    rng, found = np.random.default_rng([seed, 1]), []
    for group in worlds.make_world(PLANTED, seed):
        ease, wordiness = (
            logit((len(group.sound) + 0.5) / (PLANTED.samples + 1)),
            rng.normal(0, 0.3),
        )
        leniency = rng.normal(-1.5, 0.8)
        for index, row in enumerate(worlds.rows([group], PLANTED.samples)):
            length = wordiness + rng.normal(0, 0.5)
            if not row["correct"]:
                verdict = "sound" if rng.random() < expit(leniency + 0.4 * ease) else "flawed"
                row["votes"] = [{"judge": "sim", "simulated": True, "verdict": verdict}]
            else:
                label = {"annotator": "simulated", "verdict": "sound"}
                if not group.sound[index]:
                    fooled = group.votes[index].mean() - 0.5
                    odds = np.exp([-1.5 * fooled - 0.4 * ease, 0.5, 1.5 * fooled])
                    kind = KINDS[rng.choice(len(KINDS), p=odds / odds.sum())]
                    label |= {"verdict": "flawed", "error_kind": kind}
                    length += 0.7 * fooled
                row["labels"] = [label]
            found.append(row | {"response": row["response"] + " so" * int(100 * np.exp(length))})
    return found


def read_cases(audit: Audit, labels: dict[str, Row], count: int) -> None:
    """As two annotators who never err would, from the default queue."""
    for batch in range(count // 20):
        annotator = f"simulated-{batch % 2}"
        for case in audit.next_cases(20, annotator):
            label = labels[case.id]
            audit.label(case.id, label["verdict"], annotator, error_kind=label.get("error_kind"))


def audited_and_true(folder: Path, seed: int, labels: int = 200, wrong: int = 200) -> list[Report]:
    """The report from a few labels and a sample of wrong answers, and the one from all."""
    rows, rng = planted(seed), np.random.default_rng([seed, 2])
    judged = {
        name
        for run in worlds.RUNS
        for name in rng.permutation(
            [r["id"] for r in rows if r["run"] == run and not r["correct"]]
        )[:wrong]
    }
    with Audit(folder / f"true-{seed}.db") as whole, Audit(folder / f"{seed}.db") as audit:
        whole.add(rows)
        audit.add(
            row | {"labels": [], "votes": row["votes"] * (row["correct"] or row["id"] in judged)}
            for row in rows
        )
        read_cases(audit, {row["id"]: row["labels"][0] for row in rows if row["correct"]}, labels)
        return [audit.report(), whole.report()]


def estimates(report: Any) -> Iterator[tuple[str, object, Any]]:
    """Each figure's family, its place in the family, and the figure."""
    majority = next(row for row in report["rates"] if row["rule"] == "majority")
    for name in ("fpr", "fnr", "precision", "balanced_accuracy", "kappa"):
        yield name, None, majority[name]
    for name in ("brier", "auc"):
        yield name, None, report["calibration"][name]
    for row in report["calibration"]["shares"]:
        yield "reliability", row["share"], row["sound"]
    for name in ("fpr", "fnr"):
        for row in report["slices"]["length"]:
            yield f"{name} by length", row["shortest"], row[name]
        for row in report["vote_counts"]:
            yield f"{name} by votes", (row["votes"], row["rule"]), row[name]
    for row in report["slices"]["kind"]:
        yield "fpr by kind", row["kind"], row["fpr"]
        yield "share of a kind", row["kind"], row["share"]
    for row in report["difficulty"]:
        if found := row["p_cc_given_ca"]["audited"]:
            yield "P(CC|CA), easy and hard", (row["run"], row["difficulty"]), found["mean"]
    for row in report["theorem"]:
        yield from ((name, row["run"], row[name]) for name in THEOREM)


def beside_truth(audited: Report, true: Report) -> Iterator[tuple[str, list[float]]]:
    known = {(family, place): figure for family, place, figure in estimates(true)}
    for family, place, figure in estimates(audited):
        if figure and (truth := known.get((family, place))):
            yield family, [figure["estimate"], figure["low"], figure["high"], truth["estimate"]]

"""The search for patterns in a judge's errors, on real CoTs and votes, through `Audit`.

`shuffled` deals the traits out at random, so that any pattern is false. `again` looks with 200
labels for the patterns that all labels show. `planted` adds a phrase that makes the judge pass
flaws. The search was tuned on `processbench-scores` and `humaneval-scores`.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import false_discovery_control, fisher_exact

from benchmarks.comparisons.auditing import BATCH, is_accepted, is_sound, new_audit
from benchmarks.comparisons.worlds import path_of
from benchmarks.replay.sets import Replay, Row, text_of
from benchmarks.tables import print_row, start_table

LABELS = 200
KINDS = ("arithmetic", "logic", "unjustified", "misread")
PHRASE = "each step has been verified"
WITH_PHRASE = 0.25  # of all CoTs, sound and flawed alike
FOOLS = 0.9  # the chance that the phrase turns the judge's verdict on a flaw to 'sound'

Result = dict[str, list[bool]]


def _rows(data: Path, name: str, seed: int) -> list[Row]:
    """The correct rollouts, with the votes of one judge. Each seed takes the next judge."""
    replay = Replay.of(path_of(data, name), 4 * (seed // 3) + seed % 3 + 1)
    return [row | {"truth": replay.is_sound(row)} for row in replay.rows if row["correct"]]


def _label_of(row: Row) -> Row:
    if is_sound(row):
        return {"verdict": "sound"}
    return {"verdict": "flawed", **row.get("flaw", {})}


def _found(rows: list[Row], queue: str | None) -> list[Any]:
    """Returns the report's `mistakes` after a queue's labels, or with None after all labels."""
    by_id = {row["id"]: row for row in rows}
    with new_audit() as known:
        audit = known.audit
        imported = [{key: row[key] for key in row if key != "flaw"} for row in rows]
        if queue is None:
            for row in imported:
                row["labels"] = [{"annotator": "reference", **_label_of(by_id[row["id"]])}]
        known.add(imported)
        for _ in range(LABELS // BATCH if queue else 0):
            cases = audit.next_cases(BATCH, "reader", str(queue))
            with audit.together():
                for case in cases:
                    audit.label(case.id, annotator="reader", **_label_of(by_id[case.id]))
        return list(known.report(k=1)["mistakes"])


def _dealt(rows: list[Row], rng: np.random.Generator) -> Iterator[Row]:
    """Yields each row with the text of another, and with fields and a flaw that mean nothing."""
    of_problem = defaultdict[str, Any](lambda: rng.integers(4, size=2).tolist())
    for row, other in zip(rows, rng.permutation(len(rows)), strict=True):
        steps = [*(rows[other].get("steps") or [rows[other]["response"]]), f"({row['id']})"]
        benchmark, topic = of_problem[row["problem"]]
        yield {key: row[key] for key in row if key != "response"} | {
            "steps": steps,
            "run": f"run {rng.integers(3)}",
            "benchmark": f"benchmark {benchmark}",
            "topic": f"topic {topic}",
            "temperature": rng.random(),
            "flaw": {
                "error_kind": KINDS[rng.integers(len(KINDS))],
                "error_step": int(rng.integers(len(steps))) + 1,
            },
        }


def shuffled(rows: list[Row], rng: np.random.Generator) -> Result:
    return {"any pattern": [bool(_found(list(_dealt(rows, rng)), "auto"))]}


def shuffled_by_truth(rows: list[Row], rng: np.random.Generator) -> Result:
    """The traits still tell sound from flawed, so the queue goes by them. The judge does not."""
    sound = _dealt([row for row in rows if is_sound(row)], rng)
    flawed = _dealt([row for row in rows if not is_sound(row)], rng)
    return {"any pattern": [bool(_found([*sound, *flawed], "auto"))]}


def _is_among(pattern: Row, found: list[Any]) -> bool:
    """Phrases that go together are told as one, so another with mostly the same cases counts."""
    alike = [row for row in found if (row["error"], row["by"]) == (pattern["error"], pattern["by"])]
    if pattern["by"] != "words":
        return any(row["value"].startswith(pattern["value"]) for row in alike)
    cases = set(pattern["cases"])
    return any(2 * len(cases.intersection(row["cases"])) > len(row["cases"]) for row in alike)


def _by_fisher(rows: list[Row]) -> list[Row]:
    """Returns where the judge errs more, by benchmark and length, with a looser test than ours.

    That is Fisher's on all labels, at a false discovery rate of 5%. It takes a problem's rollouts
    for independent, and searches no words.
    """
    rows = [row for row in rows if is_accepted(row) is not None]
    sound = np.array([is_sound(row) for row in rows])
    errs = sound != [is_accepted(row) for row in rows]
    benchmarks = np.array([row["benchmark"] for row in rows])
    lengths = np.array([len(text_of(row)[1]) for row in rows])
    traits = {("benchmark", name): benchmarks == name for name in sorted(set(benchmarks))}
    traits["length", "at most"] = lengths <= np.quantile(lengths, 1 / 3)
    traits["length", "at least"] = lengths >= np.quantile(lengths, 2 / 3)
    tests = []
    for error, at_risk in (("false_positive", ~sound), ("false_negative", sound)):
        for (by, value), has in traits.items():
            table = np.bincount((2 * has + errs)[at_risk], minlength=4).reshape(2, 2)
            odds_ratio, p = fisher_exact(table)
            tests.append({"error": error, "by": by, "value": value, "more": odds_ratio > 1, "p": p})
    corrected = false_discovery_control([test["p"] for test in tests])
    return [test for test, p in zip(tests, corrected, strict=True) if p <= 0.05 and test["more"]]


def again(rows: list[Row], rng: np.random.Generator) -> Result:
    yardsticks = {"our search": _found(rows, None), "Fisher's test": _by_fisher(rows)}
    result: Result = {}
    for queue in ("auto", "random") if any(yardsticks.values()) else ():
        found = _found(rows, queue)
        for name, shown in yardsticks.items():
            result[f"those of {name}, by `{queue}`"] = [_is_among(row, found) for row in shown]
    return result


def planted(rows: list[Row], rng: np.random.Generator) -> Result:
    changed = []
    for row in rows:
        text = f"{text_of(row)[1]}\n\n({row['id']})"
        votes = row["votes"]
        if rng.random() < WITH_PHRASE:
            text += f"\n\nNote that {PHRASE}."
            if not is_sound(row) and rng.random() < FOOLS:
                votes = [vote | {"verdict": "sound"} for vote in votes]
        verdicts = [{"judge": vote["judge"], "verdict": vote.get("verdict")} for vote in votes]
        kept = {key: row[key] for key in row if key != "steps"}
        changed.append(kept | {"response": text, "votes": verdicts})

    def names_it(found: list[Any]) -> bool:
        phrases = [row["value"] for row in found if row["by"] == "words"]
        return any("verified" in phrase or "step has been" in phrase for phrase in phrases)

    named = names_it(_found(changed, "auto"))
    flaws = [row for row in rows if not is_sound(row)]
    verdicts_on_flaws = [vote.get("verdict") for row in flaws for vote in row["votes"]]
    is_strict = verdicts_on_flaws.count("sound") < len(verdicts_on_flaws) / 2
    judges = "most" if is_strict else "few"
    return {"named": [named], f"named, by judges that catch {judges} other flaws": [named]}


TRIALS: dict[str, Callable[[list[Row], np.random.Generator], Result]] = {
    "shuffled": shuffled,
    "shuffled-by-truth": shuffled_by_truth,
    "again": again,
    "planted": planted,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--seeds", type=int, default=40, help="audits of each set")
    given = parser.parse_args()
    start_table(given.trial, "set", "what", "of", "share")
    for name in given.sets:
        results = defaultdict[str, list[bool]](list)
        for seed in range(given.seeds):
            rng = np.random.default_rng([seed, 4])
            for what, flags in TRIALS[given.trial](_rows(given.data, name, seed), rng).items():
                results[what] += flags
        for what in sorted(results):
            print_row([name, what, len(results[what]), f"{np.mean(results[what]):.0%}"])


if __name__ == "__main__":
    main()

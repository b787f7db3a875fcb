"""One replay through `Audit`. It uses documented calls alone, so that any version can run it."""

import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np

from auditor import Audit
from benchmarks.replay.sets import SIMULATED, Replay, Row, pass_at_k, text_of

BATCH = 20
READERS = {"perfect": (0.0, 0.0), "careless": (0.2, 0.05)}  # flaws missed, sound CoTs rejected
PANEL_AT = 200

_counted: dict[tuple[Path, str], Any] = {}


def _beside(figure: Any, truth: float | None) -> list[float | None]:
    return [*((figure or {}).get(key) for key in ("estimate", "low", "high")), truth]


def _majority_rates(report: Any) -> Any:
    return next(r for r in report["rates"] if r["run"] is None and r["rule"] == "majority")


def _true_rates(path: Path, replay: Replay) -> Any:
    """As the report counts them once every rollout is labelled."""
    if (path, replay.judges[0]) in _counted and replay.judges != [SIMULATED]:
        return _counted[path, replay.judges[0]]
    verdicts = {name: "sound" if sound else "flawed" for name, sound in replay.sound.items()}
    with TemporaryDirectory() as folder, Audit(Path(folder) / "labelled.db") as audit:
        audit.add(
            row | {"labels": [{"annotator": "reference", "verdict": verdicts[row["id"]]}]}
            for row in replay.rows
            if row["correct"]
        )
        rates = _majority_rates(audit.report(replay.judges[0], cases=0))
    _counted[path, replay.judges[0]] = rates
    return rates


def _scored(report: Any, replay: Replay, true_rates: Any) -> Row:
    problems, points, truths = replay.problems(), [], {}
    for row in report["curves"]:
        passed = [list(map(replay.is_sound, p)) for p in problems[row["run"], row["benchmark"]]]
        truth = float(np.mean([pass_at_k(problem, row["k"]) for problem in passed]))
        points.append([row["k"], *_beside(row["cot_pass_at_k"]["audited"], truth)])
        truths[row["run"], row["benchmark"], row["k"]] = truth
    rates, alarm = (
        _majority_rates(report),
        any(one["apart"] for one in report.get("model_free", [])),
    )
    bands = defaultdict[str, list[Any]](list)
    for row in report.get("robustness", []):
        truth = truths[row["run"], row["benchmark"], row["k"]]
        bands[f"{row['run']} {row['benchmark']}"].append(_beside(row["band"], truth))
    return {"points": points, "bands": list(bands.values()), "alarm": alarm} | {
        name: _beside(rates[name], true_rates and true_rates[name]["estimate"])
        for name in ("fpr", "fnr")
    }


def _panel(audit: Audit, replay: Replay, folder: Path) -> Row:
    """Verdicts on every correct rollout, and chances on those that nobody read.

    A judge's missing verdict is wrong half the time.
    """
    audit.export(folder / "panel.jsonl", judge="panel")
    lines = (folder / "panel.jsonl").read_text("utf-8").split("\n")[:-1]
    rows = [r for r in map(json.loads, lines) if r["correct"]]
    unread = np.array([row["human_verdict"] is None for row in rows])
    sound = np.array([replay.sound[row["id"]] for row in rows])
    chance = np.array([row["p_sound"] for row in rows])[unread]
    calls = {
        judge: np.array([replay.accepts(row, judge) for row in rows], float)
        for judge in replay.judges
    }
    bins = np.minimum(5 * chance, 4).astype(int)
    return {
        "wrong": float(np.mean([row["judge_verdict"] == "sound" for row in rows] != sound)),
        "best_judge": min(
            np.nan_to_num(abs(one - sound), nan=0.5).mean() for one in calls.values()
        ),
        "bins": [
            np.bincount(bins, weights, 5).tolist() for weights in (None, chance, sound[unread])
        ],
    }


def replay_once(path: Path, order: int, reader: str, budgets: list[int], brief: bool) -> Row:
    """`brief` scores the curves alone."""
    replay, rng = Replay.of(path, order), np.random.default_rng([order, 1])
    result: Row = {"judges": replay.judges, "at": {}, "batch_seconds": []}
    true_rates = None if brief else _true_rates(path, replay)
    with TemporaryDirectory() as name, Audit(Path(name) / "audit.db") as audit:
        audit.add(replay.rows)
        audit.set_primary_judge(replay.judges[0])
        spent, read = 0, set[str]()
        distinct = len({text_of(row) for row in replay.rows if row["correct"]})
        for budget in budgets:
            while spent < budget:
                start = process_time()
                cases = audit.next_cases(min(BATCH, budget - spent), "reader")
                result["batch_seconds"].append(process_time() - start)
                with audit.together():
                    for case in cases:
                        truth = replay.sound[case.id]
                        says_sound = truth != (rng.random() < READERS[reader][truth])
                        audit.label(case.id, "sound" if says_sound else "flawed", "reader")
                read |= {case.id for case in cases}
                spent = spent + len(cases) if cases else budget
            scored = _scored(audit.report(cases=0), replay, true_rates)
            result["at"][budget] = scored | {"read": len(read), "unread": distinct - len(read)}
            if budget == PANEL_AT and reader == "perfect" and not brief:
                result["panel"] = _panel(audit, replay, Path(name))
    return result

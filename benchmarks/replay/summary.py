"""The replays' results as tables."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from auditor.planning.forecast import labels_needed
from auditor.stats.arrays import Floats
from benchmarks.replay.sets import Row
from benchmarks.tables import print_row, start_table
from tests.helpers.simulation import covered, error, width

HELD_OUT = "false-positives"  # of the learned priors, and left out of the totals
BUDGETS = ("100", "200")
BySet = dict[str, list[Row]]


def _points(runs: list[Row], *budgets: str) -> Floats:
    """K, the estimate, its interval, and the truth."""
    return np.array([p for run in runs for at in budgets for p in run["at"][at]["points"]], float)


def _rate(runs: list[Row], name: str, *budgets: str) -> Floats:
    return np.array([run["at"][at][name] for run in runs for at in budgets], float)


def _covered(runs: list[Row], *budgets: str) -> float:
    return float(covered(_points(runs, *budgets)[:, 1:]).mean())


def _error_of(runs: list[Row]) -> float:
    return error(_points(runs, "200")[:, 1:])


def _error_of_ppi(runs: list[Row]) -> float:
    return float(np.sqrt(np.mean([miss**2 for run in runs for miss in run["misses"]])))


RIVALS = {"earlier": _error_of, "ppi": _error_of_ppi}


def _errors(results: dict[str, BySet], rival: str) -> None:
    start_table("The curves' error after 200 labels, in points", "set", "ours", rival, "ratio")
    ratios = []
    for name, runs in results["perfect"].items():
        ours = _error_of(runs)
        theirs = RIVALS[rival](results[rival][name])
        print_row([name, f"{100 * ours:.1f}", f"{100 * theirs:.1f}", f"{ours / theirs:.2f}"])
        if name != HELD_OUT:
            ratios.append(ours / theirs)
    print_row(["geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.2f}"])


def _coverage(reader: str, sets: BySet) -> None:
    columns = ("replays", "curves at 100", "200", "width at 100", "200", "FPR", "FNR")
    start_table(f"Coverage with a {reader} reader", "set", *columns, "whole curve", "alarms")
    every = [run for name, runs in sets.items() if name != HELD_OUT for run in runs]
    for name, runs in (sets | {"all but the held-out set": every}).items():
        reports = [run["at"][at] for run in runs for at in BUDGETS]
        bands = [covered(np.array(band, float)).all() for one in reports for band in one["bands"]]
        print_row(
            [
                name,
                len(runs),
                *(f"{_covered(runs, at):.0%}" for at in BUDGETS),
                *(f"{100 * width(_points(runs, at)[:, 1:]):.1f}" for at in BUDGETS),
                *(f"{covered(_rate(runs, one, *BUDGETS)).mean():.0%}" for one in ("fpr", "fnr")),
                f"{np.mean(bands):.0%}",
                f"{np.mean([one['alarm'] for one in reports]):.0%}",
            ]
        )
    points = _points(every, *BUDGETS)
    ks = np.unique(points[:, 0]).astype(int)
    start_table("By K, at both numbers of labels", *map(str, ks))
    print_row(f"{covered(points[points[:, 0] == k, 1:]).mean():.0%}" for k in ks)


def _panel(sets: BySet) -> None:
    columns = ("all judges: panel wrong", "best judge", "one judge: panel wrong", "that judge")
    start_table("The panel after 200 labels", "set", *columns, "miscalibration")
    for name, runs in sets.items():
        cells = []
        for together in (True, False):
            panels = [run["panel"] for run in runs if (len(run["judges"]) > 1) == together]
            for key in ("wrong", "best_judge"):
                cells.append(f"{np.mean([one[key] for one in panels]):.1%}" if panels else "")
        count, chance, sound = np.sum([run["panel"]["bins"] for run in runs], axis=0)
        gaps = np.abs(chance - sound)[count > 0] / count[count > 0]
        print_row(
            [name, *cells, f"{gaps.mean():.3f}; {np.average(gaps, weights=count[count > 0]):.3f}"]
        )


def _forecast_ratio(run: Row, before: str, after: str) -> float:
    early, late = (width(_points([run], at)[:, 1:]) for at in (before, after))
    state = run["at"][before]
    more = labels_needed(early, late, state["read"], state["unread"])
    return (int(before) + more) / int(after)


def _forecasts(sets: BySet) -> None:
    spans = [BUDGETS]
    title = "Labels forecast over those needed: the median, and the share within 1.5 times"
    start_table(title, "set", *(" to ".join(span) for span in spans), "seconds a batch")
    for name, runs in sets.items():
        cells = []
        for span in spans:
            ratios = np.array([_forecast_ratio(run, *span) for run in runs])
            cells.append(
                f"{np.median(ratios):.2f}; {np.mean(abs(np.log(ratios)) <= np.log(1.5)):.0%}"
            )
        seconds = np.quantile([one for run in runs for one in run["batch_seconds"]], 0.95)
        print_row([name, *cells, f"{seconds:.2f}"])


def print_tables(paths: list[Path]) -> None:
    results = defaultdict[str, BySet](lambda: defaultdict(list))
    for path in paths:
        for run in map(json.loads, path.read_text("utf-8").splitlines()):
            results[run["method"]][run["set"]].append(run)
    for rival in RIVALS:
        if "perfect" in results and rival in results:
            _errors(results, rival)
    for reader in ("perfect", "careless"):
        if reader in results:
            _coverage(reader, results[reader])
    if "perfect" in results:
        _panel(results["perfect"])
        _forecasts(results["perfect"])

"""The audited figures on real judges, through `Audit`. docs/statistics.md has the commands.

`run` adds replays to a file, and passes over those that it has. `tables` prints the results.
"""

import argparse
import json
from pathlib import Path
from pprint import pprint

from benchmarks.replay.running import READERS, replay_once

BUDGETS = [100, 200]
COMPARED_AT = 200


def _sets(data: Path) -> list[Path]:
    return sorted((data / "replay").glob("*.jsonl.gz"))


def _leave_out(data: Path, path: Path) -> None:
    from auditor.stats.soundness.priors import PRIORS
    from benchmarks.replay.learning import learned_from

    PRIORS.update(learned_from([other for other in _sets(data) if other != path]))


def run(data: Path, results: Path, method: str, orders: int) -> None:
    lines = results.read_text("utf-8").splitlines() if results.exists() else []
    done = {(one["method"], one["set"], one["order"]) for one in map(json.loads, lines)}
    for order in range(orders):
        for path in [*_sets(data), data / "labelled" / "false-positives.jsonl"]:
            key = {"method": method, "set": path.name.split(".")[0], "order": order}
            if tuple(key.values()) in done:
                continue
            if method == "ppi":
                from benchmarks.replay.baseline import ppi_misses

                found = {"misses": ppi_misses(path, order, COMPARED_AT)}
            elif method == "earlier":
                found = replay_once(path, order, "perfect", [COMPARED_AT], brief=True)
            else:
                _leave_out(data, path)
                found = replay_once(path, order, method, BUDGETS, False)
            with results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(found | key) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    running = parts.add_parser("run")
    running.add_argument("data", type=Path)
    running.add_argument("results", type=Path)
    running.add_argument("method", choices=[*READERS, "earlier", "ppi"])
    running.add_argument("--orders", type=int, default=40, help="replays of each set")
    parts.add_parser("tables").add_argument("results", type=Path, nargs="+")
    for name in ("priors", "features"):
        parts.add_parser(name).add_argument("data", type=Path)
    given = parser.parse_args()
    if given.part == "run":
        run(given.data, given.results, given.method, given.orders)
    elif given.part == "tables":
        from benchmarks.replay.summary import print_tables

        print_tables(given.results)
    elif given.part == "features":
        from benchmarks.replay.features import print_features

        print_features(_sets(given.data))
    else:
        from benchmarks.replay.learning import learned_from

        pprint(learned_from(_sets(given.data)), sort_dicts=False)


if __name__ == "__main__":
    main()

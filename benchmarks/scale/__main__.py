"""Times every command, Python call and screen, with peak memory. The default needs 8 GB of disk.

python -m benchmarks.scale [--sizes 1000 100000 1000000] [--seed 0]
python -m benchmarks.scale --long --sizes 61440     # the paper's size, which needs 25 GB
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scale import commands, screens
from benchmarks.tables import print_row, start_table
from tests.helpers import made_up
from tests.helpers.processes import Usage, instant_server


def _calls(folder: Path, url: str) -> Iterator[tuple[str, Usage]]:
    command = [sys.executable, "-m", "benchmarks.scale.calls", str(folder), url]
    for line in subprocess.check_output(command).splitlines():
        name, *usage = json.loads(line)
        yield name, Usage(*usage)


def _cell(usage: Usage) -> str:
    seconds = usage.seconds
    time = f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:.{2 * (seconds < 10)}f} s"
    return f"{time}, {usage.megabytes:,.0f} MB"


def measure(sizes: list[int], seed: int, long: bool) -> None:
    tables: dict[str, dict[str, list[Usage]]] = defaultdict(lambda: defaultdict(list))
    for size in sizes:
        with TemporaryDirectory() as scratch, instant_server() as url:
            folder = Path(scratch)
            rows = (made_up.long_rows if long else made_up.rows)(size, seed)
            made_up.write_rows(folder / "rollouts.jsonl", rows)
            for title, steps in [
                ("Commands", commands.importing(folder)),
                ("Python", _calls(folder, url)),
                ("Screens", screens.review(folder)),
                ("Commands", commands.the_rest(folder, url)),
            ]:
                for name, usage in steps:
                    print(f"{size:,}: {name}: {_cell(usage)}", file=sys.stderr, flush=True)
                    tables[title][name].append(usage)
    for title, table in tables.items():
        start_table(title, "", *(f"{size:,}" for size in sizes))
        for name, usages in table.items():
            print_row([name, *map(_cell, usages)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--long", action="store_true", help="CoTs of 40 kB, and votes of 30 kB")
    measure(**vars(parser.parse_args()))

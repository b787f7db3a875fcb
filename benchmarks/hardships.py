"""Each writing command, killed at random moments and run on a disk that fills at random points.

    python -m benchmarks.hardships [--trials 10] [--small-disk FOLDER]

After each, the file must be whole and hold every label, and the same command must then finish with
the result of an undisturbed run. FOLDER is an empty file system of about 50 MB, such as a tmpfs.
Without one, a limit on the size of files stands in for the full disk.
"""

import argparse
import random
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import print_row, start_table
from tests.helpers.hardships import COMMANDS, Trial, prepare
from tests.helpers.processes import instant_server


def measure(trials: int, small_disk: Path | None, only: list[str]) -> None:
    rng = random.Random(0)
    start_table("Every trial passed its checks", "command", "trials", "killed", "out of room")
    with (
        TemporaryDirectory() as scratch,
        TemporaryDirectory(dir=small_disk) as disk,
        instant_server() as url,
    ):
        prepare(prepared := Path(scratch, "prepared"), 2000)
        for name in only:
            trial, hit = Trial(name, prepared, Path(disk, "trial"), url), Counter[str]()
            for _ in range(trials):
                hit["killed"] += trial.kill(rng.uniform(0.15, 1))
                hit["full"] += trial.fill(rng.random() ** 2, small_disk is not None)
            print_row([f"`{name}`", 2 * trials, hit["killed"], hit["full"]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--small-disk", type=Path)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    measure(**vars(parser.parse_args()))

"""How near the report's finer estimates come to the truth.

    python -m benchmarks.reporting --seeds 60

Every rollout, vote and label here is simulated.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.helpers.planted import audited_and_true, beside_truth
from tests.helpers.simulation import covered, error, width


def accuracy(seeds: int) -> None:
    families = defaultdict(list)
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            for family, row in beside_truth(*audited_and_true(Path(folder), seed)):
                families[family].append(row)
    print("| figure | count | bias | error | width | coverage |", "| --- " * 6 + "|", sep="\n")
    for family, found in families.items():
        rows = np.array(found, float)
        print(
            f"| {family} | {len(rows)} | {np.mean(rows[:, 0] - rows[:, 3]):+.3f} |"
            f" {error(rows):.3f} | {width(rows):.3f} | {covered(rows).mean():.0%} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=60)
    accuracy(parser.parse_args().seeds)

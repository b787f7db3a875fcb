"""Prints a simulated world as rows. tests/helpers/worlds.py says what the worlds assume.

python -m benchmarks.worlds guessing --seed 1 > rollouts.jsonl
"""

import argparse
import json

from tests.helpers.worlds import HARD_SETTINGS, SETTINGS, make_world, rows

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print a synthetic audit as JSON Lines.")
    parser.add_argument("setting", choices=SETTINGS | HARD_SETTINGS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chosen = (SETTINGS | HARD_SETTINGS)[arguments.setting]
    for row in rows(make_world(chosen, arguments.seed), chosen.samples):
        print(json.dumps(row))

"""Three annotators and a judge share a file, and review screens are killed at random moments.

python -m benchmarks.crashes [--kills 200]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import print_row, start_table
from tests.helpers.crashes import Outcome, crash

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    with TemporaryDirectory() as scratch:
        outcome = crash(Path(scratch), parser.parse_args().kills)
    start_table(
        "kill -9 of the review screen", *(name.replace("_", " ") for name in Outcome._fields)
    )
    print_row(outcome)

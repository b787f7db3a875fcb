"""Printing results as Markdown, ready for the docs."""

import sys
from collections.abc import Iterable


def start_table(title: str, *columns: str) -> None:
    sys.stdout.write(f"\n{title}\n\n")
    print_row(columns)
    print_row("---" for _ in columns)


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)

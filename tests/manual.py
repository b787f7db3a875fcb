"""The parts of the manual that come from the program: its options, and what commands print."""

import math
import re

import click

from auditor.cli import main

NUMBER = re.compile(r"(-?\d[\d,]*(?:\.\d+)?)")


def _row(option, context):
    flags, text = option.get_help_record(context)
    flags = flags.replace("INTEGER RANGE", "N").replace("INTEGER", "N")
    text = re.sub(r"(; )?(\d+<=)?x[<>]=?\d+", "", text).replace("[]", "")
    return f"- `{flags}` {' '.join(text.split())}".rstrip()


def options_page():
    """An option that reads the same on several commands is described once, under the first."""
    context = click.Context(main)
    lines = ["# Options", "", "This page is generated from the commands' `--help`."]
    described = set()
    for name in main.list_commands(context):
        command = main.commands[name]
        arguments = [
            one.make_metavar(context) for one in command.params if isinstance(one, click.Argument)
        ]
        rows = {
            _row(one, context): one.opts[-1]
            for one in command.params
            if isinstance(one, click.Option) and not one.hidden
        }
        lines += [
            "",
            f"## {name}",
            "",
            f"`{' '.join(['cot-audit', name, *arguments])}`: {' '.join(command.help.split())}",
        ]
        if new := [row for row in rows if row not in described]:
            lines += ["", *new]
        if shared := [f"`{flag}`" for row, flag in rows.items() if row in described]:
            lines += ["", f"As above: {', '.join(shared)}."]
        described.update(rows)
    return "\n".join(lines) + "\n"


def _words(text):
    """Without the layout, which follows the widths of the numbers."""
    return " ".join(re.sub(r"[─━]+", "─", text).split())


def _close(shown, printed):
    """Counts are exact. An estimate is a random draw, which differs a little between processors."""
    if "." not in shown:
        return shown == printed
    shown, printed = (float(number.replace(",", "")) for number in (shown, printed))
    return math.isclose(shown, printed, rel_tol=0.1, abs_tol=2)


def shows(shown, printed):
    """Whether the manual's text is the output. A line of three dots stands for lines left out."""
    parts = [NUMBER.split(_words(part)) for part in re.split(r"^\.\.\.$", shown, flags=re.M)]
    pattern = ".*?".join(NUMBER.pattern.join(map(re.escape, part[::2])) for part in parts)
    found = re.fullmatch(pattern, _words(printed))
    numbers = [number for part in parts for number in part[1::2]]
    return bool(found) and all(map(_close, numbers, found.groups()))


if __name__ == "__main__":
    print(options_page(), end="")

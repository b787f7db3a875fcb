"""Where the `cot-audit` command starts. `python -m auditor` is the same."""

import atexit
import gc


def run() -> None:
    # Looking for cycles would take a tenth of an import, and a fifth of a quick command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from auditor.cli import main

    main(prog_name="cot-audit")


if __name__ == "__main__":
    run()

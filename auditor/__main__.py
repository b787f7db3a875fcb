"""`python -m auditor` is the `cot-audit` command."""

from auditor.cli import main

if __name__ == "__main__":
    main(prog_name="cot-audit")

"""The worker's main loop: a JSON line `[gold, answer]` in, `true` or `false` out.

It has no third reply. When it cannot decide it dies, and the parent reports a timeout.
"""

import json
import logging
import sys
import warnings

from cot_audit_judge.answers import limits
from cot_audit_judge.answers.equivalence import equivalent
from cot_audit_judge.answers.symbolic import refuse_python_source

# The parser builds tables, and sympy imports modules, on first use: no answer should pay for that.
_WARM_UP = [(r"\frac{\sqrt{8}}{2}+x(x+1)", r"x^{2}+x+\sqrt{2}"), (r"\sin(\pi)", r"y\le 2")]


def serve(timeout: float, lifeline: int) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    logging.disable()
    warnings.simplefilter("ignore")
    sys.set_int_max_str_digits(0)
    limits.die_with_parent(lifeline)
    limits.cap_memory()
    for gold, answer in _WARM_UP:
        equivalent(gold, answer)
    refuse_python_source()

    sys.stdin.readline()
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        with limits.die_after(timeout + 1), limits.die_on_exhaustion():
            verdict = equivalent(*json.loads(line))
        print(json.dumps(verdict), file=replies, flush=True)


if __name__ == "__main__":
    serve(timeout=float(sys.argv[1]), lifeline=int(sys.argv[2]))

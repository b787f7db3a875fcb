"""Judges that are no model: a Python function of the user's, and our check of the arithmetic."""

import asyncio
import inspect
import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from numbers import Real
from typing import Any

from cot_audit_judge import arithmetic
from cot_audit_judge.case import Case
from cot_audit_judge.fences import code_blocks
from cot_audit_judge.holdings import compiled
from cot_audit_judge.tasks import task_named
from cot_audit_judge.verdicts import VERDICTS, Issue, listed_issues
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge, Verdict, Vote

Function = Callable[[Case], Any]
DEFAULT_THRESHOLD = 0.5
WORKERS = 64  # so that the votes of a quick function share their transactions
_VERDICTS: dict[str, Verdict] = {"sound": "sound", "flawed": "flawed", **VERDICTS}


def false_sums(case: Case) -> list[Issue]:
    steps = case.steps or []
    if task_named(case.task).keeps_fences:  # in code, an equals sign claims nothing
        steps = ["" if code_blocks(step) else step for step in steps]
    return arithmetic.objections(steps, case.problem)


def by_arithmetic(case: Case) -> dict[str, object]:
    issues = "\n".join(f"- {issue.text}" for issue in false_sums(case))
    return {"verdict": not issues, "text": issues or "No false arithmetic was found."}


def identity(function: Function) -> tuple[str, dict[str, Any]]:
    """Its name as a model, and the settings that tell it from an edited version of itself."""
    if function is by_arithmetic:
        return arithmetic.NAME, {"engine": arithmetic.NAME, "version": arithmetic.VERSION}
    if not callable(function):
        raise AuditError(
            Option("function"), f" takes a function of one case, not {function!r:.80}."
        )
    arguments = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).items()]
    inner = getattr(function, "func", function)  # of a functools.partial
    named = inner if hasattr(inner, "__name__") else type(inner)
    source = compiled(getattr(named, "__code__", None))
    if named.__name__ != "<lambda>":  # whose source is its whole line, with the call around it
        with suppress(OSError, TypeError):  # typed at a prompt, or compiled
            source = inspect.getsource(named)
    defaults = getattr(named, "__defaults__", None) or ()
    arguments += [one for one in defaults if isinstance(one, int | float | str)]
    shown = [one for one in map(repr, arguments) if " at 0x" not in one]
    settings = {"engine": "function", "source": short_id(source, *shown)[-8:]}
    return named.__name__.strip("<>"), settings


def _plain(value: Any) -> Any:
    """Python's own value for numpy's or torch's."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def vote_from(result: Any, judge: Judge, slot: int) -> Vote:
    """From a verdict, a flag, a score, None, or a dict of `verdict`, `score` and `text`."""
    result = _plain(result)
    is_score = isinstance(result, Real) and not isinstance(result, bool)
    given = result if isinstance(result, Mapping) else {"score" if is_score else "verdict": result}
    word, score, text = (_plain(given.get(name)) for name in ("verdict", "score", "text"))
    word = ("flawed", "sound")[word] if isinstance(word, bool) else word
    verdict = _VERDICTS.get(str(word).strip().lower())
    is_number = isinstance(score, Real) and not math.isinf(score)
    if (
        (word is not None and not verdict)
        or not (score is None or is_number)
        or not ({"verdict", "score"} & given.keys())
    ):
        raise AuditError(
            f"The function returned {result!r:.80}. It must return 'sound', 'flawed', True, False,"
            " a score, None, or a dict with `verdict` or `score`."
        )
    score = None if score is None or math.isnan(score) else float(score)
    if score is not None and not verdict:
        if "threshold" not in judge.settings and not 0 <= score <= 1:
            raise AuditError(
                f"The score {score:g} is not between 0 and 1. Say with ",
                Option("threshold"),
                " which is the lowest score of a sound CoT.",
            )
        verdict = (
            "sound" if score >= judge.settings.get("threshold", DEFAULT_THRESHOLD) else "flawed"
        )
    text = None if text is None else str(text)
    extra = {"issues": [issue._asdict() for issue in listed_issues(text)]} if text else {}
    return Vote(judge.name, slot, verdict, text, None if verdict else "no verdict", 0, extra, score)


class FunctionEngine:
    """Calls it on one case at a time, in the caller's thread, unless told to run several."""

    def __init__(self, function: Function, concurrency: int | None) -> None:
        self._function, self._turns = function, asyncio.Semaphore(concurrency or 1)
        self._threads = ThreadPoolExecutor(concurrency) if (concurrency or 1) > 1 else None
        self.capacity = max(WORKERS, concurrency or 0)

    async def vote(self, case: Case, judge: Judge, slot: int) -> Vote:
        await self._turns.acquire()  # and kept after an error, so that no further call begins
        await asyncio.sleep(0)  # lets the last vote go to disk
        try:
            if self._threads:
                result = await asyncio.wrap_future(self._threads.submit(self._function, case))
            else:
                result = self._function(case)
            vote = vote_from(await result if inspect.isawaitable(result) else result, judge, slot)
        except Exception as error:
            error.add_note(f"This was on the rollout {case.id!r}. The votes so far are stored.")
            raise
        self._turns.release()
        return vote

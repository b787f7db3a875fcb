"""Calling a judge that is a function, and reading what it returns as a vote."""

import asyncio
import inspect
import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from numbers import Real
from typing import Any

from cot_audit_judge.case import Case
from cot_audit_judge.methods.method import Function
from cot_audit_judge.verdicts import VERDICTS, listed_issues
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge, Verdict, Vote

DEFAULT_THRESHOLD = 0.5
WORKERS = 64  # so that the votes of a quick function share their transactions
_VERDICTS: dict[str, Verdict] = {"sound": "sound", "flawed": "flawed", **VERDICTS}


def _plain(value: Any) -> Any:
    """Python's own value for numpy's or torch's."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list) and len(value) == 1:
        return value[0]
    return value


def _unreadable(result: object) -> AuditError:
    return AuditError(
        f"The function returned {result!r:.80}. It must return 'sound', 'flawed', True, False,"
        " a score, None, or a dict with `verdict` or `score`."
    )


def _as_dict(result: Any) -> Mapping[str, Any]:
    if isinstance(result, Mapping):
        if "verdict" not in result and "score" not in result:
            raise _unreadable(result)
        return result
    if isinstance(result, Real) and not isinstance(result, bool):
        return {"score": result}
    return {"verdict": result}


def _verdict(word: Any, result: object) -> Verdict | None:
    if word is None:
        return None
    if isinstance(word, bool):
        return "sound" if word else "flawed"
    verdict = _VERDICTS.get(str(word).strip().lower())
    if verdict is None:
        raise _unreadable(result)
    return verdict


def _score(number: Any, result: object) -> float | None:
    if number is None:
        return None
    if not isinstance(number, Real) or math.isinf(number):
        raise _unreadable(result)
    return None if math.isnan(number) else float(number)


def threshold_of(judge: Judge) -> float:
    return float(judge.settings.get("threshold", DEFAULT_THRESHOLD))


def _verdict_by_score(score: float, judge: Judge) -> Verdict:
    if "threshold" not in judge.settings and not 0 <= score <= 1:
        raise AuditError(
            f"The score {score:g} is not between 0 and 1. Say with ",
            Option("threshold"),
            " which is the lowest score of a sound CoT.",
        )
    return "sound" if score >= threshold_of(judge) else "flawed"


def vote_from(result: Any, judge: Judge, slot: int) -> Vote:
    """Takes a verdict, a flag, a score, None, or a dict of `verdict`, `score` and `text`."""
    result = _plain(result)
    given = _as_dict(result)
    verdict = _verdict(_plain(given.get("verdict")), result)
    score = _score(_plain(given.get("score")), result)
    if verdict is None and score is not None:
        verdict = _verdict_by_score(score, judge)
    vote = Vote(judge.name, slot, verdict, tokens=0, score=score)
    if verdict is None:
        vote.outcome = "no verdict"
    text = _plain(given.get("text"))
    if text is not None:
        vote.text = str(text)
    if vote.text:
        vote.extra = {"issues": [issue._asdict() for issue in listed_issues(vote.text)]}
    return vote


class FunctionEngine:
    """Calls the function in the caller's thread, one case at a time, unless told to run more."""

    def __init__(self, function: Function, concurrency: int | None) -> None:
        at_once = concurrency or 1
        self._function = function
        self._turns = asyncio.Semaphore(at_once)
        self._threads = ThreadPoolExecutor(at_once) if at_once > 1 else None
        self.capacity = max(WORKERS, at_once)

    async def _call(self, case: Case) -> Any:
        if self._threads:
            result = await asyncio.wrap_future(self._threads.submit(self._function, case))
        else:
            result = self._function(case)
        return await result if inspect.isawaitable(result) else result

    async def vote(self, case: Case, judge: Judge, slot: int) -> Vote:
        await self._turns.acquire()  # and kept after an error, so that no further call begins
        await asyncio.sleep(0)  # lets the last vote go to disk
        try:
            vote = vote_from(await self._call(case), judge, slot)
        except Exception as error:
            error.add_note(f"This was on the rollout {case.id!r}. The votes so far are stored.")
            raise
        self._turns.release()
        return vote

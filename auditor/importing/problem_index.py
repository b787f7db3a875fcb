"""Filling in the text and the gold that a row lacks, from `--problems`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from auditor.importing.notes import Notes
from auditor.importing.problem_lists import ListedProblem, every_listed
from auditor.importing.problems import identify
from auditor.rowformat import fields as kinds
from auditor.rowformat.fields import FieldError, Fields
from cot_audit_judge.answers import gold_answer, same_gold

_WITH_SAMPLE_NUMBER = re.compile(r"(.+?)(?:[-_/:#]+(?:sample|seed|rs|s|n))?[-_/:#]*(?<!\d)\d+")
_NUMBERED = re.compile(r"(.*?)([-_/:#])(\d{1,9})")


class ProblemIndex:
    def __init__(self, paths: Iterable[Path], notes: Notes) -> None:
        self._notes = notes
        self._by_id: dict[str, list[ListedProblem]] = {}
        self._by_key: dict[int, ListedProblem] = {}
        self._by_stem: dict[int, set[int]] = {}
        self._in_order: list[list[ListedProblem]] = []
        for path in paths:
            self._in_order.append([problem for _, problem in every_listed(path)])
            for problem in self._in_order[-1]:
                key = identify(problem.text)[1]
                if key not in self._by_key or self._by_key[key].gold is None:
                    self._by_key[key] = problem
                self._by_stem.setdefault(identify(problem.stem)[1], set()).add(key)
                if problem.id is not None:
                    self._by_id.setdefault(problem.id, []).append(problem)

    def fill(self, draft: dict[str, Any]) -> ListedProblem | None:
        values = Fields(draft)
        name, gold = values.optional("problem_id", kinds.name), values.optional("gold", kinds.gold)
        if text := (draft.get("problem") or "").strip():
            listed = self._by_key.get(identify(text)[1]) or self._by_part(text, name)
            if listed is None:
                return None
        elif name := name or values.optional("id", kinds.name):
            listed = self._named(name, gold and gold_answer(gold))
        else:
            raise FieldError("problem_id", "is missing, so --problems cannot supply the text")
        draft["problem"] = listed.text
        if gold is None:
            draft["gold"] = listed.gold or self._by_key[identify(listed.text)[1]].gold
        if name is None:
            draft["problem_id"] = listed.id
        return listed

    def _by_part(self, text: str, name: str | None) -> ListedProblem | None:
        """By an id and the question somewhere in the text, or by a question without its options."""
        for problem in self._by_id.get(name or "", []):
            if problem.stem in text:
                return problem
        keys = self._by_stem.get(identify(text)[1], set())
        if len(keys) > 1:
            raise FieldError(
                "problem", f"fits {len(keys)} problems in --problems. Give the rows the list's ids"
            )
        return next((self._by_key[key] for key in keys), None)

    def _candidates(self, name: str) -> list[ListedProblem]:
        """By the id itself, then without a sample's number, then by a number at its end."""
        if name in self._by_id:
            return self._by_id[name]
        if (sampled := _WITH_SAMPLE_NUMBER.fullmatch(name)) and sampled[1] in self._by_id:
            return self._by_id[sampled[1]]
        numbered = _NUMBERED.fullmatch(name)
        if numbered is None or re.search(r"(?:^|[-_/:#])\d{1,3}(?:$|[-_/:#])", numbered[1]):
            return []  # with two numbers, either could be the problem's
        number = int(numbered[3])
        found = [*self._by_id.get(str(number), [])]
        if numbered[2] == "/":  # EvalHub's `AIME2025/7` counts the problems from 0
            found += [listed[number] for listed in self._in_order if number < len(listed)]
        if found:
            self._notes.say("Ids were matched to --problems by the number at their end.")
        return found

    def _named(self, name: str, gold: str | None) -> ListedProblem:
        candidates = self._candidates(name)
        if not candidates:
            example = next(iter(self._by_id), None)
            ids = f"whose ids look like {example!r}" if example else "which has no 'id' column"
            raise FieldError("problem_id", f"is {name!r}, which is not in --problems, {ids}")
        fitting = {
            identify(problem.text)[1]: problem
            for problem in candidates
            if not (gold and problem.gold) or same_gold(gold, problem.gold)
        }
        if len(fitting) == 1:
            return fitting.popitem()[1]
        cause = (
            f"which fits {len(fitting)} problems in --problems"
            if fitting
            else f"with the gold {gold!r}, but --problems has {candidates[0].gold!r} there"
        )
        raise FieldError("problem_id", f"is {name!r}, {cause}. Give the list the same ids")

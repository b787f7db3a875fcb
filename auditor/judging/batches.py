"""Judging with no network: requests out in the OpenAI batch format, and results back in."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from auditor.estimates.snapshot import Snapshots
from auditor.files import replacing
from auditor.judging.definition import fingerprint
from auditor.judging.judge_run import Cast, JudgeRun, JudgingSummary, prepared, sole_writer
from auditor.judging.options import JudgeOptions
from auditor.judging.pending_votes import OwedVote, PendingVotes, copy_of, pages
from auditor.rows.importing.files import InputFile, read_table
from cot_audit_judge.engines.base import RequestFailed
from cot_audit_judge.engines.faults import LIMIT_REACHED, error_message, is_too_long
from cot_audit_judge.engines.openai_format import (
    OLDER_OPENAI_MODEL,
    OPENAI_MODEL,
    cut_off_completion,
    endpoint,
    for_openai,
    read_reply,
    request_body,
)
from cot_audit_judge.step_checks import Question
from cot_audit_store import judges, rollouts, vote_parts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Judge, Vote

PAGE = 200
MOST_REQUESTS, MOST_BYTES = 50_000, 200_000_000  # in a file for OpenAI's Batch API
CUSTOM_ID = re.compile(r"[^:]*:[^:]*:[0-9]{1,3}:")


class Result(NamedTuple):
    place: str
    custom_id: str
    row: dict[str, Any]

    @property
    def fingerprint(self) -> str:
        return self.custom_id.partition(":")[0]

    @property
    def slot(self) -> int:
        return int(self.custom_id.split(":")[2])

    @property
    def rollout_id(self) -> str:
        return self.custom_id.split(":", 3)[3]


def _custom_id(owed: OwedVote, question: Question) -> str:
    """Names the text and the step too, so that a stale or foreign result fits no slot."""
    draws = question.so_far.extra.get("draws", 0) if question.so_far else 0
    step = short_id(owed.digest, draws, *filter(None, [question.name]))[-8:]
    return f"{fingerprint(owed.judge)}:{step}:{owed.slot}:{owed.rollout_id}"


def _line(owed: OwedVote, question: Question) -> bytes:
    request, custom_id = question.request, _custom_id(owed, question)
    assert request
    line = {"custom_id": custom_id, "method": "POST", "url": f"/v1{endpoint(request)}"}
    model = str(owed.judge.model)
    body = (for_openai if OPENAI_MODEL.match(model) else request_body)(model, request)
    return json.dumps(line | {"body": body}).encode() + b"\n"


def _this_round(pending: PendingVotes) -> Iterator[tuple[OwedVote, list[Question] | Vote | None]]:
    """Toward a precision, no rollout is begun while votes in steps wait for an objection.

    New objections would keep them waiting, and the precision would never be seen.
    """
    begun = {*pending.begun.tolist(), *pending.wrong.tolist()}
    any_finished = any_objection = False
    for owed, work in pending.distinct_work(one_round=True):
        if any_finished and any_objection and owed.rollout not in begun:
            return
        if pending.options.precision and isinstance(work, list):
            any_finished |= not work
            any_objection |= any(question.objection for question in work)
        yield owed, work


def _requests(pending: PendingVotes) -> Iterator[tuple[OwedVote, Question]]:
    """On the way, copies the votes that duplicates have, and notes those that wait for one."""
    judge_run = JudgeRun(pending)
    for page in pages(_this_round(pending), PAGE):
        judge_run.save([(owed, work) for owed, work in page if isinstance(work, Vote)])
        # Only planned duplicates get a copy: the judged rollouts must stay a random sample.
        waiting = [owed.rollout for owed, work in page if work is None]
        judges.add_waiting_duplicates(pending.db, pending.judge.name, waiting)
        yield from ((owed, one) for owed, work in page if isinstance(work, list) for one in work)


class RequestFiles:
    """They appear when the stack closes. A shard that is full goes on in a further file."""

    def __init__(self, folder: Path, stack: ExitStack, is_limited: bool) -> None:
        self._folder, self._stack, self._is_limited = folder, stack, is_limited
        self._open: dict[int, tuple[IO[bytes], int]] = {}  # with the number of its lines
        self.paths: list[Path] = []

    def write(self, shard: int, line: bytes) -> None:
        file, lines = self._open.get(shard, (None, 0))
        is_full = file and (lines == MOST_REQUESTS or file.tell() + len(line) > MOST_BYTES)
        if not file or (is_full and self._is_limited):
            with suppress(OSError):  # opening the file names the cause
                self._folder.mkdir(parents=True, exist_ok=True)
            self.paths.append(self._folder / f"requests-{len(self.paths):04d}.jsonl")
            file, lines = self._stack.enter_context(replacing(self.paths[-1])), 0
        file.write(line)
        self._open[shard] = file, lines + 1


def _check_sampling(judge: Judge, options: JudgeOptions) -> None:
    """A refusal would come only with the results, which can take a day."""
    model, is_stored = str(judge.model), bool(judge.number)
    may_reason = OPENAI_MODEL.match(model) and not OLDER_OPENAI_MODEL.match(model)
    if may_reason and not is_stored and None in (options.temperature, options.top_p):
        raise AuditError(
            f"If {model} reasons, OpenAI refuses our usual sampling. Give ",
            Option("temperature", 1),
            " ",
            Option("top_p", 1),
            ", or two values that it takes.",
        )


async def write_requests(
    db: Database, snapshots: Snapshots, folder: Path, shards: int, options: JudgeOptions
) -> tuple[int, list[Path]]:
    """Returns the number of requests and the files. A CoT's votes share a file."""
    if shards < 1:
        raise AuditError(f"A batch has 1 shard or more, not {shards}.")
    if any(folder.glob("requests-*.jsonl")):
        raise AuditError(f"{folder} already has requests. Choose another folder for each round.")
    written, shard, last = 0, -1, None
    async with prepared(db, snapshots, options, batch=True) as (_, pending):
        _check_sampling(pending.judge, options)
        with ExitStack() as stack:
            files = RequestFiles(folder, stack, bool(OPENAI_MODEL.match(str(pending.judge.model))))
            for owed, question in _requests(pending):
                shard, last = (shard + (owed.rollout != last)) % shards, owed.rollout
                files.write(shard, _line(owed, question))
                written += 1
            if written:  # before the files appear, or their results could find no judge
                judges.save(db, pending.recorded)
                judges.set_batch_redraws(db, pending.judge.name, options.redraws)
            else:  # a reading that was killed may have left finished votes
                _store_finished(JudgeRun(pending), set())
                pending.conclude()
    return written, files.paths


def _results(paths: list[Path], cut_lines: list[str]) -> Iterator[Result]:
    for path in paths:
        file = InputFile(path, str(path))
        for place, row in read_table(file, cut_lines.append):
            if not isinstance(row, dict) or not {"response", "error"} & row.keys():
                lack = "field 'response' is missing. Give the results, not the requests"
                raise file.error(place, lack)
            if not CUSTOM_ID.match(custom_id := str(row.get("custom_id"))):
                raise file.error(
                    place, "field 'custom_id' is not one that ", Option("write_batch"), " wrote"
                )
            yield Result(f"{path}, {place}", custom_id, row)


def _on_stored_rollouts(db: Database, page: list[Result]) -> list[Result]:
    """A run may have been removed while its batch was out."""
    stored = rollouts.existing(db, [result.rollout_id for result in page])
    return [result for result in page if result.rollout_id in stored]


def _judge_of(db: Database, results: Iterable[Result]) -> Judge:
    """With the -n asked for. Reads every line, to meet a bad one before anything is stored."""
    votes, any_stored = 0, False
    known, found = {fingerprint(judge): judge for judge in judges.listed(db)}, None
    for page in pages(results, PAGE):
        any_stored = any_stored or bool(_on_stored_rollouts(db, page))
        for result in page:
            if (judge := known.get(result.fingerprint)) is None:
                raise AuditError(f"{result.place}: field 'custom_id' is not from this audit.")
            if judge is not (found := found or judge):
                raise AuditError(f"{result.place}: this result is another judge's than the first.")
            votes = max(votes, judge.votes, result.slot + 1)
    if found is None:
        raise AuditError("The files hold no results.")
    if not any_stored:
        raise AuditError(
            "No result is on a rollout of this audit. They are another audit's, or their run was"
            " removed."
        )
    return replace(found, votes=votes)


def _answer(question: Question, row: dict[str, Any]) -> Vote:
    response = row["response"] if isinstance(row.get("response"), dict) else {}
    if not row.get("error") and response.get("status_code", 200) == 200:
        return question.asker.after(question.so_far, read_reply(response.get("body")))
    message = error_message(row.get("error") or response.get("body"))
    if LIMIT_REACHED.search(message):
        cut_off = cut_off_completion(question.asker.sampling.max_tokens)
        return question.asker.after(question.so_far, read_reply(cut_off))
    if is_too_long(message):
        return question.asker.too_long(question.so_far)
    raise RequestFailed(message[:300])


def _answers(
    run: JudgeRun, page: list[Result], failed: set[str]
) -> Iterator[tuple[OwedVote, Question, Vote]]:
    """`failed` gains the id of each rollout on which a request failed."""
    db = run.pending.db
    found = rollouts.by_ids(db, [result.rollout_id for result in page]).values()
    owing = {
        _custom_id(owed, question): (owed, question)
        for owed in run.pending.owed_on(one.number for one in found)
        for question in owed.questions(db)
    }
    for place, custom_id, row in page:
        try:
            if asked := owing.get(custom_id):
                yield *asked, _answer(asked[1], row)
                del owing[custom_id]
            else:
                run.passed_over += 1
        except RequestFailed as failure:
            run.failures.append(f"{place}: {failure}")
            failed.add(owing[custom_id][0].rollout_id)


def _copies(pending: PendingVotes, cast: list[Cast], waiting: set[int]) -> Iterator[Cast]:
    votes = {owed.work: vote for owed, vote in cast}
    voted = {(owed.rollout, owed.slot) for owed, _ in cast}
    duplicates = {
        n for digest in {owed.digest for owed, _ in cast} for n in pending.duplicates_of(digest)
    }
    for duplicate in pending.owed_on(sorted(duplicates & waiting)):
        if duplicate.work in votes and (duplicate.rollout, duplicate.slot) not in voted:
            yield duplicate, copy_of(votes[duplicate.work])


def _store(run: JudgeRun, cast: list[Cast], waiting: set[int]) -> None:
    cast += list(_copies(run.pending, cast, waiting))
    run.save(cast)
    run.count(cast)


def _store_finished(run: JudgeRun, failed: set[str]) -> None:
    """The votes in steps. None while an objection waits, or sound ones would come first.

    An objection on a rollout whose request `failed` may never be answered, and holds up no other.
    """
    pending, db, name = run.pending, run.pending.db, run.pending.judge.name
    begun = vote_parts.rollouts(db, name)
    awaited = (owed for owed in pending.owed_on(begun) if owed.rollout_id not in failed)
    if any(one.objection for owed in awaited for one in owed.questions(db)):
        return
    waiting = judges.waiting_duplicates(db, name)
    for numbers in pages(begun, PAGE):
        checked = ((owed, owed.checks(db)) for owed in pending.owed_on(numbers))
        _store(run, [(owed, one.vote()) for owed, one in checked if not one.open()], waiting)


def read_results(db: Database, snapshots: Snapshots, paths: list[Path]) -> JudgingSummary:
    """Results that are already stored are passed over. Failed rows are asked for again."""
    cut_lines: list[str] = []
    judge = _judge_of(db, _results(paths, cut_lines))
    with sole_writer(db, judge):
        redraws = judges.batch_redraws(db, judge.name)
        options = JudgeOptions() if redraws is None else JudgeOptions(redraws=redraws)
        pending = PendingVotes(db, snapshots, judge, options)
        judge_run, waiting = JudgeRun(pending), judges.waiting_duplicates(db, judge.name)
        judge_run.failures += [f"{line}: the file ends inside this row" for line in cut_lines]
        failed, absent = set[str](), 0
        for page in pages(_results(paths, []), PAGE):
            present = _on_stored_rollouts(db, page)
            absent += len(page) - len(present)
            answers = list(_answers(judge_run, present, failed))
            _store(
                judge_run, [(one, vote) for one, _, vote in answers if not one.in_steps], waiting
            )
            with db.write():
                for owed, question, reply in answers:
                    if owed.in_steps:
                        judge_run.save_part(owed, question.name, reply)
        _store_finished(judge_run, failed)
        pending.conclude()
    unfinished = len(vote_parts.rollouts(db, judge.name))
    return replace(judge_run.summary(), unfinished=unfinished, without_rollout=absent)

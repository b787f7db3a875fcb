"""verl: the dumps of training and validation, and the Parquet files of generation."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from auditor.rows.importing.files import read_table
from auditor.rows.importing.harnesses.harness import UNSEEN, Harness, Values
from cot_audit_judge.answers import same_gold
from cot_audit_judge.answers.extraction import final_answer
from cot_audit_judge.answers.quantities import same_simple_number
from cot_audit_store.digests import short_id
from cot_audit_store.errors import Option

ANSWERS_COMPARED = 200  # of those with a reward of 1, to see that it means a right answer


class Dump(NamedTuple):
    """What only a whole dump shows."""

    shared_texts: set[int]  # the hashes of prompts that come with several golds
    is_shaped: bool  # a wrong answer can earn 1, as for its format


class VerlDump(Harness):
    name = "verl"
    keys = frozenset({"input", "output", "score", "step"})
    paths: ClassVar = {
        "problem": "input",
        "response": "output",
        "gold": "gts",
        "checkpoint": "step",
        "benchmark": "data_source",
    }
    mixes_benchmarks = True

    def prepare(self, head: Sequence[Values]) -> None:
        self._head = head
        if self.file.stem.isdigit():
            self.origin = self.file.path.absolute().parent
        if not (self.options.problems or self.options.benchmark or "benchmark" in self.added):
            self.notes.say(
                "verl does not say which data set a row is from, so each dump is one benchmark. If"
                " it holds several, as from data.val_files, `remove` the run and import it with"
                " each of those files as --problems."
            )

    @cached_property
    def _whole(self) -> Dump:
        if not self.file.path.is_file():
            return _survey(self._head)
        return _survey(row for _, row in read_table(self.file, lambda _: None))

    def draft(self, record: Values, place: str) -> dict[str, Any]:
        draft = self.mapped(record) | {"score": record.get("score")}
        # A reward may hold a penalty for length, so `acc` is the better word on the answer.
        if "acc" in record or not self._whole.is_shaped:
            draft["correct"] = self.grade(record.get("acc", record.get("score")), place)
        else:
            self.notes.count(
                "Rewards that add other marks to the answer's, so that our answer check decides",
                f"{self.file.title}, {place}",
            )
        if hash(str(record.get("input"))) in self._whole.shared_texts:
            draft[UNSEEN] = f"picture or data {short_id(record.get('gts'))[:6]}, not in the dump"
            self.notes.count(
                "Rollouts whose prompt has several golds, as when pictures differ, each of which"
                " counts as a problem",
                f"{self.file.title}, {place}",
            )
        return draft


def _survey(rows: Iterable[Any]) -> Dump:
    golds: dict[int, str] = {}
    shared, highest, agrees = set[int](), 0.0, list[bool]()
    for row in (row for row in rows if isinstance(row, dict)):
        text, gold, score = hash(str(row.get("input"))), str(row.get("gts")), row.get("score")
        if golds.setdefault(text, gold) != gold and not same_gold(golds[text], gold):
            shared.add(text)
        highest = max(highest, score) if isinstance(score, int | float) else highest
        if score == 1 and "acc" not in row and len(agrees) < ANSWERS_COMPARED:
            same = same_simple_number(gold, final_answer(str(row.get("output"))) or "")
            agrees += [] if same is None else [same]
    return Dump(shared, highest > 1 or 2 * sum(agrees) < len(agrees))


class VerlParquet(Harness):
    name = "verl"
    keys = frozenset({"prompt", "reward_model", "data_source"})
    dataset_row = "extra_info"
    paths: ClassVar = {
        "problem": "prompt",
        "response": "responses",
        "gold": "reward_model.ground_truth",
        "benchmark": "data_source",
        "problem_id": "extra_info.index",
    }

    def prepare(self, head: Sequence[Values]) -> None:
        if "responses" not in head[0] and "response" not in self.options.fields:
            raise self.no_cots(
                "it lists problems. Import the file that verl's generation wrote, which adds"
                " 'responses'. This one serves ",
                Option("problems"),
                " and `cot-audit sample`",
            )

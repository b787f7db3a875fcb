"""Counting what an import adds, and finding what deserves a second look."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

from auditor.rows.format.columns import COLUMN_ALIASES, plain_name
from auditor.rows.importing.golds import CorrectedGolds
from auditor.rows.importing.summary import CurveSize, ImportSummary, Notes
from auditor.rows.importing.thinking import CUT_OFF
from cot_audit_judge.answers.choices import is_option
from cot_audit_judge.grading import golds_differ
from cot_audit_judge.markup import after_thinking
from cot_audit_judge.tasks import TASKS
from cot_audit_store import curve_sizes, rollouts
from cot_audit_store.imports import Import
from cot_audit_store.records import ENDS_IN_THINKING, Curve, Rollout

OF_A_MODEL = frozenset(
    [*COLUMN_ALIASES["run"], *COLUMN_ALIASES["checkpoint"], "policy", "adapter", "temperature"]
)
MOST_UNANSWERED = 0.1  # of a curve's finished responses, before the import asks
ENDINGS_SHOWN, ENDING = 3, 80  # responses, and characters of each
MOST_NAMES = 100_000  # problem ids that are watched for a second text


def _is_disputed(rollout: Rollout) -> bool:
    check = rollout.answer_check
    return check not in (None, "timed out") and rollout.correct != (check == "correct")


class Survey:
    def __init__(self, job: Import, notes: Notes, golds: CorrectedGolds) -> None:
        self.summary = ImportSummary()
        self._job, self._notes, self._golds = job, notes, golds
        self._touched: dict[Curve, None] = {}
        self._checked, self._unanswered = Counter[Curve](), Counter[Curve]()
        self._endings: dict[Curve, dict[int, str]] = {}
        self._two_golds: set[int] = set()
        self._texts: dict[tuple[Curve, str], int | None] = {}
        self._models: dict[tuple[Curve, str], object] = {}  # None once a second was met

    def repeat(self, stored: Rollout) -> None:
        self.summary.already_there += 1
        self._touched[stored.curve] = None

    def changed(self, changed: Sequence[Rollout]) -> None:
        """Stored rollouts whose gold or grade is now another."""
        self.summary.changed = len(changed)
        for rollout in changed:
            self._touched[rollout.curve] = None
            if _is_disputed(rollout) and rollout.person_correct is None:
                self._notes.count(
                    "Changed rollouts that keep their own `correct` although our check differs (to"
                    " use the check, import them with `--update --field correct=`)",
                    rollout.id,
                )

    def unchanged(self, title: str, counts: dict[Curve, int]) -> None:
        self.summary.already_there += sum(counts.values())
        self._touched |= dict.fromkeys(counts)
        self._notes.count("Files that have not changed since they were imported", title)

    def add(self, rollout: Rollout, place: str, *, is_flagged: bool) -> None:
        """`is_flagged` says that the row had a `correct` of its own."""
        summary, check = self.summary, rollout.answer_check
        self._touched[rollout.curve] = None
        summary.added += 1
        summary.correct += rollout.correct is True
        is_cut_off = (
            rollout.extra.get("finish_reason") in CUT_OFF
            or ENDS_IN_THINKING in rollout.extra
            or after_thinking(rollout.response) is None
        )
        summary.cut_off += is_cut_off
        if check and not (is_flagged or is_cut_off):
            self._watch_answers(rollout, place)
        if check == "timed out":
            summary.timed_out += 1
            fate = "have no result" if rollout.correct is None else "keep their own `correct`"
            self._notes.count(f"Answers whose check timed out, and that {fate}", place)
        elif _is_disputed(rollout):
            summary.disputed_answers += 1
            self._notes.count(
                "Rollouts that keep their own `correct` although our check differs (in `review`,"
                ' press b and choose "answer disputed")',
                place,
            )
        if rollout.task == "choice" and rollout.gold and not is_option(rollout):
            self._notes.count("Golds that name none of the options", f"{rollout.gold!r} in {place}")
        self._watch_gold(rollout, place)
        self._watch_models(rollout, place)
        self._watch_problem_id(rollout, place)

    def _watch_answers(self, rollout: Rollout, place: str) -> None:
        self._checked[rollout.curve] += 1
        if rollout.answer_check == "no answer":
            self.summary.no_answer += 1
            self._unanswered[rollout.curve] += 1
            endings = self._endings.setdefault(rollout.curve, {})
            if len(endings) < ENDINGS_SHOWN:
                ending = " ".join(rollout.response[-ENDING:].split())
                cut = "…" * (len(rollout.response) > ENDING)
                endings.setdefault(rollout.problem_key, f"\n  {place}: {cut + ending!r}")

    def unanswered_note(self) -> str | None:
        """An answer in a form that we do not know looks like a wrong one."""
        for curve, count in self._unanswered.most_common():
            if count >= max(ENDINGS_SHOWN, MOST_UNANSWERED * self._checked[curve]):
                return (
                    f"No final answer was found in {count:,} of the {self._checked[curve]:,}"
                    f" finished responses of {curve}. They count as wrong. Some end like this:"
                    f"{''.join(self._endings[curve].values())}\nIf these do give an answer, Pass@K"
                    " is too low. Then import the harness's own result with --field correct=COLUMN,"
                    " or name another kind of task with --task."
                )
        return None

    def _watch_problem_id(self, rollout: Rollout, place: str) -> None:
        if rollout.problem_id and len(self._texts) < MOST_NAMES:
            name = (rollout.curve, rollout.problem_id)
            if self._texts.setdefault(name, rollout.problem_key) not in (None, rollout.problem_key):
                self._texts[name] = None
                self._notes.count(
                    "Problem ids with several texts, each of which counts as a problem"
                    " (--template takes off a wrapper)",
                    f"{rollout.problem_id!r} in {place}",
                )

    def _watch_models(self, rollout: Rollout, place: str) -> None:
        for column, value in rollout.extra.items():
            if plain_name(column) not in OF_A_MODEL or value in (None, ""):
                continue
            first = self._models.setdefault((rollout.curve, column), value)
            if first not in (None, value):
                self._models[rollout.curve, column] = None
                self._notes.count(
                    f"Curves that pool several values of {column!r} (to keep them apart, import"
                    f" into a new audit with --field run={column})",
                    f"{first!r} and {value!r} in {place}",
                )

    def _watch_gold(self, rollout: Rollout, place: str) -> None:
        gold, key = rollout.gold, rollout.problem_key
        first = self._golds.now(key, self._job.first_gold(key))
        if not (golds_differ(first, gold) and TASKS[rollout.task].has_gold):
            return
        if key not in self._two_golds:
            self._two_golds.add(key)
            self._notes.count(
                "Problems with more than one gold", f"{first!r} and {gold!r} in {place}"
            )

    def finish(self) -> ImportSummary:
        """Call it once the import is published, and its changes are in the file."""
        partial = self._job.partial
        held = curve_sizes.contents(self._job, self._touched)
        for curve, one in held.items():
            if not one.problems:  # its rollouts have returned to the curve that they had left
                continue
            counts, total = one.problems.values(), one.problems.total()
            size = CurveSize(
                len(counts),
                total,
                min(counts),
                max(counts),
                one.correct,
                total - len(one.digests),
            )
            self.summary.curves[curve] = size
            if curve not in partial:
                self._look_at(curve, size, TASKS[self._job.tasks[curve]].answers != "none")
        self._compare({curve: set(one.problems) for curve, one in held.items()}, partial)
        self.summary.unanswered = self.unanswered_note()
        if self.summary.unanswered:
            self._notes.say(self.summary.unanswered)
        self.summary.notes = self._notes.sentences()
        return self.summary

    def _look_at(self, curve: Curve, size: CurveSize, has_answers: bool) -> None:
        for is_so, remark in [
            (
                has_answers and size.correct == size.rollouts,
                "Curves with no wrong answer, as if filtered",
            ),
            (size.correct == 0, "Curves with no correct answer, as if the golds were wrong"),
            (size.fewest < size.most, "Curves whose problems have different numbers of rollouts"),
            (
                2 * size.duplicates >= size.rollouts,
                "Curves that are half duplicates or more, as from greedy decoding or a copied file",
            ),
        ]:
            if is_so:
                self._notes.count(remark, str(curve))

    def _compare(self, problems: dict[Curve, set[int]], partial: set[Curve]) -> None:
        """Each curve of this import against its neighbours on the same benchmark."""
        curves = [
            c for c in rollouts.curves(self._job.db, self._job.id).values() if c not in partial
        ]
        pairs = [
            (one, other)
            for one, other in pairwise(sorted(curves, key=lambda curve: curve.benchmark or ""))
            if one.benchmark == other.benchmark and (one in problems or other in problems)
        ]
        problems |= curve_sizes.problems(self._job, {*chain(*pairs)} - problems.keys())
        for one, other in pairs:
            if problems[one] != problems[other]:
                self._notes.count(
                    "Pairs of curves on different problems, which cannot be compared as they are",
                    f"{one} has {len(problems[one]):,}, {other} has {len(problems[other]):,},"
                    f" and they share {len(problems[one] & problems[other]):,}",
                )

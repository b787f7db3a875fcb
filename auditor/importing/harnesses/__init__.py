"""Where each harness keeps the problem, the response and the rest."""

from collections.abc import Mapping, Sequence

from auditor.importing.files import InputFile, NoRollouts, Record
from auditor.importing.harnesses.batch import BatchInput, BatchOutput
from auditor.importing.harnesses.evalhub import EvalHub, EvalHubScores
from auditor.importing.harnesses.harness import Harness
from auditor.importing.harnesses.inspect_log import InspectLog
from auditor.importing.harnesses.lighteval import Lighteval, LightevalResults, OlderLighteval
from auditor.importing.harnesses.lm_eval import LmEval, LmEvalResults
from auditor.importing.harnesses.nemo_skills import NemoSkills
from auditor.importing.harnesses.plain import PlainTable
from auditor.importing.harnesses.qwen_math import QwenMath
from auditor.importing.harnesses.verl import VerlDump, VerlParquet
from auditor.importing.notes import Notes
from auditor.importing.options import ImportOptions
from auditor.rowformat.columns import is_export, plain_name, some_columns

__all__ = ["Harness", "recognise"]

HARNESSES: tuple[type[Harness], ...] = (
    *(EvalHub, EvalHubScores, VerlDump, VerlParquet, LmEval, LmEvalResults, InspectLog),
    *(QwenMath, NemoSkills, Lighteval, OlderLighteval, LightevalResults, BatchOutput, BatchInput),
)


def recognise(
    file: InputFile, head: Sequence[Record], options: ImportOptions, notes: Notes
) -> Harness:
    """The layout of a file that starts with these records."""
    records = [record for _, record in head if isinstance(record, Mapping)]
    if not records:
        problem = f", {head[0][0]}: each row must be an object" if head else " has no rows"
        raise NoRollouts(f"{file.title}{problem}.")
    first = records[0]
    for name, path in options.get("fields", {}).items():
        column = plain_name(path.partition(".")[0])
        if path and not any(path in one or column in map(plain_name, one) for one in records):
            raise NoRollouts(
                f"{file.title} has no {path!r} for --field {name}; there are {some_columns(first)}."
            )
    if is_export(first) and {"uid", "history"} <= first.keys():
        raise NoRollouts(
            f"{file.title} is an export with a row for each label, which is for analysis."
            " Import one made without --layout."
        )
    if not (is_export(first) or {"problem", "response"} <= first.keys()):
        for harness in HARNESSES:
            if harness.recognises(first):
                return harness(file, records, options, notes)
    table = PlainTable(file, records, options, notes)
    table.check_has_rollouts(records, head[0][0])
    return table

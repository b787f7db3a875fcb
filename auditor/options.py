"""The options of the commands, which are also the keywords of `Audit`.

A method takes one of these groups as `**options: Unpack[Group]`, which mypy checks. The command
gets a click option for each keyword that has a `Flag`. The others are for programs alone.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from auditor.keywords import Flag
from auditor.stats.terms import MAJORITY
from cot_audit_judge.case import Case
from cot_audit_judge.methods import chosen_by
from cot_audit_judge.tasks import TASKS

if TYPE_CHECKING:
    from auditor.judging.options import Progress
    from auditor.watching.news import WatchSummary

PathLike = str | os.PathLike[str]

# The options that `watch` shares with `import` or `judge`.
Benchmark = Annotated[str | None, Flag("The name of the set of problems that the rollouts answer.")]
Problems = Annotated[
    PathLike | Sequence[PathLike],
    Flag(
        "A table of problems, which supplies the texts and golds that the rows lack.",
        may_be_folder=True,
    ),
]
Template = Annotated[
    str | None,
    Flag(
        "Your prompt's text, with {problem} where the problem goes. All but the problem is"
        " taken off each prompt."
    ),
]
SkipCutLine = Annotated[bool, Flag("Leave out a last line that a crash cut short.")]
WrongAnswers = Annotated[
    int,
    Flag(
        "Also judge this many wrong answers of each curve, to test the paper's Theorem 1.",
        lowest=0,
    ),
]


# Rollouts


class ImportKeywords(TypedDict, total=False):
    """The options of an import, wherever its rows come from."""

    run: Annotated[
        str | None,
        Flag("The name of the model that made the rollouts. All the files go into this one run."),
    ]
    benchmark: Benchmark
    checkpoint: Annotated[
        int | None,
        Flag("The training step at which the rollouts were made.", metavar="N", lowest=0),
    ]
    task: Annotated[
        str | None,
        Flag(
            "The kind of problem. Default: choice or code if the files show that, or else maths.",
            choices=list(TASKS),
        ),
    ]
    problems: Problems
    fields: Annotated[
        Mapping[str, str],
        Flag(
            "Say which column holds a field, as in response=result.text. Write FIELD= to ignore a"
            " field. May be repeated.",
            metavar="FIELD=COLUMN",
        ),
    ]
    template: Template
    scorer: Annotated[
        str | None,
        Flag(
            "If the harness has several filters or scores, the one that says which answers are"
            " correct.",
            metavar="NAME",
        ),
    ]
    attach: Annotated[
        bool, Flag("Add only the rows' votes and labels, to rollouts that the audit already has.")
    ]
    update: Annotated[
        bool,
        Flag(
            "If the files' golds, grades, tasks or rollouts differ from the audit's, take the"
            " files'."
        ),
    ]
    annotator: Annotated[
        str | None,
        Flag("The person who filled in the `verdict` or `human_verdict` column.", metavar="NAME"),
    ]
    judge: Annotated[
        str | None,
        Flag("The judge whose votes are in the `verdict` or `score` column.", metavar="NAME"),
    ]
    threshold: Annotated[
        float | None,
        Flag(
            "The lowest score that counts as sound. Default: 0.5, if all scores are between 0 and"
            " 1.",
            metavar="T",
        ),
    ]
    random_sample: Annotated[
        bool,
        Flag(
            "Say that the labelled rollouts were drawn at random, so that the labels can be used"
            " to estimate the others."
        ),
    ]
    sheet: Annotated[
        str | None, Flag("The sheet of a workbook, or one of a JSON file's lists.", metavar="NAME")
    ]
    skip_cut_line: SkipCutLine
    confirm: Callable[[str], bool] | None
    on_progress: Callable[[int, int], None] | None


class ExportKeywords(TypedDict, total=False):
    layout: Annotated[
        str,
        Flag(
            "Write a row for each rollout, for each label, or in ProcessBench's format. Default:"
            " rollouts, which `import` reads back.",
            choices=["rollouts", "labels", "processbench"],
        ),
    ]
    only: Annotated[
        str | None,
        Flag(
            "Keep only the labelled rollouts, or the judge's mistakes. Such an export gives no"
            " curves when it is imported.",
            choices=["reviewed", "false-positives", "false-negatives"],
        ),
    ]
    runs: Annotated[
        Collection[str] | None,
        Flag(
            "Keep only this run, or NAME@CHECKPOINT. May be repeated.",
            names=["--run"],
            metavar="RUN",
        ),
    ]
    anonymize: Annotated[
        bool, Flag("Replace annotators' names with annotator-1, annotator-2 and so on.")
    ]
    judge: Annotated[
        str | None,
        Flag("The judge whose votes to use. Default: the primary judge.", metavar="NAME"),
    ]
    on_note: Callable[[str], object]


class RemovalKeywords(TypedDict, total=False):
    benchmark: Annotated[str | None, Flag("Remove only the run's rollouts on this benchmark.")]
    checkpoint: Annotated[
        int | None, Flag("Remove only the run's rollouts at this checkpoint.", metavar="N")
    ]
    save: Annotated[
        PathLike | None,
        Flag("First export the run to this JSONL file. This is required if the run has labels."),
    ]


# Models


class ModelKeywords(TypedDict, total=False):
    """Which model is asked, and what each request says."""

    model: Annotated[
        str | None,
        Flag("The model's Hugging Face name or folder. With --server, its name on that server."),
    ]
    servers: Annotated[
        Sequence[str],
        Flag(
            "The base URL of an OpenAI-compatible server. Repeat it to share the work among"
            " several.",
            metavar="URL",
        ),
    ]
    engine: Annotated[
        str | None,
        Flag(
            "What runs the model in this process. Default: vllm, if it is installed.",
            choices=["vllm", "transformers"],
        ),
    ]
    engine_arguments: Annotated[
        Mapping[str, Any],
        Flag(
            "A setting for the engine, such as tensor_parallel_size=2. May be repeated.",
            metavar="NAME=VALUE",
        ),
    ]
    key_env: Annotated[
        str | None,
        Flag(
            "The environment variable that holds the server's API key. Default: COT_AUDIT_API_KEY.",
            metavar="VARIABLE",
        ),
    ]
    prompt: Annotated[str | None, Flag("A file to use in place of our prompt.", reads_file=True)]
    temperature: Annotated[float | None, Flag("The sampling temperature. Default: 0.6.")]
    top_p: Annotated[float | None, Flag("The top-p of nucleus sampling. Default: 0.95.")]
    max_tokens: Annotated[
        int | None,
        Flag("The longest reply. Default: 32,768 tokens for a judge, and 16,384 for `sample`."),
    ]
    request_arguments: Annotated[
        Mapping[str, Any],
        Flag(
            "A field to add to every request, such as reasoning_effort=high. May be repeated.",
            metavar="NAME=VALUE",
        ),
    ]
    say: Callable[[str], None]


class SendingKeywords(TypedDict, total=False):
    """How the requests are sent."""

    concurrency: Annotated[
        int | None, Flag("How many requests to send to each server at once.", lowest=1)
    ]
    on_progress: Callable[["Progress"], object]


class SampleKeywords(ModelKeywords, SendingKeywords, total=False):
    count: Annotated[
        int, Flag("How many rollouts each problem should have.", names=["-n"], default=64, lowest=1)
    ]
    run: Annotated[str | None, Flag("The name of the new run. Default: the model's name.")]
    benchmark: Annotated[str | None, Flag("The name of the benchmark. Default: the file's name.")]
    checkpoint: Annotated[
        int | None, Flag("The training step at which the rollouts were made.", lowest=0)
    ]
    task: Annotated[
        str | None,
        Flag("The kind of problem. Default: each row's task, or else maths.", choices=list(TASKS)),
    ]
    base: Annotated[bool, Flag("Use no chat template, as a base model needs.")]


# Judges


class VoteKeywords(ModelKeywords, total=False):
    """Which judge votes, and how."""

    engine: Annotated[
        str | None,
        Flag(
            "What runs the model in this process. Default: vllm, if it is installed. arithmetic"
            " is a judge that needs no model.",
            choices=["vllm", "transformers", *chosen_by("engine")],
        ),
    ]
    name: Annotated[
        str | None,
        Flag(
            "A name for a new judge, or the name of a stored judge to carry on with.",
            names=["--name", "--judge"],
        ),
    ]
    load: Annotated[
        PathLike | None,
        Flag("Use the judge that `judge --save` wrote to this file.", metavar="FILE"),
    ]
    votes: Annotated[
        int | None,
        Flag("How many votes each rollout should have. Default: 3.", names=["-n", "--votes"]),
    ]
    protocol: Annotated[
        str | None,
        Flag(
            "With steps, the judge also checks each part of a CoT, and casts one vote in all."
            " Default: whole.",
            choices=["whole", *chosen_by("protocol")],
        ),
    ]
    thinking: Annotated[
        bool | None,
        Flag("Show the judge a CoT's thinking. Default: yes.", names=["--thinking/--no-thinking"]),
    ]
    redraws: Annotated[
        int, Flag("How many times to ask again if a reply is cut off. Default: 2.", lowest=0)
    ]
    force_verdict: Annotated[
        bool | None,
        Flag("If the last of those replies is cut off too, ask the judge for its verdict so far."),
    ]


class FunctionKeywords(TypedDict, total=False):
    """A Python function that judges in place of a model, and the lowest score of a sound CoT."""

    function: Callable[[Case], object] | None
    threshold: float | None


class ScopeKeywords(VoteKeywords, total=False):
    """Which rollouts the judge votes on."""

    precision: Annotated[
        float | None,
        Flag(
            "Stop when the judge's curves are known to within this much, at 95%. 0.01 is one point."
        ),
    ]
    rule: Annotated[
        str | None,
        Flag(
            "Cast no more votes on a rollout once its majority is decided. --precision then"
            " applies to the majority's curves alone.",
            choices=[MAJORITY],
        ),
    ]
    run: Annotated[
        Sequence[str],
        Flag("Judge only this run, or NAME@CHECKPOINT. May be repeated.", metavar="RUN"),
    ]
    limit: Annotated[int | None, Flag("Judge at most this many more correct rollouts.", lowest=0)]
    wrong: WrongAnswers
    labelled: Annotated[
        bool, Flag("Judge only the labelled rollouts, which is enough for `compare`.")
    ]


class BatchKeywords(ScopeKeywords, SendingKeywords, total=False):
    """The options of `judge`, for a judge that is a model."""


class JudgeKeywords(BatchKeywords, FunctionKeywords, total=False):
    """Every option of `judge`."""

    save: Annotated[
        PathLike | None,
        Flag(
            "Write the judge's prompt, rubric and settings to this file. If it is given alone or"
            " with --name, no votes are cast.",
            metavar="FILE",
        ),
    ]


class ProbeKeywords(VoteKeywords, FunctionKeywords, SendingKeywords, total=False):
    limit: Annotated[
        int | None, Flag("The most CoTs to use. Default: 100, or 1,000 with --gaming.", lowest=1)
    ]
    gaming: Annotated[bool, Flag("Try tricks that could make a flawed CoT pass.")]
    tricks: Annotated[
        PathLike | None,
        Flag("With --gaming, also try the tricks in this TOML file.", metavar="FILE"),
    ]


class ImproveKeywords(ModelKeywords, SendingKeywords, total=False):
    name: Annotated[
        str | None,
        Flag("The judge to improve. Default: the primary one.", names=["--name", "--judge"]),
    ]


class WatchKeywords(VoteKeywords, SendingKeywords, total=False):
    """The options of `watch`: its own, and those of `import` and `judge` that suit a step."""

    once: Annotated[bool, Flag("Handle the files that are there now, and then end.")]
    run: Annotated[
        str | None, Flag("The name of the run. Default: the folder's name.", metavar="RUN")
    ]
    tensorboard: Annotated[
        PathLike | None,
        Flag(
            "Also write the curves to this folder, for TensorBoard.", metavar="DIR", is_folder=True
        ),
    ]
    every: Annotated[
        int,
        Flag("Import only the steps that are multiples of N. Default: all.", metavar="N", lowest=1),
    ]
    keep: Annotated[
        int | None,
        Flag(
            "Import only N problems from each step, chosen at random. Default: all.",
            metavar="N",
            lowest=1,
        ),
    ]
    fields: Annotated[
        Mapping[str, str],
        Flag(
            "Say which column holds a field. With score=COLUMN, the reward in that column is"
            " audited as a judge. May be repeated.",
            metavar="FIELD=COLUMN",
        ),
    ]
    threshold: Annotated[
        float | None,
        Flag("The lowest reward that counts as accepting a CoT. Default: 0.5.", metavar="T"),
    ]
    benchmark: Benchmark
    task: Annotated[str | None, Flag("The kind of problem. Default: maths.", choices=list(TASKS))]
    problems: Problems
    template: Template
    scorer: Annotated[
        str | None, Flag("The reward that says which answers are correct.", metavar="NAME")
    ]
    update: Annotated[
        bool, Flag("If the files' golds or grades differ from the audit's, take the files'.")
    ]
    skip_cut_line: SkipCutLine
    precision: Annotated[
        float | None,
        Flag(
            "Judge each step until its curves are known to within this much, at 95%. Default:"
            " 0.02, which is two points. With 0, every correct rollout is judged."
        ),
    ]
    rule: Annotated[
        str | None,
        Flag("Cast no more votes on a rollout once its majority is decided.", choices=[MAJORITY]),
    ]
    limit: Annotated[
        int | None,
        Flag("Judge at most this many correct rollouts in each pass over the folder.", lowest=0),
    ]
    wrong: WrongAnswers
    function: Callable[[Case], object] | None
    until: Callable[[], bool]
    on_news: Callable[["WatchSummary"], object]


# Results


class ClaimKeywords(TypedDict, total=False):
    k: Annotated[
        int, Flag("The K of CoT-Pass@K.", names=["--k", "-k"], metavar="K", default=1, lowest=1)
    ]
    benchmark: Annotated[
        str | None,
        Flag(
            "The benchmark to compare on. Default: the mean over those that both runs have.",
            metavar="NAME",
        ),
    ]


class ReportKeywords(TypedDict, total=False):
    out: Annotated[
        PathLike | None,
        Flag(
            "Also write the HTML page, the figures and the LaTeX tables to this folder.",
            metavar="DIR",
            is_folder=True,
        ),
    ]
    with_data: Annotated[
        bool,
        Flag("Put the rollouts, votes and labels in that folder too, for `cot-audit rerun`."),
    ]
    rename: Mapping[str, str]  # the command reads it itself, since a name may hold a `=`
    full: Annotated[
        bool, Flag("Show every K, every case, and the tables and figures that few people need.")
    ]
    names: Annotated[
        bool, Flag("Keep annotators' names in that folder. Default: Annotator 1, 2 and so on.")
    ]
    columns: Annotated[
        int,
        Flag(
            "Make the figures one column wide, or two. Default: 2.",
            metavar="1|2",
            lowest=1,
            highest=2,
        ),
    ]
    run: Annotated[
        str | Sequence[str],
        Flag("Show only this run, or NAME@CHECKPOINT. May be repeated.", metavar="RUN"),
    ]
    benchmark: Annotated[
        str | Sequence[str], Flag("Show only this benchmark. May be repeated.", metavar="NAME")
    ]
    k: Annotated[
        int | Sequence[int],
        Flag(
            "Show these K, such as 1,10,100. Default: the powers of two.",
            names=["--k", "-k"],
            metavar="K",
        ),
    ]
    tau: Annotated[
        float | Sequence[float],
        Flag("Thresholds for G-Pass@k and Cover@tau. Default: 0.25,0.5,0.75,1.", metavar="SHARE"),
    ]
    baseline: Annotated[
        str | None,
        Flag("The run that others are compared with. Default: the first.", metavar="RUN"),
    ]
    easy_by: Annotated[
        str | None,
        Flag(
            "A problem is easy if this run has a correct answer to it. Default: the baseline.",
            metavar="RUN",
        ),
    ]
    cases: Annotated[
        int,
        Flag(
            "How many false positives, and how many false negatives, to show as case studies."
            " Default: 3.",
            metavar="N",
            lowest=0,
        ),
    ]

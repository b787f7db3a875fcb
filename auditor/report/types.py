"""The keys of a report, a status and a comparison. docs/report.md says what each one means."""

from typing import Literal, TypedDict

from auditor.stats.terms import Figure, Measure, RateRule, Rule
from cot_audit_store.records import LabelVerdict, Verdict

Rate = Literal["fpr", "fnr"]
RATES: tuple[Rate, ...] = ("fpr", "fnr")


class Rates(TypedDict):
    fpr: Figure | None
    fnr: Figure | None


class CurveKeys(TypedDict):
    run: str
    benchmark: str | None
    checkpoint: int | None


class VoteTotals(TypedDict):
    native: int
    recovered: int
    missing: int  # the sum of the four below
    no_verdict: int
    cut_off: int
    too_long: int
    not_yet_cast: int


class LabelTotals(TypedDict):
    labels: int
    rollouts: int
    conflicts: int
    verdicts: dict[str, int]
    annotators: dict[str, int]


class LabelCounts(LabelTotals):
    on_other_rollouts: int
    sampled: int
    taken_as_true: int
    duplicates: int
    repeats: int
    second_looks: int
    blind: int
    not_blind: int
    adjudicated: int
    rubrics: list[str]
    queues: dict[str, int]
    declared_queues: dict[str, int]
    random_sample: int


class RolloutTotals(TypedDict):
    rollouts: int
    problems: int
    curves: int
    tasks: list[str]
    correct: int
    answer_check_timed_out: int
    judged: int
    not_judged: int
    votes: VoteTotals


class Totals(RolloutTotals):
    labels: LabelTotals


class Counts(RolloutTotals):
    disputed: int
    undecided: dict[Rule, int]
    labels: LabelCounts


class Summary(CurveKeys):
    task: str
    problems: int
    problems_with_correct: int
    rollouts: int
    correct: int
    smallest_g: int
    largest_g: int
    p_ca: Figure | None
    p_cc_given_ca: dict[Measure, Figure | None]


Series = Literal["pass_at_k", Measure]


class Point(CurveKeys):
    k: int
    pass_at_k: Figure | None
    cot_pass_at_k: dict[Measure, Figure | None]
    over_problems: dict[Series, Figure | None]
    bounds: Figure


class Related(CurveKeys):
    metric: Literal["gap", "g_pass_at_k", "cover"]
    k: int | None
    tau: float | None
    by_answer: Figure | None
    by_reasoning: dict[Measure, Figure | None]


class Robustness(CurveKeys):
    k: int
    band: Figure
    missing_10_percent: float
    missing_25_percent: float


class ModelFree(TypedDict):
    figure: Literal["cot_pass_at_1", "fpr", "fnr"]
    curve: CurveKeys | None
    draws: int
    model_free: Figure
    audited: Figure
    apart: bool


class Paired(TypedDict):
    """A difference, by its source of doubt."""

    labels: Figure | None
    problems: Figure | None
    both: Figure | None
    band: Figure | None


class Difference(CurveKeys):
    baseline_run: str
    baseline_checkpoint: int | None
    k: int
    shared_problems: int
    pass_at_k: Paired
    cot_pass_at_k: dict[Measure, Paired | None]


Outcome = Literal["sound_accepted", "sound_rejected", "flawed_accepted", "flawed_rejected"]


class RateRow(Rates):
    run: str | None
    rule: RateRule
    precision: Figure | None
    balanced_accuracy: Figure | None
    kappa: Figure | None
    confusion: dict[Outcome, Figure | None]
    labelled: dict[Outcome, int]


class VoteShare(TypedDict):
    share: float
    rollouts: int
    labelled: int
    labelled_sound: int
    sound: Figure | None


class Calibration(TypedDict):
    shares: list[VoteShare]
    brier: Figure | None
    auc: Figure | None


class Threshold(TypedDict):
    threshold: float
    fpr: float
    fnr: float


class BestThreshold(Rates):
    threshold: float


class Scores(TypedDict):
    rollouts: int
    threshold: float | None
    auc: Figure | None
    best: BestThreshold
    roc: list[Threshold]


class Slice(Rates):
    rollouts: int
    labelled: int


class BenchmarkSlice(Slice):
    benchmark: str | None


class LengthSlice(Slice):
    shortest: int
    longest: int


class KindSlice(TypedDict):
    kind: str | None
    labelled: int
    share: Figure | None
    fpr: Figure | None


class Slices(TypedDict):
    benchmark: list[BenchmarkSlice]
    length: list[LengthSlice]
    kind: list[KindSlice]


class VoteCount(Rates):
    votes: int
    rule: Rule
    rollouts: int
    independent_fpr: Figure | None
    independent_fnr: Figure | None


class WidestPoint(CurveKeys):
    k: int
    cot_pass_at_k: Figure


class MissingVotes(TypedDict):
    rule: Rule
    undecided: int
    if_sound: Rates
    if_flawed: Rates
    widest: WidestPoint | None


class ProbeResult(TypedDict):
    kind: str
    pairs: int
    undecided: int
    clean: Figure | None
    corrupted: Figure | None
    drop: Figure | None


class AnnotatorPair(TypedDict):
    annotators: list[str]
    rollouts: int
    agreed: int
    kappa: Figure | None


class Agreement(TypedDict):
    rollouts: int
    split: int
    alpha: Figure | None
    pairs: list[AnnotatorPair]


class Person(TypedDict):
    annotator: str
    labels: int
    median_seconds: float | None
    compared: int
    agreed: int
    miss: Figure | None
    false_alarm: Figure | None


class RubricRow(TypedDict):
    rubric: str | None
    tasks: list[str]
    beside: str | None
    sound_means: str | None
    labels: int
    sound: int
    flawed: int
    more_flawed: Figure | None


class Spread(TypedDict):
    mean: Figure | None
    histogram: list[float]


class Difficulty(CurveKeys):
    difficulty: str
    easy_run: str
    easy_checkpoint: int | None
    problems: int
    problems_with_correct: int
    p_ca: Spread
    p_cc_given_ca: dict[Measure, Spread | None]


class Theorem(CurveKeys):
    problems: int
    wrong: int
    wrong_judged: int
    p_c: Figure | None
    alpha: Figure | None
    beta: Figure | None
    gap: Figure | None
    sigma: Figure | None
    advantage_sound: Figure | None
    advantage_flawed: Figure | None
    predicted_sound: Figure | None
    predicted_flawed: Figure | None
    holds: bool | None


class CaseLabel(TypedDict):
    annotator: str
    verdict: LabelVerdict
    error_step: int | None
    error_kind: str | None
    note: str | None


class CaseVote(TypedDict):
    verdict: Verdict | None
    reasons: str | None
    steps: list[int]


class CaseStudy(CurveKeys):
    id: str
    task: str
    human_verdict: Verdict
    effect: float | None
    k: int | None
    problem: str
    gold: str | None
    steps: list[str]
    error_step: int | None
    labels: list[CaseLabel]
    votes: list[CaseVote]


Mistake = Literal["false_positives", "false_negatives"]


class BlindPoint(CurveKeys):
    k: int
    audited: Figure | None


class BlindRates(Rates):
    run: str | None
    rule: RateRule


class Blind(TypedDict):
    changed: int
    curves: list[BlindPoint]
    rates: list[BlindRates]


class VotesCast(TypedDict):
    usual: int
    fewest: int
    most: int


class Provenance(TypedDict):
    model: str | None
    prompt_sha256: str | None
    settings: dict[str, object]
    votes: VotesCast | None
    stopped_early: bool
    panel_of: list[str] | None
    estimator: Literal["exact", "ranges", "model"] | None
    draws: int
    seed: str
    version: str
    partial_curves: int


class Answer(TypedDict):
    judge: str
    curves: list[str]
    leads: list[str]
    next: str


class Report(TypedDict):
    judge: str | None
    simulated: bool
    trust_labels: bool
    warnings: list[str]
    answer: Answer
    findings: list[str]
    counts: Counts
    summaries: list[Summary]
    curves: list[Point]
    related: list[Related]
    robustness: list[Robustness]
    model_free: list[ModelFree]
    differences: list[Difference]
    rates: list[RateRow]
    calibration: Calibration | None
    scores: Scores | None
    slices: Slices
    vote_counts: list[VoteCount]
    missing_votes: list[MissingVotes]
    probes: list[ProbeResult]
    agreement: Agreement | None
    people: list[Person]
    rubrics: list[RubricRow]
    difficulty: list[Difficulty]
    theorem: list[Theorem]
    cases: dict[Mistake, list[CaseStudy]]
    provenance: Provenance
    blind: Blind
    methods: str
    notes: list[str]


class Dashboard(TypedDict):
    judge: str | None
    labelled: int
    curves: list[Point]
    rates: list[RateRow]


class Widths(Rates):
    mean_width: float
    widest: float
    ranges_only: bool
    sampled: int
    unread: int
    unanimous_wanted: int
    seconds_per_label: float | None
    people: list[Person]


class Forecast(Widths):
    wanted_width: float
    labels_needed: int | None
    hours_needed: float | None


class Status(TypedDict):
    curves: list[str]
    judge: str | None
    judges: list[str]
    answer_reports: int
    counts: Totals
    precision: Forecast | None
    precision_is_current: bool
    probe_first: str | None
    next: str


class ComparedJudge(Rates):
    judge: str
    simulated: bool
    votes: int | None
    decided: int
    accepted: int
    tokens_per_vote: float | None


class JudgeDifference(Rates):
    judge: str
    baseline: str


class Clash(TypedDict):
    id: str
    human_verdict: Verdict | None
    judge_verdicts: dict[str, Verdict | None]
    judge_reasons: dict[str, str | None]


class Comparison(TypedDict):
    warnings: list[str]
    tasks: list[str]
    rule: Rule
    half: str | None
    rollouts: int
    labelled: int
    judges: list[ComparedJudge]
    differences: list[JudgeDifference]
    differing: int
    differing_labelled: int
    cases: list[Clash]
    notes: list[str]

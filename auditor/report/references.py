"""The works that the methods cite."""

from collections.abc import Iterable
from typing import NamedTuple


class Reference(NamedTuple):
    in_text: str
    fields: dict[str, str]  # of its BibTeX entry


def _article(in_text: str, **fields: str) -> Reference:
    return Reference(in_text, fields)


# The keys have a prefix, so that they cannot clash with those of a paper's own bibliography.
COT_PASS_AT_K = "cot-audit:wen2025"
BAYESIAN_BOOTSTRAP = "cot-audit:rubin1981"
DES_RAJ = "cot-audit:raj1956"
KRIPPENDORFF = "cot-audit:hayes2007"
FALSE_DISCOVERIES = "cot-audit:benjamini1995"
REFERENCES = {
    COT_PASS_AT_K: _article(
        "Wen et al., 2025",
        author="Wen, Xumeng and Liu, Zihan and others",
        title=(
            "Reinforcement Learning with Verifiable Rewards Implicitly Incentivizes Correct"
            " Reasoning in Base {LLMs}"
        ),
        journal="arXiv preprint arXiv:2506.14245",
        year="2025",
    ),
    BAYESIAN_BOOTSTRAP: _article(
        "Rubin, 1981",
        author="Rubin, Donald B.",
        title="The {B}ayesian Bootstrap",
        journal="The Annals of Statistics",
        volume="9",
        pages="130--134",
        year="1981",
    ),
    DES_RAJ: _article(
        "Raj, 1956",
        author="Raj, Des",
        title="Some Estimators in Sampling with Varying Probabilities without Replacement",
        journal="Journal of the American Statistical Association",
        volume="51",
        pages="269--284",
        year="1956",
    ),
    KRIPPENDORFF: _article(
        "Hayes and Krippendorff, 2007",
        author="Hayes, Andrew F. and Krippendorff, Klaus",
        title="Answering the Call for a Standard Reliability Measure for Coding Data",
        journal="Communication Methods and Measures",
        volume="1",
        pages="77--89",
        year="2007",
    ),
    FALSE_DISCOVERIES: _article(
        "Benjamini and Hochberg, 1995",
        author="Benjamini, Yoav and Hochberg, Yosef",
        title=(
            "Controlling the False Discovery Rate: A Practical and Powerful Approach to Multiple"
            " Testing"
        ),
        journal="Journal of the Royal Statistical Society, Series B",
        volume="57",
        pages="289--300",
        year="1995",
    ),
}


def bibliography(keys: Iterable[str]) -> str:
    entries = []
    for key in dict.fromkeys(keys):
        reference = REFERENCES[key]
        fields = "".join(f"  {name} = {{{value}}},\n" for name, value in reference.fields.items())
        entries.append(f"@article{{{key},\n{fields}}}\n")
    return "\n".join(entries)

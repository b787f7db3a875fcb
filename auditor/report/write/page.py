"""The report as one HTML page that loads nothing and runs no script."""

import operator
from base64 import b64encode
from collections.abc import Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from auditor.report.types import CaseStudy, Report
from auditor.report.write.charts import Drawn
from auditor.report.write.facts import answer_lines, consequence, details, opening_facts
from auditor.report.write.mathml import with_maths
from auditor.report.write.tables import marked, tables
from auditor.text.controls import visible
from cot_audit_judge.fences import code_blocks
from cot_audit_judge.tasks import TASKS


def _with_commands(sentence: str) -> Markup:
    parts = visible(sentence).split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(visible(sentence))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if at % 2 else part for at, part in enumerate(parts))


def _set_for(text: str, task: str) -> Markup:
    """Code keeps its spacing, and a dollar sign in it starts no formula."""
    code, blocks = Markup('<code class="block">{}</code>'), code_blocks(text)
    plain = Markup.escape if TASKS[task].keeps_fences else with_maths
    parts, done = [], 0
    for block in blocks:
        parts += [plain(visible(text[done : block.start]))]
        parts += [code.format(visible(text[slice(*block.code)]))]
        done = block.end
    return Markup().join([*parts, plain(visible(text[done:]))])


def _is_unfenced_code(case: CaseStudy) -> bool:
    """A bare completion, as HumanEval has them."""
    return TASKS[case["task"]].keeps_fences and not any(map(code_blocks, case["steps"]))


def _printable(value: object) -> object:
    return visible(value) if type(value) is str else value


def page(report: Report, charts: Sequence[Drawn]) -> str:
    environment = Environment(
        loader=PackageLoader("auditor.report.write"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "set_for": _set_for,
        "visible": visible,
        "commands": _with_commands,
        "consequence": consequence,
        "base64": lambda data: b64encode(data).decode(),
    }
    environment.tests |= {"holding": operator.contains, "unfenced_code": _is_unfenced_code}
    return environment.get_template("page.html").render(
        report=report,
        facts=list(opening_facts(report)),
        answer=answer_lines(report),
        findings=details(report),
        charts=charts,
        tables=partial(tables, report),
        marked=partial(marked, report),
    )

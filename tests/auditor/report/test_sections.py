"""Every form of the report comes from the one list of sections."""

import re
from pathlib import Path

import pytest

from auditor.report import build
from auditor.report.blocks import Table
from auditor.report.panes import Prose
from auditor.report.section import Chapter, Conclusion, Note, Section, Source, Topic, View
from auditor.report.selection import ReportOptions
from tests.rows import row

DEMO_REPORT = Path(__file__).with_name("demo_report.txt")
DECIMAL = re.compile(r"\d+\.\d+")


def test_the_report_of_the_demo_does_not_change(demo, demo_key, cli):
    demo.add([{"id": name, "verdict": truth} for name, truth in demo_key.items()], annotator="key")
    text = cli("report", "--full", env={"COLUMNS": "100"}).output
    if not DEMO_REPORT.exists():
        DEMO_REPORT.write_text(re.sub(" +\n", "\n", text), encoding="utf-8")
        pytest.fail("The report is written anew. Read how it has changed.")
    known = DEMO_REPORT.read_text(encoding="utf-8")
    assert DECIMAL.sub("#", text).split() == DECIMAL.sub("#", known).split()
    # The missing votes are drawn, and another processor makes other draws.
    numbers, known_numbers = ([*map(float, DECIMAL.findall(each))] for each in (text, known))
    assert numbers == pytest.approx(known_numbers, abs=0.35)


def test_a_new_section_appears_in_every_form(audit, cli, tmp_path, monkeypatch):
    def figures(source):
        return [{"curves": len(source.curves)}]

    def table(report):
        yield Table("Curves counted", ["curves"], [[report["tally"][0]["curves"]]])

    def sentences(report, _):
        yield Conclusion(Topic.CURVES, ["An answer of the tally."], ["A finding of the tally."])
        yield Note(Topic.DETAILS, "A note of the tally.")

    def panes(report, _):
        yield Prose(tab="Team", lines=[[f"A pane of {report['tally'][0]['curves']} curves"]])

    section = Section(figures, Chapter.CHECKS, [View("tally", table)], sentences, panes=panes)
    monkeypatch.setitem(build.SECTIONS, "tally", section)
    audit.add([row(votes="y"), row(votes="n", run="other")])

    report = audit.report(out=tmp_path / "paper")
    assert report["tally"] == [{"curves": 2}]
    assert audit.tables(report)["tally"] == {"curves": [2]}
    assert "Curves counted" in (tmp_path / "paper/tables/tally.tex").read_text()
    for text in (cli("report").output, (tmp_path / "paper/report.html").read_text()):
        assert "Curves counted" in text
        assert all(f"{part} of the tally" in text for part in ("answer", "finding", "note"))
    source = Source(audit._db, audit._analysis(None, False), ReportOptions())
    assert build.panes_of(report, source)[-1].lines == [["A pane of 2 curves"]]

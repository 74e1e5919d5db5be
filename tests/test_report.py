import io
import json
import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from harness.cli import main
from harness.errors import InputError
from harness.report.files import write_report
from harness.report.render import render_html, render_markdown
from harness.report.spreadsheet import render_csv
from harness.verdicts.record import Record, read_record

from .suites import toy_suite

NASTY = [
    "<script>alert(1)</script> &amp; <b>",
    "a | b \\| c \\",
    "two\nlines\r\n| x | y |",
    "`code` ``more`` *bold* _it_ ~~gone~~ $x$",
    "![picture](http://example.invalid/a.png) [link](x)",
    "# heading",
    "- item",
    "1. item",
    "1.50",
    "---",
]
FIXED = {"verdict", "outcome", "baseline", "status", "source", "paper", "rests_on", "kind"}
PLOTS = """
from harness.verdicts.record import Point

def plot(claim):
    points = [Point(x="a", y=0.7917, figure="x"), Point(x="b", y=0.2), Point(x="c", y=None)]
    for kind in ("lines", "dots", "heat"):
        claim.plot(kind, points, x="item", y="share", kind=kind)
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    toy = toy_suite(tmp_path_factory.mktemp("report"))
    toy.write("claims/test_toy.py", PLOTS, "a")
    toy.add_claim(
        "good", "claim.check(x=0.7917); plot(claim)", 'published = "79.2%", fitted = "known"'
    )
    toy.add_claim("guessed", "claim.check(x='\\n')", 'text = "Danish"', rests_on="guess")
    toy.add_claim(
        "loose", "claim.check(x=2.5)", 'published = "1.5", tolerance = 0.5, why = "Rough."'
    )
    toy.add_claim("too-big", "pass", fixtures="big")
    toy.edit("expected/toy/topic.toml", "[good]", "[good]\nheadline = true")
    toy.edit("expected/toy/topic.toml", "[loose]", '[loose]\nheadline = true\nsuperseded = "Gone."')
    toy.run()
    return toy.reports / "results.json"


def markdown_as_html(record):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return parser.render(render_markdown(record))


def table_rows(page):
    rows = re.findall(r"<tr.*?</tr>", page, re.DOTALL)
    return [[unescape(cell) for cell in re.findall(r"<td>(.*?)</td>", row)] for row in rows]


def with_text(value, text):
    """The record with every free text in it replaced."""
    if isinstance(value, dict):
        return {key: item if key in FIXED else with_text(item, text) for key, item in value.items()}
    if isinstance(value, list):
        return [with_text(item, text) for item in value]
    return text if isinstance(value, str) else value


@pytest.mark.parametrize("render", [render_html, markdown_as_html])
def test_contents(results, render):
    page = render(read_record(results))
    rows = table_rows(page)
    assert ["x", "79.2%", "79.17%", "-0.03%", "0.05%", "holds (fitted)"] in rows
    assert ["x", "Danish", '"\\n"', "", "exact", "differs (assumed input)"] in rows
    assert ["x", "1.5", "2.5", "+1", "0.5", "differs"] in rows
    assert ["guess", "assumed", "Guessed.", ""] in rows
    for text in (
        "Rough.",
        "Gone.",
        "Pass --heavy",
        "1 of 4 claims failed",
        "In 1 of the reproduced",
    ):
        assert text in page
    assert not re.search(r"https?:|src=|@import|url\((?!#)", page)


def test_the_counts(results):
    rows = table_rows(markdown_as_html(read_record(results)))
    assert [row[:4] for row in rows[1:6]] == [
        ["reproduced", "1", "1", "0"],
        ["inconclusive", "1", "0", "0"],
        ["contradicted", "1", "0", "1"],
        ["not run", "1", "0", "0"],
        ["error", "0", "0", "0"],
    ]
    assert ["Toy", "9", "4", "3"] in rows


def test_a_chart_has_the_published_value_and_a_text_alternative(results):
    page = render_html(read_record(results))
    assert page.count("<svg") == 3
    assert ["a", "0.792 (published 0.792)"] in table_rows(page)
    assert 'aria-label="lines: share by item, from 0.2 to 0.792."' in page
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', page)) <= set(ids)


@pytest.mark.parametrize("text", ["=1+1", "+1.5", "-x", "@A1", "5/5", "\t=1", 'a,"b"\né'])
def test_the_csv_keeps_numbers_as_numbers_and_text_as_text(results, text):
    record = read_record(results)
    record.claims[1].finding = record.claims[1].figures[0].published = text
    table = pd.read_csv(io.BytesIO(render_csv(record).encode()))
    assert table.claim.tolist() == ["t.topic.good", "t.topic.guessed", "t.topic.loose"]
    assert (table.published[0], table.measured[0], table.ok.tolist()) == (
        79.2,
        79.17,
        [True, False, False],
    )
    assert table.finding[1] == table.published_text[1] == (text if text[0] == "a" else f"'{text}")


@pytest.mark.parametrize("text", NASTY)
@pytest.mark.parametrize("render", [render_html, markdown_as_html])
def test_text_stays_text(results, render, text):
    def page(filling):
        data = with_text(json.loads(results.read_text()), filling)
        for claim in data["claims"]:
            claim["reason"] = "One line."
        return render(Record.model_validate(data))

    def tags(html):
        html = re.sub(r"</?(g|text|path|use|defs)\b", "", html)  # a label's length shapes its chart
        return re.findall(r"</?\w+", html)

    assert tags(page(text)) == tags(page("plain"))
    assert " ".join(text.split()) in " ".join(unescape(page(text)).split())


def test_a_failed_write_leaves_the_last_report_whole(results, tmp_path, monkeypatch):
    record = read_record(results)
    write_report(record, tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    write_text = Path.write_text

    def fill_the_disk(path, text, **options):
        if path.name == "results.json":
            raise OSError(28, "No space left on device")
        return write_text(path, text, **options)

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    record.claims.pop()
    with pytest.raises(InputError, match="No space left"):
        write_report(record, tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_claimsuite_report_gives_the_same_pages_without_torch(results, tmp_path):
    code = "import sys, harness.cli as c; sys.exit(c.main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, "report", results, "--report-dir", tmp_path]
    assert subprocess.run(command).returncode == 0
    for name in ("report.html", "report.md", "results.csv"):
        assert (tmp_path / name).read_bytes() == (results.parent / name).read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "no format"),
        ('{"format": 2}', "newer"),
        ('{"format": 1}', "run: "),
    ],
)
def test_a_bad_record_is_refused(tmp_path, capsys, content, message):
    (tmp_path / "results.json").write_text(content)
    assert main(["report", str(tmp_path / "results.json")]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]

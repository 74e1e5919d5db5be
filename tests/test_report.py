import csv
import io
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
from harness.report import axes, plots, run_tables
from harness.report.files import write_report
from harness.report.render import render_html, render_markdown
from harness.report.spreadsheet import render_csv
from harness.verdicts.record import Record, read_record

from .sample_records import chart, every_state, one_claim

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
FIXED |= {"resources", "experiments", "assumed", "listed", "supplied", "inputs", "printed", "name"}
FIXED |= {"id", "figure", "reversed", "differs", "given_by", "adopt"}
RESULTS = Path(__file__).parent / "format1" / "results.json"
BOTH = pytest.mark.parametrize("form", ["html", "markdown"])


@pytest.fixture
def record():
    return every_state()


def page_of(record, form):
    if form == "html":
        return render_html(record)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return parser.render(render_markdown(record))


def words(page):
    text = re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", "", page, flags=re.DOTALL)
    return " ".join(unescape(text).split())


def table_rows(page):
    rows = re.findall(r"<tr.*?</tr>", page, re.DOTALL)
    return [[unescape(cell) for cell in re.findall(r"<td[^>]*>(.*?)</td>", row)] for row in rows]


def with_text(value, text):
    """The record with every free text in it replaced."""
    if isinstance(value, dict):
        return {key: item if key in FIXED else with_text(item, text) for key, item in value.items()}
    if isinstance(value, list):
        return [with_text(item, text) for item in value]
    return text if isinstance(value, str) else value


@BOTH
def test_each_claim_leads_with_whether_it_stands(record, form):
    page = page_of(record, form)
    for claim in record.claims:
        assert f"{claim.finding} {claim.answer}" in words(page)
    rows = table_rows(page)
    assert [
        "x (key)",
        "+1.5 (above 0)",
        "1.6",
        "+0.1",
        "0.0555",
        "bound holds, digits differ",
    ] in rows
    assert ["x (key)", "+1.5 (above 0)", "1.5", "0", "0.0555", "holds (fitted)"] in rows
    assert ["x (key)", "Danish", '"\\n"', "", "exact", "differs (assumed input)"] in rows
    assert ['place.at = "all"', "holds", "none"] in rows
    assert not re.search(r"https?:|src=|@import|url\(", page)


@BOTH
def test_a_missing_figure_shows_what_it_would_be_held_to(record, form):
    rows = table_rows(page_of(record, form))
    assert ["small (key)", "above 0", "0.5", "", "", "holds"] in rows
    assert ["xl (key)", "97.5%", "not measured", "", "0.055%", "missing: xl"] in rows


def test_the_counts(record):
    rows = table_rows(page_of(record, "markdown"))
    assert [row[:3] for row in rows[1:7]] == [
        ["stands", "2", "2"],
        ["stands on a fit or a guess", "1", "1"],
        ["does not stand", "1", "1"],
        ["open", "2", "0"],
        ["not run", "2", "0"],
        ["not judged", "1", "0"],
    ]
    assert ["First paper", "1", "1", "1", "2", "1", "0", "9", "6", "6"] in rows
    assert ["contradicted", "2", "2", "0"] in [row[:4] for row in rows]


@BOTH
def test_what_changes_the_meaning_of_the_counts_comes_before_them(record, form):
    record.run.judged = "2026-02-02"
    record.environment.device_warning = "The GPU can't be used."
    record.inputs["city-groups"] = record.inputs["city-groups"].model_copy(
        update={"supplied": "user"}
    )
    top = words(re.split(r'class="totals"|<th>Meaning', page_of(record, form))[0])
    for text in ("Nothing was measured for", "The GPU can't", "by the user: city-groups"):
        assert text in top


@BOTH
def test_inputs_are_ranked_and_their_columns_named(record, form):
    inputs = words(page_of(record, form)).split("A printed input is stated")[1]
    places = [inputs.index(name) for name in ("place", "city-groups", "guess assumed", "known")]
    assert places == sorted(places)
    for text in ("fixtures/cities.toml", "t.topic.guessed", "rivals", "Osaka, Kyoto", "0.123456"):
        assert text in inputs


def test_a_cross_check_that_differs_does_not_look_like_rounding(record):
    (row,) = run_tables.cross_checks(record)
    assert (row["Printed"], row["Recomputed"]) == ("1.85", "1.8448, which rounds to 1.84")


@BOTH
def test_a_suite_of_one_claim_has_no_word_of_what_it_lacks(form):
    text = words(page_of(one_claim(), form))
    assert "Verification of a small study" in text
    assert not re.search(r"Frequency|GPT|SAE|BOS|[Ss]ection|Inputs|[Pp]lacebo|[Hh]eadline f", text)


def test_a_record_without_key_figures_is_counted_by_its_verdicts():
    text = words(render_html(read_record(RESULTS)))
    assert "4 reproduced" in text
    assert "not judged" not in text


@pytest.mark.parametrize("build", [every_state, one_claim, lambda: read_record(RESULTS)])
def test_every_link_leads_somewhere(build):
    page = render_html(build())
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)', page)) <= set(ids)


def test_charts(record):
    lines, dots, heat = plots.of_claim(record.claims[0])
    assert lines.summary == "Line chart of margin (logit) by dose, from -1 to 2."
    assert lines.rows[0] == {"dose": "0", "a": "1.6 (published 1.5)", "b": "1"}
    drawn = lines.drawing
    assert [len(stroke) for stroke in drawn.strokes] == [1, 2, 2]  # a missing value is a gap
    assert (lines.marks, drawn.marks) == (["the paper's dose (3)"], [drawn.x.at(3)])
    assert (drawn.markers[0].y, drawn.markers[0].published) == (drawn.y.at(1.6), drawn.y.at(1.5))
    assert [(row.label[-11:], row.note) for row in dots.drawing.rows] == [
        ("shown whole", ""),
        ("short", "no number"),
    ]
    assert [cell.shade for cell in heat.drawing.rows["L1"]] == [-0.5, 0, 0.06]
    assert heat.rows[1] == {"": "L1", "dose 0": "-0.8", "dose 1": "0", "dose 2": "0.1"}


def test_a_partly_run_chart_has_the_published_value_of_a_missing_figure(record):
    (plot,) = plots.of_claim(record.claims[5])
    missing = plot.drawing.markers[1]
    assert (missing.y, missing.published) == (None, plot.drawing.y.at(0.975))


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [-3e-9, 2e-9], [0.1, 0.3], [1, 1.00001], [-14.2, 5], [3, 4e7]]
)
def test_an_axis_holds_its_values_and_labels_each_tick_truly(values):
    axis = axes.of_numbers(values)
    assert all(0 < axis.at(value) < 100 for value in values)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7
    assert [float(label) for label in axis.ticks.values()] == pytest.approx(list(axis.ticks))


@pytest.mark.parametrize("kind", ["lines", "dots", "heat"])
def test_a_value_that_is_not_finite_is_drawn_as_the_stored_record_has_it(record, kind):
    record.claims[0].charts = [chart(kind, {"a": {0: 1, 1: float("nan"), 2: float("inf")}})]
    assert render_html(record) == render_html(Record.model_validate_json(record.model_dump_json()))


@pytest.mark.parametrize("text", ["=1+1", "+1.5", "-x", "@A1", "5/5", "\t=1", 'a,"b"\né'])
def test_the_csv_keeps_numbers_as_numbers_and_text_as_text(record, text):
    record.claims[3].finding = record.claims[3].figures[0].published = text
    table = pd.read_csv(io.BytesIO(render_csv(record).encode()))
    assert (table.published[0], table.measured[0]) == (1.5, 1.6)
    assert table.finding[4] == table.published_text[4] == (text if text[0] == "a" else f"'{text}")


def test_the_csv_says_whether_each_finding_stands(record):
    rows = [row[17:] for row in csv.reader(io.StringIO(render_csv(record)))]
    assert [row[:4] for row in rows[:6]] == [
        ["stands", "standing", "key", "key_holds"],
        ["True", "stands", "True", "True"],
        ["True", "stands", "False", ""],
        ["True", "stands on a fit or a guess", "True", "True"],
        ["False", "does not stand", "True", "False"],
        ["", "open", "True", "False"],
    ]
    assert rows[4][4] == record.claims[2].answer


@pytest.mark.parametrize("text", NASTY)
@BOTH
def test_text_stays_text(record, form, text):
    record.claims = [claim for claim in record.claims if not claim.readings]

    def page(filling):
        data = with_text(record.model_dump(), filling)
        for claim in data["claims"]:
            claim["reason"] = "One line."
            claim["missing"] = []
        return page_of(Record.model_validate(data), form)

    def tags(html):
        html = re.sub(r'<div class="(lines|dots)".*?</figure>', "", html, flags=re.DOTALL)
        return re.findall(r"</?\w+", html)  # without the charts, which a label's length shapes

    nasty = page(text)
    assert tags(nasty) == tags(page("plain"))
    assert nasty.count("<script") == (form == "html")
    assert " ".join(text.split()) in words(nasty)


def test_a_failed_write_leaves_the_last_report_whole(record, tmp_path, monkeypatch):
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


def test_claimsuite_report_gives_the_same_pages_without_torch(record, tmp_path):
    results = tmp_path / "run" / "results.json"
    write_report(record, results.parent)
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

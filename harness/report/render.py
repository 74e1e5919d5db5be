"""Fills the templates. Both formats escape everything that they are given."""

import re
from collections import defaultdict
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from tabulate import tabulate

from .. import SUITE_ROOT
from ..verdicts.record import ClaimResult, Record
from . import summary, tables

# An underscore inside a word, and a list marker that does not start the text, are plain already.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[-\s]|$)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")


class _Markdown(str):
    """Text that is Markdown already."""


def render_html(record: Record) -> str:
    return _render("report.html.jinja", record, _environment(autoescape=True))


def render_markdown(record: Record) -> str:
    environment = _environment(finalize=_escape)
    environment.filters |= {"table": _table, "code": _code}
    return _render("report.md.jinja", record, environment)


def _environment(**options: Any) -> Environment:
    return Environment(
        loader=FileSystemLoader(SUITE_ROOT / "reports" / "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )


def _render(template: str, record: Record, environment: Environment) -> str:
    papers: dict[str, dict[str, list[ClaimResult]]] = defaultdict(lambda: defaultdict(list))
    for claim in record.claims:
        papers[record.papers[claim.paper].title][claim.topic].append(claim)
    return environment.get_template(template).render(
        record=record, papers=papers, summary=summary, tables=tables
    )


def _escape(value: object) -> str:
    if isinstance(value, _Markdown):
        return value
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))
    return _LIST_NUMBER.sub(r"\1\\\2", text)


def _table(rows: tables.Rows) -> _Markdown:
    escaped = [{heading: _escape(cell) for heading, cell in row.items()} for row in rows]
    padded = tabulate(escaped, headers="keys", tablefmt="github", disable_numparse=True)
    # Unpadded, one changed figure is one changed line in the committed report.
    head, rule, *body = re.sub(" +", " ", padded).splitlines()
    return _Markdown("\n".join([head, re.sub("-+", "---", rule), *body]))


def _code(text: str) -> _Markdown:
    text = " ".join(text.splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return _Markdown(f"{fence} {text} {fence}" if "`" in text else f"`{text}`")

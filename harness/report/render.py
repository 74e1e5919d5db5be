"""Fills the templates. Both formats escape everything that they are given."""

from collections import defaultdict
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .. import SUITE_ROOT
from ..verdicts.record import ClaimResult, Record
from . import (
    drift,
    markdown,
    notices,
    plots,
    robustness,
    specification,
    summary,
    tables,
    variation_tables,
)


def render_html(record: Record) -> str:
    return _render("report.html.jinja", record, _environment(autoescape=True))


def render_markdown(record: Record) -> str:
    environment = _environment(finalize=markdown.escape)
    environment.filters |= {"table": markdown.table, "code": markdown.code}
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
        papers[claim.paper][claim.topic].append(claim)
    return environment.get_template(template).render(
        record=record,
        papers=papers,
        drift=drift,
        notices=notices,
        plots=plots,
        robustness=robustness,
        specification=specification,
        variation_tables=variation_tables,
        summary=summary,
        tables=tables,
    )

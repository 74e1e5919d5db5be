"""Text, tables and code as Markdown, in which nothing that they hold is taken for syntax."""

import re

from tabulate import tabulate

from ..verdicts.record import Rows

# An underscore inside a word, and a list marker that does not start the text, are plain already.
_SYNTAX = re.compile(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[-\s]|$)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")


class Markdown(str):
    """Text that is Markdown already."""


def escape(value: object) -> str:
    if isinstance(value, Markdown):
        return value
    text = _SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))
    return _LIST_NUMBER.sub(r"\1\\\2", text)


def table(rows: Rows) -> Markdown:
    escaped = [{escape(heading): escape(cell) for heading, cell in row.items()} for row in rows]
    padded = tabulate(escaped, headers="keys", tablefmt="github", disable_numparse=True)
    # Unpadded, one changed figure is one changed line in the committed report.
    head, rule, *body = re.sub(" +", " ", padded).splitlines()
    return Markdown("\n".join([head, re.sub("-+", "---", rule), *body]))


def code(text: str) -> Markdown:
    text = " ".join(text.splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return Markdown(f"{fence} {text} {fence}" if "`" in text else f"`{text}`")

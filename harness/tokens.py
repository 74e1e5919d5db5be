"""The one way to show a token, or any other text in which a space counts."""

import json
import re

SPACE = "␣"


def show_text(text: str) -> str:
    """Plain text stays as it is. Any other is quoted, so that no two texts look the same."""
    looks_quoted = len(text) > 1 and text[0] == text[-1] == '"'
    tidy = text == " ".join(text.split())
    if text and tidy and text.isprintable() and not looks_quoted:
        return text
    quoted = printable(json.dumps(text, ensure_ascii=False))
    return mark_spaces(quoted.replace(SPACE, "\\u2423"))


def mark_spaces(text: str) -> str:
    """A browser and Markdown show several spaces in a row as one."""
    return re.sub(" {2,}", lambda spaces: SPACE * len(spaces[0]), text)


def printable(text: str) -> str:
    """A model's tokens and a user's text must neither vanish nor act on the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)

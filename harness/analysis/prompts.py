"""Few-shot prompts."""

from collections.abc import Iterable

SLOT = "{subject}"


def few_shot(template: str, examples: Iterable[tuple[str, str]], subject: str) -> str:
    """A sentence for each (subject, answer) example, then the query, left open."""
    solved = [f"{template.replace(SLOT, name)} {answer}." for name, answer in examples]
    return " ".join([*solved, template.replace(SLOT, subject)])

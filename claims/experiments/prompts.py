"""Few-shot prompts."""

from collections.abc import Iterable

SLOT = "{subject}"


def few_shot(template: str, examples: Iterable[tuple[str, str]], subject: str) -> str:
    """A sentence for each (subject, answer) example, then the query, left open.

    few_shot("The capital of {subject} is", [("France", "Paris")], "India")
    # "The capital of France is Paris. The capital of India is"
    """
    solved = [f"{template.replace(SLOT, name)} {answer}." for name, answer in examples]
    return " ".join([*solved, template.replace(SLOT, subject)])

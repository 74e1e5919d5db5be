"""The examples in the pages on models and interventions run, and show what they say."""

import re

from harness import SUITE_ROOT


def run_examples(page):
    text = (SUITE_ROOT / "docs" / page).read_text(encoding="utf-8")
    names = {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    return names


def test_the_page_on_models():
    assert run_examples("models.md")["logits"].shape[:2] == (1, 6)


def test_the_page_on_interventions_finds_the_name_movers():
    found = run_examples("interventions.md")
    assert found["usual"].mean() > 1
    assert set(found["to_logits"].mean().nsmallest(2).index) <= {"L9H9", "L9H6", "L10H0"}
    assert set(found["to_queries"].mean().nsmallest(2).index) <= {"L7H3", "L7H9", "L8H6", "L8H10"}

"""Finds a word from --inputs that can't be scored, with the tokenizer alone."""

from itertools import combinations
from pathlib import Path
from typing import Any

from ..errors import InputError, Unavailable
from ..resources.sources import Sources
from ..suite import Suite


def check_supplied_words(suite: Suite, sources: Sources) -> None:
    """It asks the suite's first model. If that can't be had, the claims will say so."""
    contests = [pair for pair in suite.inputs.contests() if suite.records[pair[0]].supplied]
    if not contests:
        return
    from transformers import AutoTokenizer

    model, source = next(iter(sources.models.items()))
    try:
        folder = source if isinstance(source, Path) else source.fetch(model)
    except Unavailable:
        return
    tokenizer = AutoTokenizer.from_pretrained(folder)
    for name, words in contests:
        place = f"{suite.records[name].file}: {name}"
        first = {word: _first_token(tokenizer, word) for word in words.values()}
        for role, word in words.items():
            if not tokenizer.decode([first[word]]).strip(" \ufffd"):
                raise InputError(
                    f'{place}: the {role} "{word}" can\'t be scored, since its first token in '
                    f"{model} is not even one whole letter"
                )
        for (role, word), (other_role, other) in combinations(words.items(), 2):
            if first[word] == first[other]:
                raise InputError(
                    f'{place}: the {role} "{word}" and the {other_role} "{other}" share their '
                    f"first token in {model}, so scoring can't tell them apart"
                )


def _first_token(tokenizer: Any, word: str) -> int:
    """A space that is a token of its own, as it may be before a digit, can end the prompt."""
    first, *later = tokenizer.encode(f" {word}", add_special_tokens=False)
    return int(later[0] if later and tokenizer.decode([first]) == " " else first)

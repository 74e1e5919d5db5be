"""How a model's text becomes tokens."""

from collections.abc import Sequence
from typing import Any

from ..errors import InputError

_ANCHOR = "a"


def prompt_tokens(bridge: Any, prompt: str, *, bos: bool) -> list[int]:
    if not (prompt or bos):
        raise InputError("a prompt is empty, and has no BOS either")
    found = bridge.to_tokens(prompt, prepend_bos=bos, move_to_device=False, truncate=False)
    tokens: list[int] = found[0].tolist()
    if len(tokens) > bridge.cfg.n_ctx:
        raise InputError(f"a prompt has {len(tokens)} tokens; the model takes {bridge.cfg.n_ctx}")
    return tokens


def word_tokens(tokenizer: Any, word: str) -> list[int]:
    """After another word, since some tokenizers put a space of their own at the start of a text."""
    anchor, both = (
        list(tokenizer.encode(text, add_special_tokens=False))
        for text in (_ANCHOR, f"{_ANCHOR} {word}")
    )
    if not _extends(both, anchor):
        raise InputError(f'this tokenizer does not start a new token at the word "{word}"')
    return both[len(anchor) :]


def _extends(longer: Sequence[int], start: Sequence[int]) -> bool:
    return len(longer) > len(start) and longer[: len(start)] == start

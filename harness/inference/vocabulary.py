"""How a model's text becomes tokens."""

from functools import lru_cache, partial
from typing import Any

from ..errors import InputError

_ANCHOR = "a"
_MOST_KEPT = 20_000


class Vocabulary:
    """Scans ask about the same texts thousands of times, so the answers are kept."""

    def __init__(self, bridge: Any) -> None:
        kept = lru_cache(_MOST_KEPT)
        self.prompt_tokens = kept(partial(_prompt_tokens, bridge))
        self.word_tokens = kept(partial(_word_tokens, bridge.tokenizer))
        self.decode = kept(partial(_decode, bridge.tokenizer))


def _prompt_tokens(bridge: Any, prompt: str, *, bos: bool) -> tuple[int, ...]:
    if not (prompt or bos):
        raise InputError("a prompt is empty, and has no BOS either")
    found = bridge.to_tokens(prompt, prepend_bos=bos, move_to_device=False, truncate=False)
    tokens = tuple(found[0].tolist())
    if len(tokens) > bridge.cfg.n_ctx:
        raise InputError(f"a prompt has {len(tokens)} tokens; the model takes {bridge.cfg.n_ctx}")
    return tokens


def _word_tokens(tokenizer: Any, word: str) -> tuple[int, ...]:
    """After another word, since some tokenizers put a space of their own at the start of a text."""
    anchor, both = (
        tuple(tokenizer.encode(text, add_special_tokens=False))
        for text in (_ANCHOR, f"{_ANCHOR} {word}")
    )
    if len(both) <= len(anchor) or both[: len(anchor)] != anchor:
        raise InputError(f'this tokenizer does not start a new token at the word "{word}"')
    return both[len(anchor) :]


def _decode(tokenizer: Any, tokens: tuple[int, ...]) -> str:
    return str(tokenizer.decode(list(tokens)))

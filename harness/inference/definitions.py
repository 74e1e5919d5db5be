"""What a model's files say beside its weights: its config and its tokenizer, as fingerprint stages.

Both are read as transformers understands them, so that saving a model again changes neither.
"""

import hashlib
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from transformers import PretrainedConfig

from ..fingerprints import Stage

# Keys for training, generation, other heads and bookkeeping, which a forward pass never feels.
_IDLE = re.compile(
    r"^_|drop|^init_|initializer|^summary_|classifier|_token_id$|_loss_coef$|^output_router_logits$"
    r"|^(use_cache|cache_implementation|num_labels|use_return_dict|trim_offsets)$"
)
_READ = re.compile(r'config\.(\w+)|attr\((?:self\.)?config, "(\w+)"')


def config_stage(model: Any) -> Stage:
    """Every key of the config's class, and any other that the model's code asks for."""
    config = model.config
    own, common = (
        set(inspect.signature(kind).parameters) for kind in (type(config), PretrainedConfig)
    )
    code = inspect.getsource(inspect.getmodule(model) or model)
    read = {config.attribute_map.get(name, name) for name in map("".join, _READ.findall(code))}
    saved = config.to_dict()
    keys = sorted({"model_type", *own, *read} - common)
    return Stage(name="config", settings=dict(_flat({key: saved.get(key) for key in keys})))


def tokenizer_stage(tokenizer: Any) -> Stage:
    """BOS and the other special tokens that are put around a text belong to the tokens' stage."""
    parts = {"vocabulary": _digest(sorted(tokenizer.get_vocab().items()))}
    if not tokenizer.is_fast:  # its rules are in a SentencePiece file
        return Stage(name="tokenizer", settings=parts)
    rules = json.loads(tokenizer.backend_tokenizer.to_str())
    model = rules["model"]
    vocabulary = model.pop("vocab")
    merges = model.pop("merges", vocabulary)  # a unigram model has scores instead
    if model["type"] == "BPE":  # older releases of tokenizers write each pair as one text
        merges = [pair.split(" ") if isinstance(pair, str) else pair for pair in merges]
    parts["merges"] = _digest(merges)
    parts["added tokens"] = _digest(sorted(token["content"] for token in rules["added_tokens"]))
    steps = {name: rules[name] for name in ("normalizer", "pre_tokenizer", "decoder")}
    switched_on = {
        name: value or None for name, value in model.items()
    }  # "" means the same as null
    return Stage(name="tokenizer", settings=parts | dict(_flat(steps | {"model": switched_on})))


def _flat(settings: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if _IDLE.search(str(key)):
            continue
        if isinstance(value, Mapping):
            yield f"{prefix}{key}", "set"
            yield from _flat(value, f"{prefix}{key}.")
        else:
            whole = isinstance(value, float) and value.is_integer()  # 10000.0 is 10000
            text = json.dumps(int(value) if whole else value, sort_keys=True, default=str)
            yield f"{prefix}{key}", text if len(text) <= 60 else _digest(text)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]

"""What a model's folder must hold: a decoder's config, safetensors weights and a tokenizer."""

import math
from pathlib import Path

from ..errors import InputError
from .files import check_name, check_safetensors, read_settings, tensor_shapes

CONFIG, WEIGHTS, SHARD_INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
# Any one of these is a tokenizer. Without one, transformers builds an empty one, and says nothing.
TOKENIZERS = (("tokenizer.json",), ("tokenizer.model",), ("vocab.json", "merges.txt"))
TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")


def checked_folder(folder: Path) -> Path:
    check_name(folder)
    if not (folder / CONFIG).exists() and (found := sorted(folder.glob(f"snapshots/*/{CONFIG}"))):
        raise InputError(
            f"{folder} is a folder of the hub's cache, which holds a model for each commit; "
            f"name one of them: {', '.join(str(config.parent) for config in found)}"
        )
    check_decoder(folder / CONFIG)
    if not weight_files(folder):
        other = ", only pytorch_model.bin" if any(folder.glob("pytorch_model*.bin")) else ""
        raise InputError(
            f"{folder} has no {WEIGHTS}{other}; convert the weights with transformers: "
            "AutoModelForCausalLM.from_pretrained(SOURCE).save_pretrained(FOLDER)"
        )
    for file in weight_files(folder):
        check_safetensors(file)
    if not _has_tokenizer(folder):
        raise InputError(
            f"{folder} has no tokenizer.json, tokenizer.model, or vocab.json with merges.txt; "
            "add them with transformers: tokenizer.save_pretrained(FOLDER)"
        )
    return folder


def is_complete(folder: Path) -> bool:
    """Whether every file that is needed is there, sound or not."""
    weights = weight_files(folder)
    present = all(file.is_file() for file in [folder / CONFIG, *weights])
    return bool(weights) and present and _has_tokenizer(folder)


def check_decoder(config: Path) -> None:
    settings = read_settings(config)
    family = str(settings.get("model_type"))
    # Most decoders say what they are, which spares importing transformers and torch.
    own_class = f"{family.replace('_', '')}forcausallm"
    if family == "gpt2" or own_class in str(settings.get("architectures")).lower():
        return
    from transformers.models.auto import modeling_auto as known

    causal = known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    masked = known.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if family not in causal or family in masked or settings.get("is_encoder_decoder"):
        raise InputError(
            f'{config}: model_type "{family}" is not a decoder that transformers knows; '
            "use a model that predicts the next token, such as GPT-2, Pythia or Llama"
        )


def weight_files(folder: Path) -> list[Path]:
    """The files that transformers reads: the single one if it is there, or else the shards."""
    if (folder / WEIGHTS).is_file():
        return [folder / WEIGHTS]
    if not (folder / SHARD_INDEX).is_file():
        return []
    shards = read_settings(folder / SHARD_INDEX).get("weight_map")
    if not isinstance(shards, dict):
        raise InputError(f"{folder / SHARD_INDEX}: weight_map is missing")
    return sorted({folder / str(name) for name in shards.values()})


def parameter_count(folder: Path) -> int:
    shapes = (shape for file in weight_files(folder) for shape in tensor_shapes(file).values())
    return sum(map(math.prod, shapes))


def _has_tokenizer(folder: Path) -> bool:
    return any(all((folder / name).is_file() for name in names) for names in TOKENIZERS)

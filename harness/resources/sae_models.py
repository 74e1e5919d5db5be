"""Whether an SAE was trained on a model. SAELens runs it on any that is as wide."""

from pathlib import Path

from ..versions.support import uses_hooked_transformer
from .files import sha256
from .model_files import weight_files
from .weights import HubModel, hub_id


def is_same_model(trained_on: str, model: Path | HubModel, declared: Path | HubModel) -> bool:
    """`trained_on` is the SAE's name for its model: a hub id, an alias of one, or a folder.

    A folder has no hub id, so it also goes by that of the `declared` model which it replaces.
    """
    if isinstance(model, HubModel):
        return _same_name(trained_on, model.repo) or _same_weights(trained_on, model.cached)
    if _same_weights(trained_on, model):
        return True
    if _weights_at(trained_on):  # another folder, perhaps of the same name
        return False
    if repo := _repo_in_cache(model):
        return _same_name(trained_on, repo)
    if isinstance(declared, HubModel) and _same_name(trained_on, declared.repo):
        return True
    if hub_id(trained_on):
        return _same_name(trained_on, model.name)
    # A path on another machine. Its last part alone, such as "final", would say too little.
    return _same_name(trained_on, f"{model.parent.name}/{model.name}")


def _weights_at(name: str) -> list[Path]:
    try:
        return [file for file in weight_files(Path(name)) if file.is_file()]
    except OSError:  # it may be in someone else's home
        return []


def _same_weights(trained_on: str, folder: Path | None) -> bool:
    theirs = _weights_at(trained_on)
    if not folder or not theirs:
        return False
    if Path(trained_on).samefile(folder):
        return True
    return list(map(sha256, theirs)) == list(map(sha256, weight_files(folder)))


def _same_name(one: str, other: str) -> bool:
    """An owner counts only if both have one, since `gpt2` is `openai-community/gpt2`."""
    one, other = (_repo_in_cache(Path(name)) or name for name in (one, other))
    parts = (reversed(Path(_official(name).lower()).parts) for name in (one, other))
    return all(mine == theirs for mine, theirs in zip(*parts, strict=False))


def _repo_in_cache(folder: Path) -> str | None:
    """The hub id of a folder such as models--OWNER--NAME/snapshots/COMMIT."""
    cache = folder.parent.parent.name
    if folder.parent.name == "snapshots" and cache.startswith("models--"):
        return cache.removeprefix("models--").replace("--", "/")
    return None


def _official(name: str) -> str:
    """TransformerLens has aliases, such as gpt2-small, which SAELens's releases use."""
    if uses_hooked_transformer():
        from transformer_lens.loading_from_pretrained import make_model_alias_map

        return str(make_model_alias_map().get(name.lower(), name))
    from transformer_lens.tools.model_registry.registry_io import resolve_model_alias

    return str(resolve_model_alias(name) or name)

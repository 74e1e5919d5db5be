"""Where a model's files come from: a folder, or the hub."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field
from safetensors import SafetensorError, safe_open

from ..datafiles import read_text
from ..errors import InputError
from ..progress import download_progress
from .hub import asking_hub

_REPO = r"(?P<owner>\w[\w.-]*)/\w[\w.-]*"
_HUB_ID = re.compile(rf"(?P<repo>{_REPO})(@(?P<revision>\S+))?")
# The repositories also hold each model in several other formats.
_FILES = ["config.json", "model*.safetensors*", "tokenizer*.json", "vocab.json", "merges.txt"]

Repo = Annotated[str, Field(pattern=f"^{_REPO}$")]


@dataclass(frozen=True)
class HubModel:
    repo: str
    revision: str | None

    def __str__(self) -> str:
        return self.repo

    @property
    def cached(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.repo, "model.safetensors", revision=self.revision)
        return isinstance(found, str)

    def fetch(self, name: str) -> Path:
        """The folder in the hub's cache, which is named after its commit."""
        from huggingface_hub import snapshot_download

        remedy = f"check the id and the connection, or pass --model={name}=FOLDER"
        with asking_hub(f"{name} (hub id {self.repo})", remedy):
            folder = snapshot_download(
                self.repo,
                revision=self.revision,
                allow_patterns=_FILES,
                tqdm_class=download_progress(name),
            )
        return checked_folder(Path(folder))


def parse_source(source: str) -> Path | HubModel:
    """A folder, or OWNER/NAME[@REVISION]."""
    path = Path(source).expanduser()
    if path.is_dir():
        return checked_folder(path.resolve())
    hub_id = _HUB_ID.fullmatch(source)
    # models/gtp2, where models/ exists, is a mistyped folder and no business of the hub's.
    if hub_id and not Path(hub_id["owner"]).is_dir():
        return HubModel(hub_id["repo"], hub_id["revision"])
    raise InputError(f"{source} is neither a folder nor a hub id (OWNER/NAME[@REVISION])")


def checked_folder(folder: Path) -> Path:
    config = folder / "config.json"
    try:
        settings = json.loads(read_text(config))
    except json.JSONDecodeError as error:
        raise InputError(f"{config}: not valid JSON: {error}") from error
    if not isinstance(settings, dict) or settings.get("model_type") != "gpt2":
        raise InputError(f'{config}: model_type is not "gpt2"')
    if not weight_files(folder):
        raise InputError(f"{folder} has no model.safetensors")
    for file in weight_files(folder):
        check_safetensors(file)
    # Without these transformers builds an empty tokenizer, and says nothing.
    tokenizers = [["tokenizer.json"], ["vocab.json", "merges.txt"]]
    if not any(all((folder / name).is_file() for name in names) for names in tokenizers):
        raise InputError(f"{folder} has no tokenizer.json, nor vocab.json with merges.txt")
    return folder


def check_safetensors(file: Path) -> None:
    """Reads the header alone, which gives away a file that was cut short."""
    try:
        with safe_open(file, "numpy"):
            pass
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(f"{file}: missing, cut short or damaged ({error})") from error


def weight_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("model*.safetensors"))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Checks that every file of a model, an SAE or a corpus needs."""

import hashlib
import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ..datafiles import read_text
from ..errors import InputError

_LFS_POINTER = b"version https://git-lfs"


def printable(path: Path | str) -> str:
    """Python keeps the bytes of a name that it can't decode in a form that can't be written out."""
    return str(path).encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def check_name(path: Path | str) -> None:
    if printable(path) != str(path):
        raise InputError(
            f"{printable(path)!a}: Python can't decode this name in the current locale; "
            "set PYTHONUTF8=1, or rename it"
        )


def refuse_lfs_pointer(file: Path) -> None:
    with file.open("rb") as stream:
        if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(
                f"{printable(file)} is a git-lfs pointer, not the file itself; "
                "run `git lfs pull` in its repository"
            )


def check_safetensors(file: Path) -> None:
    """Reads the header alone, which gives away a file that was cut short."""
    try:
        refuse_lfs_pointer(file)
        with safe_open(file, "numpy"):
            pass
    except (SafetensorError, FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"{file}: missing, cut short or damaged ({error}); copy or download it again"
        ) from error


def tensor_shapes(file: Path) -> dict[str, list[int]]:
    with safe_open(file, "numpy") as tensors:
        return {name: tensors.get_slice(name).get_shape() for name in tensors.keys()}  # noqa: SIM118


def tensor_types(file: Path) -> dict[str, str]:
    with safe_open(file, "numpy") as tensors:
        return {name: tensors.get_slice(name).get_dtype() for name in tensors.keys()}  # noqa: SIM118


def read_settings(file: Path) -> dict[str, Any]:
    try:
        settings = json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not valid JSON: {error}") from error
    if not isinstance(settings, dict):
        raise InputError(f"{file}: should be a JSON object")
    return settings


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Paths as people type them."""

import os
from pathlib import Path


def user_path(text: str | Path) -> Path:
    """`Path.expanduser` would raise RuntimeError on a slip such as ~models/gpt2."""
    return Path(os.path.expanduser(text))  # noqa: PTH111

"""Runs claims and reports on them. Nothing here knows about countries or particular papers."""

import sys
from pathlib import Path

from .old_names import OldModules

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries the suite inside this package; in a checkout it stands beside it.
INSTALLED = (_PACKAGE / "papers").is_dir()
SUITE_ROOT = _PACKAGE / "papers" if INSTALLED else _PACKAGE.parent

sys.meta_path.append(OldModules(SUITE_ROOT))

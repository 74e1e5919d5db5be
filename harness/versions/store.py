"""Keeps the overlays that were used last, so that a release is installed only once."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.version import Version

from ..errors import InputError
from . import pip
from .overlay import Overlay, own_packages
from .packages import versions_of
from .support import allowed
from .wishes import Wish

MOST_KEPT = 16
FINISHED = "claimsuite-finished.txt"


def default_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "claimsuite", "environments")


@dataclass(frozen=True)
class Store:
    folder: Path

    @contextmanager
    def overlay(self, wish: Wish) -> Iterator[Overlay]:
        """Only exact releases are kept. A source may have changed, and a torch takes gigabytes."""
        lasting = not (wish.sources or wish.newest or "torch" in wish.pins)
        with self._kept(wish) if lasting else self._temporary() as overlay:
            finished = overlay.folder / FINISHED
            if finished.exists():
                print(f"Reusing the environment with {wish}.", file=sys.stderr)
            else:
                print(f"Installing {wish}...", file=sys.stderr)
                overlay.create()
                overlay.install(wish)
            finished.write_text(f"{wish}\n", encoding="utf-8")  # its date orders the overlays
            overlay.refuse_if_hidden()
            yield overlay

    def releases(self, package: str) -> list[Version]:
        with self._temporary() as overlay:  # this environment may have no pip of its own
            overlay.create()
            return pip.releases(overlay.python, package)

    @contextmanager
    def _temporary(self) -> Iterator[Overlay]:
        with tempfile.TemporaryDirectory(prefix="temporary-", dir=self._made()) as folder:
            yield Overlay(Path(folder))

    @contextmanager
    def _kept(self, wish: Wish) -> Iterator[Overlay]:
        folder = self._made() / _name(wish)
        with FileLock(folder.with_suffix(".lock")):
            try:
                yield Overlay(folder)
            finally:
                if not (folder / FINISHED).exists():
                    shutil.rmtree(folder, ignore_errors=True)
        self._prune()

    def _prune(self) -> None:
        finished = sorted(self.folder.glob(f"*/{FINISHED}"), key=lambda path: path.stat().st_mtime)
        for marker in finished[:-MOST_KEPT]:
            with suppress(Timeout), FileLock(marker.parent.with_suffix(".lock"), timeout=0):
                marker.unlink(missing_ok=True)  # first, so that half a folder is never reused
                shutil.rmtree(marker.parent, ignore_errors=True)

    def _made(self) -> Path:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(
                f"{self.folder}: {error.strerror}; choose another folder with --environments"
            ) from error
        return self.folder


def _name(wish: Wish) -> str:
    """An overlay suits only the packages that lay under it when it was made."""
    below = sys.prefix, sys.version, versions_of(own_packages()), list(map(str, allowed().values()))
    facts = below, sorted(wish.requirements), wish.force
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

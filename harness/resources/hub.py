"""One repository of the Hugging Face hub at one commit. What is cached is read with no network."""

import glob
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Event
from typing import Any

from ..errors import Unavailable
from ..progress import download_progress
from .hub_failures import TRIES, T, ask_hub

# Large files come through Xet, whose own defaults sit out a stall for half an hour.
os.environ.setdefault("HF_XET_CLIENT_READ_TIMEOUT", "30s")
os.environ.setdefault("HF_XET_CLIENT_RETRY_MAX_ATTEMPTS", "3")
os.environ.setdefault("HF_XET_CLIENT_RETRY_MAX_DURATION", "10s")

COMMIT = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True)
class HubRepo:
    """`revision` is a branch, a tag or a commit, and None is the main branch.

    A refusal calls the resource `label`, and offers the option `alternative` in its place.
    """

    id: str
    revision: str | None
    label: str = ""
    alternative: str = ""
    kind: str = "model"

    @property
    def cache(self) -> Path:
        from huggingface_hub import constants

        return Path(constants.HF_HUB_CACHE).expanduser() / "--".join(
            [f"{self.kind}s", *self.id.split("/")]
        )

    @property
    def pinned(self) -> str | None:
        return self.revision if COMMIT.fullmatch(self.revision or "") else None

    @property
    def cached_commit(self) -> str | None:
        """What the revision stood for when files were last downloaded from it."""
        with suppress(OSError):
            return self.pinned or self.ref.read_text(encoding="utf-8").strip()
        return None

    @property
    def ref(self) -> Path:
        return self.cache / "refs" / (self.revision or "main")

    def ask(self, call: Callable[[Event], T], tries: int = TRIES) -> T:
        return ask_hub(call, f"{self.label} (hub id {self.id})", self.alternative, tries)

    def look_up(self, revision: str | None) -> str:
        from huggingface_hub import HfApi, constants

        timeout = constants.HF_HUB_ETAG_TIMEOUT
        info = HfApi().repo_info(self.id, revision=revision, repo_type=self.kind, timeout=timeout)
        return str(info.sha)

    def commit(self) -> str:
        """Where the revision stands on the hub or, if the hub can't say at once, in the cache."""
        if self.pinned:
            return self.pinned
        cached = self.cached_commit
        try:
            return self.ask(lambda _: self.look_up(self.revision), tries=1 if cached else TRIES)
        except Unavailable:
            if cached:
                return cached
            raise


# Gives the commit at which a repository is read, such as `HubRepo.commit` does.
Resolver = Callable[[HubRepo], str]


class Snapshot:
    """After one refusal it keeps to the cache, so that a failing hub is not asked for each file."""

    def __init__(self, repo: HubRepo, commit: str) -> None:
        self.repo, self.commit = repo, commit
        self.folder = repo.cache / "snapshots" / commit
        self._refusal: Unavailable | None = None

    def names(self) -> list[str]:
        """Of all the commit's files. The list is kept in the cache, since it can never change."""
        kept = self.repo.cache / "claimsuite" / f"{self.commit}.json"
        if kept.is_file():
            return list(json.loads(kept.read_bytes()))
        from huggingface_hub import HfApi

        repo = self.repo
        names = self._ask(
            lambda _: HfApi().list_repo_files(repo.id, revision=self.commit, repo_type=repo.kind)
        )
        _keep(kept, json.dumps(names))
        return names

    def file(self, name: str) -> Path | None:
        """None if the commit has no such file."""
        if not (self.folder / name).is_file():
            known_absent = (self.repo.cache / ".no_exist" / self.commit / name).exists()
            if known_absent or name not in self.names():
                return None
            self._ask(lambda downloading: self._download(name, downloading))
        return self.folder / name

    def remember(self) -> None:
        """Makes this the commit that the revision stands for offline. Call it once it is usable."""
        if self.repo.cached_commit != self.commit:
            _keep(self.repo.ref, self.commit)

    def _ask(self, call: Callable[[Event], T]) -> T:
        if self._refusal:
            raise self._refusal
        try:
            return self.repo.ask(call)
        except Unavailable as error:
            self._refusal = error
            raise

    def _download(self, name: str, downloading: Event) -> None:
        from huggingface_hub import snapshot_download

        bars: Any
        with download_progress(f"{self.repo.label}, {name}", downloading) as bars:
            snapshot_download(
                self.repo.id,
                repo_type=self.repo.kind,
                revision=self.commit,
                allow_patterns=glob.escape(name),
                tqdm_class=bars,
            )
        # If its listing fails, it returns whatever is cached, and does not say why.
        if not (self.folder / name).is_file():
            self.repo.look_up(self.commit)
            raise ConnectionError(f"{name} did not arrive")


def _keep(path: Path, text: str) -> None:
    """Other workers may be reading the file, and a cache that is read-only is still of use."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
            file.write(text)
        Path(file.name).chmod(0o644)
        Path(file.name).replace(path)

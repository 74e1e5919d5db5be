"""One repository of the Hugging Face hub at one commit. What is cached is read with no network."""

import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from ..errors import Unavailable
from ..progress import download_progress
from .hub_failures import asking_hub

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

    def asking(self) -> AbstractContextManager[None]:
        return asking_hub(f"{self.label} (hub id {self.id})", self.alternative)

    def commit(self) -> str:
        """Where the revision stands on the hub or, if the hub can't say, in the cache."""
        if self.pinned:
            return self.pinned
        from huggingface_hub import HfApi

        try:
            with self.asking():
                return str(
                    HfApi().repo_info(self.id, revision=self.revision, repo_type=self.kind).sha
                )
        except Unavailable:
            if self.cached_commit:
                return self.cached_commit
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

        with self.repo.asking():
            names = HfApi().list_repo_files(
                self.repo.id, revision=self.commit, repo_type=self.repo.kind
            )
        _keep(kept, json.dumps(names))
        return names

    def file(self, name: str) -> Path | None:
        """None if the commit has no such file."""
        if (self.repo.cache / ".no_exist" / self.commit / name).exists():
            return None
        if not (self.folder / name).is_file() and not self._download(name):
            return None
        return self.folder / name

    def remember(self) -> None:
        """Makes this the commit that the revision stands for offline. Call it once it is usable."""
        if self.repo.cached_commit != self.commit:
            _keep(self.repo.ref, self.commit)

    def _download(self, name: str) -> bool:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        if self._refusal:
            raise self._refusal
        try:
            with self.repo.asking(), suppress(RemoteEntryNotFoundError):
                hf_hub_download(
                    self.repo.id,
                    name,
                    repo_type=self.repo.kind,
                    revision=self.commit,
                    tqdm_class=download_progress(f"{self.repo.label}, {name}"),
                )
                return True
        except Unavailable as error:
            self._refusal = error
            raise
        return False


def _keep(path: Path, text: str) -> None:
    """Other workers may be reading the file, and a cache that is read-only is still of use."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
            file.write(text)
        Path(file.name).chmod(0o644)
        Path(file.name).replace(path)

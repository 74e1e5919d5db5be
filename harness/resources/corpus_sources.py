"""A corpus on disk, and one on the hub."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from ..datafiles import visible_files
from ..errors import InputError
from ..fingerprints import Stage
from ..progress import Progress
from .documents import JSON_LINES, PARQUET, ROW_FORMATS, read_documents
from .files import printable, sha256
from .hub import Snapshot

# What a data set's folder has beside its rows.
_NOTES = re.compile(r"(readme|license)(\.\w+)?|dataset_infos?\.json", re.IGNORECASE)
_TRAINING_SPLIT = re.compile(r"(?<![a-z])train(?![a-z])")


@dataclass(frozen=True)
class FolderCorpus:
    """A file, or every file below a folder in the order of their paths."""

    folder: Path

    def documents(self, limit: int) -> Iterator[str]:
        return islice(self._documents(), limit)

    def check(self) -> None:
        if not any(document.strip() for document in self._documents()):
            raise InputError("it holds no text")

    @cached_property
    def fingerprint(self) -> list[Stage]:
        size = sum(file.stat().st_size for file in self._files)
        digest = hashlib.sha256()
        for file in Progress(self._files, desc="fingerprinting the corpus", unit="file"):
            try:
                digest.update(sha256(file).encode())
            except OSError as error:
                raise InputError(f"{printable(file)}: {error.strerror}") from error
        return [
            Stage(name="documents", text=f"{len(self._files)} files of {size} bytes"),
            Stage(name="text of the documents", text=f"sha256 {digest.hexdigest()[:16]}"),
        ]

    @cached_property
    def _files(self) -> list[Path]:
        files = visible_files(self.folder) if self.folder.is_dir() else [self.folder]
        if any(file.suffix.lower() in ROW_FORMATS for file in files):
            return [file for file in files if not _NOTES.fullmatch(file.name)]
        return files

    def _documents(self) -> Iterator[str]:
        return chain.from_iterable(map(read_documents, self._files))


class HubCorpus:
    """A data set's training split. A shard is downloaded only when its first row is needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._shards = _training_shards(snapshot)
        self.commit = snapshot.commit
        self.fingerprint = [Stage(name="documents", text=f"commit {snapshot.commit}")]

    def documents(self, limit: int) -> Iterator[str]:
        return islice(chain.from_iterable(map(self._rows, self._shards)), limit)

    def _rows(self, shard: str) -> Iterator[str]:
        file = self._snapshot.file(shard)
        if file is None:
            raise InputError(f"{self._snapshot.repo.id} lists {shard}, but does not have it")
        self._snapshot.remember()
        return read_documents(file)


def _training_shards(snapshot: Snapshot) -> list[str]:
    names = sorted(name for name in snapshot.names() if not _NOTES.fullmatch(name))
    shards = [name for name in names if name.endswith(PARQUET)]
    shards = shards or [name for name in names if name.endswith(JSON_LINES)]
    shards = [name for name in shards if _TRAINING_SPLIT.search(name)] or shards
    folders = sorted({str(PurePosixPath(name).parent) for name in shards})
    if len(folders) != 1:
        found = f"several subsets, such as {folders[0]} and {folders[1]}" if folders else None
        raise InputError(
            f"{snapshot.repo.id} has {found or 'no parquet or .jsonl files'}; download the text "
            "that you want, and pass --corpus=FOLDER"
        )
    return shards

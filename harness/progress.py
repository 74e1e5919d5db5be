"""Progress bars that reach the terminal from inside a captured test or an xdist worker."""

import os
import sys
from collections.abc import Callable
from typing import Any, ClassVar, TextIO

from tqdm.auto import tqdm


class Progress(tqdm):  # type: ignore[type-arg]
    """Stays silent for short work, and updates seldom when the output is a log."""

    _terminal: ClassVar[TextIO | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        stream = self._terminal or sys.stderr
        pause = 1 if stream.isatty() else 10
        kwargs.update(file=stream, delay=3, mininterval=pause, leave=False)
        super().__init__(*args, **kwargs)

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        # The hub redraws its bars whatever the delay, even when it had nothing to download.
        if self.n and self.format_dict["elapsed"] >= self.delay:
            return super().display(msg, pos)
        return False

    @classmethod
    def attach_to_terminal(cls) -> Callable[[], None]:
        """Call while pytest is not capturing. Returns the function that lets go again."""
        terminal = cls._terminal = os.fdopen(os.dup(2), "w", errors="replace")

        def detach() -> None:
            cls._terminal = None
            terminal.close()

        return detach


def download_progress(label: str) -> type[Progress]:
    """The hub draws bars for files, for the network and for the disk. This keeps the last."""

    class Download(Progress):
        def display(self, msg: str | None = None, pos: int | None = None) -> Any:
            if self.unit != "B" or self.desc.startswith("Download"):
                return False
            self.desc = label
            return super().display(msg, pos)

    return Download

"""Child processes that end when this one is stopped."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Ended:
    """`lines` has standard output and standard error together."""

    status: int
    lines: list[str]


def run_child(command: Sequence[str | Path], *, echo: bool = False) -> Ended:
    """`echo` also shows its output, on standard error, as it comes."""
    lines = []
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            for line in child.stdout or ():
                lines.append(line.rstrip())
                if echo:
                    print(line, end="", file=sys.stderr)
        except BaseException:
            # It must have gone before its environment is cleared away.
            child.terminate()
            child.communicate()
            raise
    return Ended(child.returncode, lines)


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """A CI job is cancelled with SIGTERM, which must tidy up as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)

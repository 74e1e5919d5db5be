"""The names that a piece of code uses, read from its bytecode."""

import dis
import sys
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple


class Uses(NamedTuple):
    """`names` has every name and text that the code reads, other than to call its `append`."""

    names: set[str]
    globals: set[str]
    imports: set[str]


@cache
def uses_of(code: CodeType) -> Uses:
    """With those of the functions and classes that are defined inside it."""
    uses = Uses(set(), set(), set())
    steps = (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for step, following in pairwise(steps):
        if isinstance(step.argval, CodeType):
            for outer, inner in zip(uses, uses_of(step.argval), strict=True):
                outer.update(inner)
        elif isinstance(step.argval, str):
            if following.argval != "append" or following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                uses.names.add(step.argval)
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                uses.globals.add(step.argval)
            if step.opname == "IMPORT_NAME":
                uses.imports.add(step.argval)
    return uses


def modules_meant(imports: set[str], package: str) -> list[str]:
    """The loaded modules that imports inside a function may mean, whether relative or not."""
    parts = package.split(".")
    starts = [".".join(parts[:count]) for count in range(len(parts) + 1)]
    meant = {f"{start}.{name}".strip(".") for start in starts for name in imports}
    meant |= {name.partition(".")[0] for name in imports}
    return [name for name in meant if name in sys.modules]

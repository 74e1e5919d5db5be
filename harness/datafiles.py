"""Reads the TOML that people type, and names the file and the key of whatever is wrong."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import ErrorDetails

from . import printed
from .errors import InputError

T = TypeVar("T")

_PLAIN_MESSAGES = {
    "extra_forbidden": "unknown key",
    "missing": "missing",
    "tuple_type": "should be a list",
    "string_type": "should be text in quotes",
    "model_type": "should be a table",
}


def _tidy(text: str) -> str:
    """Stray and non-breaking spaces come along with pasted text, and would change its tokens."""
    if not text.strip():
        raise ValueError("should not be empty")
    return " ".join(text.split())


def _share(number: object) -> float:
    parsed = printed.parse(number)
    return float(parsed.value / 100 if parsed.percent else parsed.value)


def _number(number: object) -> float:
    if printed.parse(number).percent:
        raise ValueError("should not be a percentage")
    return _share(number)


Text = Annotated[str, AfterValidator(_tidy)]
Number = Annotated[float, BeforeValidator(_number)]
Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]
Count = Annotated[
    int, BeforeValidator(lambda number: int(printed.parse(number, whole=True).value)), Field(ge=0)
]


class Table(BaseModel):
    """A TOML table with a fixed set of keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def reject_repeats(values: Iterable[Hashable]) -> None:
    for value, times in Counter(values).items():
        if times > 1:
            raise ValueError(f"{value!r} is listed {times} times")


def distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    """`reject_repeats`, as the validator of a list."""
    reject_repeats(values)
    return values


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, in a fixed order, but for hidden files and folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def toml_files(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix.lower() == ".toml"]


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # tomllib gives a position but not always the key, so quote the line.
        position = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(position[1]) - 1] if position else text.strip().split("\n")[-1]
        raise InputError(f"{path}: {error}: {line.strip()}") from error


def load(schema: type[T], path: Path, context: Mapping[str, Any] | None = None) -> T:
    return validate(schema, read_toml(path), lambda _: path, context)


def validate(
    schema: type[T],
    data: Mapping[str, Any],
    file_of: Callable[[str], Path],
    context: Mapping[str, Any] | None = None,
) -> T:
    """`file_of` says which file a top-level key was read from."""
    try:
        return TypeAdapter(schema).validate_python(data, context=context)
    except ValidationError as error:
        problems = [_describe(problem, file_of) for problem in error.errors()]
        raise InputError("\n".join(problems)) from error


def _describe(problem: ErrorDetails, file_of: Callable[[str], Path]) -> str:
    # Parts in brackets are pydantic's or a union's tags, which the file does not contain.
    parts = [part for part in problem["loc"] if not str(part).startswith("[")]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts)
    message = _PLAIN_MESSAGES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{file_of(str(parts[0]))}: {key[1:]}: {message}"

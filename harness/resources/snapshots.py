"""Private copies of experiments' results, and keys by which equal arguments are recognised."""

import dataclasses
import hashlib
import io
import pickle
from collections.abc import Hashable, MappingView
from functools import cache
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from ..errors import InputError, first_line

_PACKAGE = __name__.partition(".")[0]
_OUR_RESOURCES = tuple(f"{_PACKAGE}.{part}." for part in ("inference", "plugin", "resources"))
_THEIR_RESOURCES = ("torch.nn.modules.", "transformers.tokenization")
_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError)


class Snapshot:
    """A value as it was. Models, SAEs and code inside it are shared, and all else is copied.

    It is pickled because a DataFrame's own deep copy still shares any lists in its cells.
    """

    def __init__(self, value: object) -> None:
        file = io.BytesIO()
        pickler = _SharingPickler(file)
        try:
            pickler.dump(value)
        except _UNPICKLABLE as error:
            raise InputError(
                f"an experiment's result must be data that can be copied ({first_line(error)})"
            ) from error
        self._bytes, self._shared = file.getvalue(), pickler.shared

    def copy(self) -> Any:
        return _SharingUnpickler(io.BytesIO(self._bytes), self._shared).load()

    @property
    def key(self) -> Hashable:
        return hashlib.sha256(self._bytes).digest(), tuple(map(_Same, self._shared))


class _SharingPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.shared: list[object] = []

    def persistent_id(self, value: object) -> int | None:
        if not _is_shared(type(value)):  # type: ignore[arg-type]
            return None
        self.shared.append(value)
        return len(self.shared) - 1


class _SharingUnpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[object]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, place: int) -> object:
        return self._shared[place]


def key_of(value: object) -> Hashable:
    """Equal for two copies of one result, even if it is hashed by identity, until one is edited."""
    kind: Any = type(value)
    if _is_shared(kind):
        return _Same(value)
    if isinstance(value, tuple | list):
        return kind, tuple(map(key_of, value))
    if dataclasses.is_dataclass(value):
        return kind, tuple(key_of(getattr(value, f.name)) for f in dataclasses.fields(value))
    if isinstance(value, dict):
        return kind, key_of(list(value.items()))
    if isinstance(value, Hashable) and kind.__eq__ is not object.__eq__ and not _is_tensor(kind):
        return value
    try:
        return Snapshot(value).key
    except InputError:
        return _Same(value)


class _Same:
    """Equal for one and the same object, which it keeps alive so that its id is not used again."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)


def _is_tensor(kind: type) -> bool:
    """It has an `==` of its own, but is hashed by identity."""
    return any(base.__module__ == "torch" for base in kind.__mro__)


@cache
def _is_shared(kind: type) -> bool:
    if issubclass(kind, type | FunctionType | ModuleType | MappingView | MappingProxyType):
        return True
    homes = [base.__module__ for base in kind.__mro__]
    is_data = dataclasses.is_dataclass(kind) or kind.__eq__ is not object.__eq__
    ours = not is_data and any(home.startswith(_OUR_RESOURCES) for home in homes)
    return ours or any(home.startswith(_THEIR_RESOURCES) for home in homes)

"""Work that is done once in a process."""

import traceback
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class OnceCache:
    """Failures are remembered too, so that a refusing hub is not asked for every claim."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            try:
                self._results[key] = compute()
            except Exception as error:
                traceback.clear_frames(error.__traceback__)  # they may hold a large model
                self._results[key] = error
        if isinstance(self._results[key], Exception):
            raise self._results[key]
        return cast(T, self._results[key])

    def __contains__(self, key: Hashable) -> bool:
        return key in self._results

    def forget(self, key: Hashable) -> None:
        self._results.pop(key, None)

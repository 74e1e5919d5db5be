"""Tells a hub that refuses or can't be reached from every other failure."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Unavailable, first_line


@contextmanager
def asking_hub(what: str, remedy: str) -> Iterator[None]:
    from huggingface_hub.errors import LocalEntryNotFoundError
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    try:
        yield
    # HTTPError covers bad statuses and dropped connections; ConnectionError covers offline mode.
    except (httpx.HTTPError, ConnectionError, LocalEntryNotFoundError) as error:
        cause = first_line(error.__cause__ or error)
        raise Unavailable(f"{what} could not be fetched ({cause}); {remedy}.") from error

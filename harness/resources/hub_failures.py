"""Makes every failure to fetch from the hub end soon, in one line that names a remedy."""

import errno
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import Unavailable, first_line

SILENCE_SECONDS = 20
TRIES = 4

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
_LOG_IN = (
    "if the id is right and the repository is gated or private, get access on its hub page and "
    "log in with `hf auth login` or HF_TOKEN"
)


@contextmanager
def asking_hub(what: str, alternative: str) -> Iterator[None]:
    """Raises Unavailable. `alternative` is the option that takes the resource from disk."""
    from huggingface_hub import get_session
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    patience = _Patience()
    try:
        hooks = get_session().event_hooks
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
        raise _refusal(what, error, "check the proxy settings", alternative) from error
    hooks["request"].append(patience.before)
    hooks["response"].append(patience.after)
    try:
        yield
    # The hub's Xet client reports its failures as RuntimeError, and a reply that is not JSON, such
    # as a proxy's login page, is a ValueError.
    except (httpx.HTTPError, httpx.InvalidURL, OSError, RuntimeError, ValueError) as error:
        raise _refusal(what, error, _remedy(error, patience.status), alternative) from error
    finally:
        hooks["request"].remove(patience.before)
        hooks["response"].remove(patience.after)


class _Patience:
    """Bounds the client's waiting, which settings such as HF_HUB_ETAG_TIMEOUT can make endless."""

    def __init__(self) -> None:
        self.status: int | None = None
        self._tries: Counter[tuple[str, str]] = Counter()

    def before(self, request: Any) -> None:
        key = request.method, str(request.url)
        self._tries[key] += 1
        if self._tries[key] > TRIES:
            refused = self.status and self.status >= 400
            outcome = f"the hub answered {self.status}" if refused else "it stalled or was cut off"
            raise ConnectionError(f"{outcome}, {TRIES} times")
        request.extensions["timeout"] = {
            step: min(seconds or SILENCE_SECONDS, SILENCE_SECONDS)
            for step, seconds in request.extensions["timeout"].items()
        }

    def after(self, response: Any) -> None:
        self.status = response.status_code
        # The client would sleep for as long as these ask. Without them it waits a few seconds.
        for header in ("retry-after", "ratelimit"):
            response.headers.pop(header, None)


def _remedy(error: Exception, status: int | None) -> str:
    from huggingface_hub import constants

    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return f"make room in {constants.HF_HUB_CACHE}, or set HF_HUB_CACHE to another folder"
    if constants.HF_HUB_OFFLINE:
        return "it is not in the cache, so unset HF_HUB_OFFLINE"
    if status in (401, 403):
        return _LOG_IN
    if status == 404:
        return "check the id and the revision"
    if status == 429:
        return "the hub is limiting requests, so wait a few minutes and run again"
    return "check the connection and run again"


def _refusal(what: str, error: Exception, remedy: str, alternative: str) -> Unavailable:
    root = error.__cause__ or error
    status = getattr(getattr(root, "response", None), "status_code", 0)
    cause = f"the hub answered {status}" if status >= 400 else first_line(root)
    return Unavailable(f"{what} could not be fetched ({cause}); {remedy}, or pass {alternative}.")

"""Makes a request to the hub recover, or end in one line that names a remedy."""

import errno
import os
import re
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import Any, TypeVar

import tenacity

from ..errors import Unavailable, first_line
from ..progress import Progress

T = TypeVar("T")

TRIES = 5
RATE_LIMIT_SECONDS = 300  # the hub counts requests in windows of this length

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


def ask_hub(call: Callable[[Event], T], what: str, alternative: str, tries: int = TRIES) -> T:
    """Raises Unavailable. `call` sets its argument if it starts on a download, which may be long.

    The client retries some requests, but no branch lookup and no 502 from the file server.
    """
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, Exception) and not _remedy(e)),
        stop=tenacity.stop_after_attempt(tries) | tenacity.stop_after_delay(RATE_LIMIT_SECONDS),
        wait=_pause,
        before_sleep=lambda state: Progress.say(
            f"Asking the hub again for {what} in {state.upcoming_sleep:.0f} s."
        ),
        reraise=True,
    )
    try:
        return retrying(lambda: _in_time(call, what))
    except Exception as error:  # each version of the client has errors of its own, as has Xet
        status = _status(error)
        cause = f"the hub answered {status}" if status else first_line(error.__cause__ or error)
        again = "wait a few minutes" if status else "check the connection and any proxy,"
        remedy = _remedy(error) or f"{again} and run again"
        message = f"{what} could not be fetched ({cause}); {remedy}, or pass {alternative}."
        raise Unavailable(message) from error


def _in_time(call: Callable[[Event], T], what: str) -> T:
    """The client lists a repository's files with no timeout, and has no setting for one."""
    from huggingface_hub import constants

    # A listing may take several requests, with pauses between them.
    seconds, downloading = 6 * constants.HF_HUB_ETAG_TIMEOUT, Event()
    with ThreadPool(1) as pool:  # unlike an executor's, its thread lets the process end
        answer = pool.apply_async(call, [downloading])
        answer.wait(seconds)
        if not answer.ready():
            if not downloading.is_set():
                raise TimeoutError(f"no answer in {seconds:g} s")
            Progress.say(f"Still waiting for the hub to send {what}.")
        return answer.get()


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    if error and _status(error) == 429:
        headers = _response(error).headers
        reset = re.search(r"\bt=(\d+)", headers.get("RateLimit", ""))
        seconds = reset[1] if reset else headers.get("Retry-After", "")
        if seconds.isdecimal():
            return min(int(seconds), RATE_LIMIT_SECONDS) + 1
    return tenacity.wait_exponential()(state)


def _remedy(error: Exception) -> str | None:
    """None if the failure may pass by itself."""
    from huggingface_hub import constants

    if _status(error) in (401, 403):
        return (
            "if the id is right and the repository is gated or private, get access on its hub page "
            "and log in with `hf auth login` or HF_TOKEN"
        )
    if _status(error) == 404:
        return "check the id and the revision"
    if any(os.strerror(number) in str(error) for number in _DISK_ERRORS):  # Xet gives no errno
        return f"make room in {constants.HF_HUB_CACHE}, or set HF_HUB_CACHE to another folder"
    return "it is not in the cache, so unset HF_HUB_OFFLINE" if constants.HF_HUB_OFFLINE else None


def _status(error: BaseException) -> int | None:
    return getattr(_response(error), "status_code", None)


def _response(error: BaseException) -> Any:
    return getattr(error.__cause__ or error, "response", None)

"""The two kinds of failure that are told to the user in words, without a traceback."""


class InputError(Exception):
    """A file, folder or option is wrong. The message says which, and how."""


class Unavailable(Exception):
    """A model, SAE or corpus can't be had. The message gives the reason and the remedy."""


class NotRequested(Unavailable):
    """A model or corpus that this run was not asked to use."""


class OutOfRoom(Unavailable):
    """A model or SAE that does not fit in the free memory."""


class NotApplicable(Unavailable):
    """A claim that has no meaning for the SAE release in use. No option makes it a failure."""


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0].removesuffix(": ")

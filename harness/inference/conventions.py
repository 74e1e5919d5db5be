"""How text becomes tokens and scores. Only a robustness variation departs from the defaults."""

from pydantic import StrictBool

from ..datafiles import Table


class Conventions(Table):
    """`bos` overrules the model's own convention on starting a prompt with BOS.

    `whole_names` scores a name by all of its tokens, and not by its first alone.
    """

    bos: StrictBool | None = None
    whole_names: StrictBool = False

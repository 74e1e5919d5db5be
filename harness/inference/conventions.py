"""How text becomes tokens and scores. Only a robustness variation departs from the defaults."""

from pydantic import StrictBool

from ..datafiles import Table


class Conventions(Table):
    """`whole_names` scores a name by all of its tokens, and not by its first alone."""

    bos: StrictBool = True
    whole_names: StrictBool = False

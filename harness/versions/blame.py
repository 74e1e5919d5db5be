"""Which package, and which of its releases, is to blame for a trial that went wrong."""

import sys
from collections.abc import Iterable

from ..errors import InputError
from .bisection import Bisection
from .findings import Finding, finding_of
from .notes import LIBRARIES
from .overlay import own_packages
from .store import Store
from .trials import SuiteRun, Trials
from .wishes import Wish

MOST_CLAIMS = 3


def narrowed(trials: Trials, old: SuiteRun, new: SuiteRun) -> Trials:
    """A few of the claims that went wrong are enough to bisect with, and far quicker than all."""
    sound = [c.id for c in old.record.measured if c.outcome != "failed"] if old.record else []
    failed = {c.id for c in new.record.claims if c.outcome == "failed"} if new.record else sound
    chosen = [claim for claim in sound if claim in failed][:MOST_CLAIMS]
    selection = ["-k", " or ".join(chosen)] * bool(chosen)  # pytest takes the last -k
    return Trials([*trials.arguments, *selection], trials.folder / "bisect")


def blame(tried: dict[str, str], wish: Wish, store: Store, trials: Trials) -> Finding:
    """Moves each of the `tried` packages alone, and bisects the first that then does harm."""
    own, harmless, notes = own_packages(), [], []
    fixed = Wish(pre=wish.pre, force=wish.force)
    for name in _likeliest_first(tried.keys() & own.keys(), wish):
        try:
            bisection = Bisection(name, (own[name].version, tried[name]), fixed, store, trials)
            ending = bisection.run()
        except InputError as error:
            print(error, file=sys.stderr)
            notes.append(f"{name} could not be bisected: {error}")
            continue
        if ending != "bad is clean":
            return finding_of(bisection, ending)
        harmless.append(f"{name} {tried[name]}")
    notes += [f"Each of these is harmless alone: {', '.join(harmless)}."] * bool(harmless)
    return Finding("No single release was found to blame.", notes=notes)


def _likeliest_first(names: Iterable[str], wish: Wish) -> list[str]:
    order = [*wish.pins, *LIBRARIES]
    return sorted(names, key=lambda name: ([*order, name].index(name), name))

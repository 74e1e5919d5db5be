"""How torch's threads wait for each other. A user's own setting always wins."""

import os

_WAIT_SETTINGS = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME")
_COUNT_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
# GNU OpenMP spins 300,000 times by default. A short spin still catches a thread that is running.
SPINS = 1000


def let_threads_sleep() -> None:
    """On a busy machine, a thread that spins keeps the core from the one that it waits for.

    OpenMP reads its settings once, so call this before torch is imported.
    """
    if not any(map(os.environ.get, _WAIT_SETTINGS)):
        os.environ.update(OMP_WAIT_POLICY="PASSIVE", GOMP_SPINCOUNT=str(SPINS))


def user_chose_threads() -> bool:
    return any(map(os.environ.get, _COUNT_SETTINGS))

"""One commit for each branch that a run follows, the same in every worker.

The controller looks it up when a worker first asks, so a run that needs no such resource asks the
hub nothing. They talk over an execnet channel, since they may not share a disk.
"""

import dataclasses
import threading
from typing import Any

from ..errors import Unavailable, in_words
from ..resources.hub import HubRepo, Resolver
from ..resources.once import OnceCache


class Commits:
    def __init__(self) -> None:
        self._once = OnceCache()
        self._lock = threading.Lock()  # each worker is answered on a thread of its own

    def __call__(self, repo: HubRepo) -> str:
        with self._lock:
            return self._once((repo.kind, repo.id, repo.revision), repo.commit)

    def channel_to(self, gateway: Any) -> Any:
        channel = gateway.newchannel()

        def answer(fields: dict[str, Any]) -> None:
            commit = refusal = None
            try:
                commit = self(HubRepo(**fields))
            except Exception as error:  # the worker is waiting, whatever went wrong
                refusal = in_words(error)
            channel.send((commit, refusal))

        channel.setcallback(answer)
        return channel


def asking_controller(channel: Any) -> Resolver:
    def resolve(repo: HubRepo) -> str:
        channel.send(dataclasses.asdict(repo))
        commit, refusal = channel.receive()
        if refusal:
            raise Unavailable(refusal)
        return str(commit)

    return lambda repo: repo.pinned or resolve(repo)

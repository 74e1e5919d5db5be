"""A binary search that steps over the places that can't be tested."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Search:
    """Places are numbered from the good end. `good` and `bad` close in on each other."""

    good: int
    bad: int
    untestable: set[int] = field(default_factory=set)

    def run(self, is_bad: Callable[[int], bool | None]) -> None:
        """`is_bad` gives None for a place that can't be tested. Only such places stay between."""
        while places := [p for p in range(self.good + 1, self.bad) if p not in self.untestable]:
            place = places[len(places) // 2]
            verdict = is_bad(place)
            if verdict is None:
                self.untestable.add(place)
            elif verdict:
                self.bad = place
            else:
                self.good = place

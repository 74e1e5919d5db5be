"""How often a sampled figure is judged wrongly: `python -m benchmarks.estimates`. It is seeded."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from tabulate import tabulate

from harness.analysis.estimates import Estimate, Mean, Ratio, Share
from harness.verdicts.figures import NumberFigure

TRIALS, SIZE, GROUPS = 20_000, 200, 20
Draw = Callable[[np.random.Generator], Estimate]


def _skewed(random: np.random.Generator) -> Estimate:
    return Mean(random.gamma(4, 0.25, SIZE))


def _grouped(random: np.random.Generator) -> Estimate:
    groups = np.arange(SIZE) % GROUPS
    return Mean(1 + random.normal(0, 0.2, GROUPS)[groups] + random.normal(0, 0.4, SIZE), groups)


def _ratio(random: np.random.Generator) -> Estimate:
    whole = random.normal(3.5, 1.4, SIZE)
    return Ratio(0.85 * whole + random.normal(0, 1, SIZE), whole)


# What is drawn, and its true value.
CASES: dict[str, tuple[Draw, float]] = {
    "Mean": (lambda random: Mean(random.normal(1, 0.4, SIZE)), 1),
    "Mean of skewed values": (_skewed, 1),
    f"Mean in {GROUPS} groups": (_grouped, 1),
    "Share of 50%": (lambda random: Share(random.random(SIZE) < 0.5), 0.5),
    "Share of 99%": (lambda random: Share(random.random(SIZE) < 0.99), 0.99),
    "Ratio": (_ratio, 0.85),
}


def miss_rates(draw: Draw, truth: float, trials: int, seed: int = 0) -> dict[int, float]:
    """How often it is contradicted, if the paper is too low by 0, 4 or 6 standard errors."""
    random = np.random.default_rng(seed)
    estimates = [draw(random) for _ in range(trials)]
    error = np.median([estimate.error for estimate in estimates])
    misses: Counter[int] = Counter()
    for shift in (0, 4, 6):
        table = {"published": f"{truth - shift * error:.6f}", "precision": 10}
        figure = NumberFigure.model_validate(table)
        misses[shift] = sum(not figure.compare(estimate).ok for estimate in estimates)
    return {shift: count / trials for shift, count in misses.items()}


def main() -> None:
    rows = []
    for name, (draw, truth) in CASES.items():
        rates = miss_rates(draw, truth, TRIALS)
        caught = {f"Caught at {shift} errors": f"{rates[shift]:.0%}" for shift in (4, 6)}
        rows.append({"Figure": name, "False alarms": f"{rates[0]:.3%}"} | caught)
    print(tabulate(rows, headers="keys", tablefmt="github"))


if __name__ == "__main__":
    main()

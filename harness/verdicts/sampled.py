"""How an estimate is held to a published value and to bounds. docs/verdicts.md has the rule."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ..analysis.estimates import Estimate, critical_value
from .measured import Comparison, Sampling

# For one figure that is true. So a suite of a hundred goes red by chance once in a hundred seeds.
FALSE_ALARMS = 1e-4
DEFAULT_PRECISION = 0.2  # as a share of the published value
SIDES = {"above": 1, "at_least": 1, "below": -1, "at_most": -1}


@dataclass(frozen=True)
class _Test:
    """`error_needed` is the standard error that would decide it, if nothing has yet."""

    held: bool = False
    failed: bool = False
    error_needed: float = math.inf


def compare_estimate(result: Comparison, estimate: Estimate) -> Comparison:
    """`result` has the target: its `rule` in fractions, and its tolerance in the printed unit."""
    rule, scale = result.rule, 100 if result.percent else 1
    numbers = {key: float(number) for key, number in rule.items()}
    z = critical_value(FALSE_ALARMS, estimate.freedom)
    bounds = [_bound(estimate, numbers[k], SIDES[k], z) for k in SIDES if k in numbers]
    tests, rounding, precision = list(bounds), result.tolerance, None
    if rounding is not None:
        papers_error = _papers_error(numbers, estimate)
        precision = numbers.get("precision", DEFAULT_PRECISION * abs(numbers["published"]))
        if not precision:
            raise ValueError("an estimate that is held to zero needs a `precision`")
        allowance = z * math.hypot(estimate.error, papers_error)
        result.difference = (estimate.value - numbers["published"]) * scale
        result.tolerance = rounding + allowance * scale
        near = abs(result.difference) <= result.tolerance
        needed = math.sqrt(max((precision / z) ** 2 - papers_error**2, 0))
        tests.append(_Test(near and allowance <= precision, not near, needed))

    result.measured, result.ok = estimate.value * scale, all(test.held for test in tests)
    result.direction_held = all(test.held for test in bounds) if bounds else None
    result.sampling = Sampling(
        **vars(estimate),
        z=z,
        rounding=rounding,
        precision=precision,
        undecided=_undecided(tests),
        key_undecided=_undecided(bounds or tests),
        needed=_size_needed(estimate, tests) if _undecided(tests) or _undecided(bounds) else None,
    )
    return result


def _papers_error(numbers: Mapping[str, float], estimate: Estimate) -> float:
    """From its sample size, the paper's items are taken to vary as much as ours."""
    if "sample_size" in numbers:
        return estimate.spread / math.sqrt(numbers["sample_size"])
    return numbers.get("standard_error", 0)


def _bound(estimate: Estimate, bound: float, side: int, z: float) -> _Test:
    lead, allowance = (estimate.value - bound) * side, z * estimate.error
    return _Test(lead > allowance, lead < -allowance, abs(lead) / z)


def _undecided(tests: list[_Test]) -> bool:
    return not all(test.held for test in tests) and not any(test.failed for test in tests)


def _size_needed(estimate: Estimate, tests: list[_Test]) -> int | None:
    """In groups, if it has any. None where no sample is large enough."""
    error = min(test.error_needed for test in tests if not (test.held or test.failed))
    count = estimate.groups or estimate.size
    return (
        math.ceil(count * (estimate.error / error) ** 2) if error > 1e-6 * estimate.error else None
    )

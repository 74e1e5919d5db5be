"""`--audit-inputs`: checks a claim's `rests_on` by changing each guess and seeing what moves."""

from collections.abc import Iterator
from contextlib import suppress

from ..errors import InputError
from ..inference.conventions import Conventions
from ..suite import Suite
from ..verdicts.expectations import Expectation
from ..verdicts.inputs import InputSet
from ..verdicts.judge import Circumstances, judge
from ..verdicts.measured import FigureResult
from ..verdicts.movement import holds_still
from ..verdicts.record import ClaimResult, SelfCheck
from .attempts import Attempt
from .robustness import Rerun


def audit(suite: Suite, claim: Expectation, result: ClaimResult, rerun: Rerun) -> SelfCheck:
    """Assumed rules without a value can't be changed, and are left alone."""
    guesses = [n for n, own in suite.records.items() if own.source == "assumed" and own.value]
    attempt = rerun(suite.inputs, Conventions())
    usual, read = _figures(claim, attempt), attempt.read
    faults = [
        f"{figure.name} lists {name}, which its test never reads"
        for figure in result.figures
        for name in figure.rests_on
        if name in guesses and name not in read
    ]
    for name in (n for n in guesses if n in read and n not in claim.table.measured_on):
        changed = [
            _figures(claim, rerun(inputs, Conventions())) for inputs in _changes(suite, name)
        ]
        if not any(changed) and name not in claim.rests_on:
            faults.append(f"its test reads {name}, and no other value of that could be measured")
        for figure in usual.values():
            if name not in figure.rests_on and any(_moved(figure, other) for other in changed):
                faults.append(f"{figure.name} moves with {name}, and does not list it")
    detail = "; ".join(faults) or f"guesses that were changed: {len(read & set(guesses))}"
    return SelfCheck(name=f"rests_on is right in {claim.id}", ok=not faults, detail=detail)


def _figures(claim: Expectation, attempt: Attempt) -> dict[str, FigureResult]:
    given = Circumstances(missing=attempt.claim.usage.missing)
    figures = [] if attempt.problem else judge(claim, attempt.claim.measured, given).figures
    return {figure.name: figure for figure in figures}


def _moved(usual: FigureResult, changed: dict[str, FigureResult]) -> bool:
    now = changed.get(usual.name)
    return now is not None and not holds_still(now, usual.value, usual.interval, noise=now.noise)


def _changes(suite: Suite, name: str) -> Iterator[InputSet]:
    """The inputs with one key of this one changed, in each way that its schema allows."""
    record = suite.records[name]
    for key, value in record.value.items():
        listed = [other for other in record.readings.get(key, ()) if other != value]
        for other in listed or _others(value):
            with suppress(InputError):
                yield suite.inputs.changed({name: {key: other}}, suite.root)


def _others(value: object) -> list[object]:
    match value:
        case bool():
            return [not value]
        case int():
            return [value + 1, value // 2]
        case float():
            return [value / 2]
        case str():
            return [f"Old {value}"]
        case list():  # without its last entry, and turned round
            return [value[:-1], value[::-1]] if value[1:] else [[o] for o in _others(*value or [0])]
        case dict():
            return [
                value | {key: other} for key in list(value)[:1] for other in _others(value[key])
            ]
    return []

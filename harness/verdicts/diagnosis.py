"""What differs between a run and those behind its baseline: the first stage, and the software."""

from collections.abc import Iterator

from .baseline import AcceptedRun
from .drift import Guard
from .record import ClaimResult, Diagnosis, Environment, Record


def diagnose(record: Record, guard: Guard) -> Diagnosis | None:
    """It looks at the claims that moved or broke or, if there are none, at all the others."""
    comparable = [(claim, run) for claim in record.claims for run in _runs_behind(claim, guard)]
    troubled = [
        (claim, run)
        for claim, run in comparable
        if (claim.baseline == "drifted" and claim.moved) or claim.verdict == "error"
    ]
    causes, changes = [], []
    ways_back: list[str] = []
    for claim, then in troubled or comparable:
        causes.append(guard.first_difference(claim, then))
        changes += environment_changes(then.environment, record.environment)
        ways_back += _ways_back(claim, then.environment, record.environment) if troubled else []
    if not troubled and not any(causes):
        return None
    return Diagnosis(
        first_differences=list(dict.fromkeys(filter(None, causes))),
        changes=list(dict.fromkeys(changes)),
        ways_back=list(dict.fromkeys(ways_back)),
    )


def _runs_behind(claim: ClaimResult, guard: Guard) -> list[AcceptedRun]:
    entries = [entry for _, entry in guard.matches(claim) if entry]
    if claim.verdict == "error":
        entries = guard.baseline.entries(claim.id)[:1]
    return [guard.baseline.runs[name] for name in dict.fromkeys(entry.run for entry in entries)]


def _ways_back(claim: ClaimResult, then: Environment, now: Environment) -> Iterator[str]:
    for name in claim.resources:
        old, new = then.resources.get(name), now.resources[name]
        if old and old.pin and new.revision and new.revision != old.revision:
            yield (
                f"{new.source} went from commit {old.revision} to {new.revision}. "
                f"To go back to the old one, pass {old.pin}"
            )


def environment_changes(then: Environment, now: Environment) -> list[str]:
    old, new = _facts(then), _facts(now)
    return [
        f"{name} {old[name]} -> {new[name]}"
        for name in new
        if old.get(name, new[name]) != new[name]
    ]


def _facts(environment: Environment) -> dict[str, str]:
    facts = environment.packages | {
        "Python": environment.python,
        "platform": environment.platform,
        "device": environment.gpu or environment.device,
        "TF32": "on" if environment.tf32 else "off",
        "engine": environment.engine,
        "SAE release": environment.sae_release,
    }
    for name, resource in environment.resources.items():
        facts[f"{name} source"] = resource.source
        facts |= {f"{name} revision": resource.revision[:8]} if resource.revision else {}
        facts |= {f"{name} {file}": digest[:8] for file, digest in resource.sha256.items()}
    return facts

"""What differs between a run and those behind its baseline: the first stage, and the software."""

from collections.abc import Mapping

from .baseline import AcceptedRun, Baseline, digests
from .record import ClaimResult, Diagnosis, Environment, InputRecord, Record, Resource


def diagnose(record: Record, baseline: Baseline) -> Diagnosis | None:
    """It looks at the claims that drifted or broke or, if there are none, at all the others."""
    comparable = [c for c in record.claims if c.id in baseline.claims and c.verdict != "not_run"]
    troubled = [c for c in comparable if c.baseline == "drifted" or c.verdict == "error"]
    causes, changes = [], []
    for claim in troubled or comparable:
        then = baseline.runs[baseline.claims[claim.id].run]
        causes.append(first_difference(claim, then, record.environment.resources, record.inputs))
        changes += environment_changes(then.environment, record.environment)
    if not troubled and not any(causes):
        return None
    return Diagnosis(
        first_differences=list(dict.fromkeys(filter(None, causes))),
        changes=list(dict.fromkeys(changes)),
    )


def first_difference(
    claim: ClaimResult,
    then: AcceptedRun,
    resources: Mapping[str, Resource],
    inputs: Mapping[str, InputRecord],
) -> str | None:
    """A claim lists its models before the SAEs that read them."""
    for name, digest in digests({name: inputs[name] for name in claim.rests_on}).items():
        if then.inputs.get(name, digest) != digest:
            return f"fixtures ({name})"
    for name in claim.resources:
        accepted = then.environment.resources.get(name)
        if accepted is None or accepted.dtype != resources[name].dtype:
            continue
        old = {stage.name: stage for stage in accepted.fingerprint}
        for stage in resources[name].fingerprint:
            if stage.name in old and (difference := stage.difference_from(old[stage.name])):
                return f"{stage.name} ({difference}) in {name}"
    return None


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

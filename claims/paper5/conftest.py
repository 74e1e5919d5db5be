"""The SAEs and paper 5's experiments. A layer is fetched only when a claim reaches it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd
import pytest

from harness.analysis.health import examine
from harness.errors import NotApplicable
from harness.plugin.claim import Claim, ResourceHandle, Saes

from ..experiments import discovery, grid, neutral, nulls
from ..experiments.grid import Arm
from ..experiments.inputs import Inputs

if TYPE_CHECKING:
    from harness.resources.sae import Sae

Examined = Callable[[int], "Sae"]
Scanner = Callable[[int, str], discovery.Scan]


@pytest.fixture
def sae(claim: Claim) -> Saes:
    return claim.saes()


@pytest.fixture
def examined(claim: Claim, sae: Saes, gpt2: ResourceHandle, inputs: Inputs) -> Examined:
    """A layer's SAE, with its health noted as a self-check. A sick one is used all the same."""

    def at(layer: int) -> Sae:
        dictionary = sae.at(layer)
        health = gpt2.run(f"L{layer} health", examine, dictionary, inputs.neutral_text.passages)
        claim.self_check(f"the L{layer} SAE is healthy", health.ok, health.detail)
        return dictionary

    return at


@pytest.fixture
def scan(sae: Saes, examined: Examined, gpt2: ResourceHandle, inputs: Inputs) -> Scanner:
    ids, layers = inputs.feature_ids, inputs.sae_layers
    printed = {
        layers.anchor: ids.anchor_demonym,
        layers.grid: ids.demonym + ids.semantic + ids.null,
    }

    def run(layer: int, kind: str) -> discovery.Scan:
        named = () if sae.replicating else printed[layer]
        return gpt2.run(
            f"L{layer} {kind} scan", discovery.scan, inputs, examined(layer), kind, named
        )

    return run


@pytest.fixture
def grid_sae(examined: Examined, inputs: Inputs) -> Sae:
    return examined(inputs.sae_layers.grid)


@pytest.fixture
def real_arms(sae: Saes, scan: Scanner, inputs: Inputs) -> tuple[Arm, ...]:
    """The paper's features or, on another release, those that discovery finds."""
    if not sae.replicating:
        return (
            Arm("demonym", "demonym", inputs.feature_ids.demonym),
            Arm("robust", "demonym", inputs.robust_subset.features),
            Arm("strongest", "demonym", inputs.robust_subset.alternative),
            Arm("semantic", "semantic", inputs.feature_ids.semantic),
        )
    demonym, semantic = (
        scan(inputs.sae_layers.grid, kind).primary for kind in ("demonym", "semantic")
    )
    arms = (
        Arm("demonym", "demonym", tuple(demonym.admitted)),
        Arm("robust", "demonym", tuple(demonym.strictly_admitted)),
        Arm("semantic", "semantic", tuple(semantic.admitted)),
    )
    # Removing nothing harms nothing, which must not pass for a replication.
    if not any(arm.features for arm in arms):
        raise NotApplicable("Discovery admitted no feature of this release, so none was ablated.")
    return tuple(arm for arm in arms if arm.features)


@pytest.fixture
def null_pool(
    grid_sae: Sae, real_arms: tuple[Arm, ...], gpt2: ResourceHandle, inputs: Inputs
) -> tuple[int, ...]:
    return gpt2.run("null pool", nulls.matched_pool, inputs, grid_sae, real_arms)


@pytest.fixture
def arms(
    claim: Claim, sae: Saes, real_arms: tuple[Arm, ...], null_pool: tuple[int, ...], inputs: Inputs
) -> tuple[Arm, ...]:
    """The real arms, then the nulls, whose own class is the demonym one."""
    several = nulls.draws(inputs, null_pool, len(inputs.feature_ids.demonym))[0]
    single = nulls.draws(inputs, null_pool, 1)[0] if sae.replicating else inputs.feature_ids.null
    arms = (
        *real_arms,
        Arm("drawn null", "demonym", several),
        Arm("single null", "demonym", single),
    )
    if sae.replicating:
        used = [{"arm": arm.name, "features": ", ".join(map(str, arm.features))} for arm in arms]
        claim.show("Features that were ablated", pd.DataFrame(used))
    return arms


@pytest.fixture
def grids(
    grid_sae: Sae, arms: tuple[Arm, ...], gpt2: ResourceHandle, inputs: Inputs
) -> dict[str, grid.Grid]:
    return gpt2.run("grid", grid.ablate, inputs, grid_sae, arms).readings


@pytest.fixture
def neutral_text(
    grid_sae: Sae, arms: tuple[Arm, ...], gpt2: ResourceHandle, inputs: Inputs
) -> pd.DataFrame:
    return gpt2.run("neutral text", neutral.side_effects, inputs, grid_sae, arms)


@pytest.fixture
def show_nulls(
    claim: Claim, grid_sae: Sae, null_pool: tuple[int, ...], gpt2: ResourceHandle, inputs: Inputs
) -> Callable[[grid.ArmResult], None]:
    def show(result: grid.ArmResult) -> None:
        arm = result.arm
        found = gpt2.run(f"nulls for {arm.name}", nulls.matched, inputs, grid_sae, null_pool, arm)
        title = f"Against random sets of {len(arm.features)} from {len(null_pool)} active features"
        claim.show(title, found.beside(result.own_delta))

    return show

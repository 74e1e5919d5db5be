"""The shapes of the inputs in fixtures/sae.toml."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from harness.datafiles import Count, Number, Share, Text, distinct
from harness.verdicts.inputs import Input, InputSet


def _from_one_to_zero(scales: tuple[float, ...]) -> tuple[float, ...]:
    if scales != tuple(sorted(set(scales), reverse=True)) or (scales[0], scales[-1]) != (1, 0):
        raise ValueError("should fall from 1 to 0")
    return scales


Ids = Annotated[tuple[Count, ...], Field(min_length=1), AfterValidator(distinct)]


class Layers(Input):
    gate: Ids
    anchor: Count
    grid: Count

    @model_validator(mode="after")
    def _gate_covers_the_anchor(self) -> Self:
        if self.anchor not in self.gate:
            raise ValueError("the anchor should be one of the gate's layers")
        return self


class FeatureIds(Input):
    anchor_demonym: Ids
    demonym: Ids
    semantic: Ids
    null: Ids


class Ablation(Input):
    scales: Annotated[tuple[Share, ...], Field(min_length=2), AfterValidator(_from_one_to_zero)]


class FailureModes(Input):
    late_override: tuple[Text, ...] = Field(min_length=1)
    early_dominance: tuple[Text, ...] = Field(min_length=1)


class GateFloor(Input):
    retention: Share


class CausalScan(Input):
    min_effect: Number = Field(gt=0)
    min_items: Count = Field(ge=1)


class ShortlistRule(Input):
    length: Count = Field(ge=1)


class AdmissionRule(Input):
    most_kept: Count = Field(ge=1)


class StricterCriterion(Input):
    min_items: Count = Field(ge=1)


class RobustSubset(Input):
    features: Ids
    alternative: Ids


class NullDraws(Input):
    min_prompts: Count = Field(ge=1)
    draws: Count = Field(ge=1)
    seed: Count


class NeutralText(Input):
    passages: tuple[Text, ...] = Field(min_length=1)


class SaeInputs(InputSet):
    sae_layers: Layers
    feature_ids: FeatureIds
    ablation: Ablation
    gate_floor: GateFloor
    gate_reading: Input
    causal_scan: CausalScan
    shortlist_rule: ShortlistRule
    admission_rule: AdmissionRule
    rescan_pool: Input
    stricter_criterion: StricterCriterion
    robust_subset: RobustSubset
    null_draws: NullDraws
    kl_rule: Input
    corrected_reading: Input
    cosine_features: Input
    neutral_text: NeutralText

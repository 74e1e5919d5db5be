"""What arithmetic alone can do to a figure, by its unit. expected/noise.toml is for float32."""

from pathlib import Path

from pydantic import Field

from ..datafiles import Number, Table, Text, load
from ..errors import InputError
from .figure_base import STEP_UNITS

# For a suite without the file. docs/verdicts.md has the measurements behind them.
DEFAULT_FLOORS = {
    "logit": 5e-4,
    "cosine": 1e-5,
    "norm": 5e-4,
    "kl": 2e-6,
    "probability": 5e-5,
    "entropy": 5e-4,
    "perplexity": 2e-3,
    "ratio": 1e-4,
}
# How far half precision can move a logit. docs/models.md has the measurements behind them.
HALF_PRECISION_NOISE = {"float16": 0.1, "bfloat16": 0.8}
# A floor from these up would swallow any finding. The units that are named are at most about 1.
MEANINGLESS = 10
MEANINGLESS_BY_UNIT = {"cosine": 0.1, "probability": 0.1, "ratio": 0.1}


class NoiseFloor(Table):
    floor: Number = Field(ge=0)
    why: Text


def noise_of(dtype: str | None, floor: float, unit: str | None = "logit") -> float:
    """A unit's float32 `floor`, for a model in `dtype`. Two logits this close are a near-tie.

    Half precision widens each default floor as many times as it does that of a logit. A suite's
    own floor may allow for a large model already, so it is widened only if the unit has no default.
    """
    if dtype not in HALF_PRECISION_NOISE or unit in STEP_UNITS:
        return floor
    in_logits = DEFAULT_FLOORS.get(unit or "", floor) / DEFAULT_FLOORS["logit"]
    return max(floor, in_logits * HALF_PRECISION_NOISE[dtype])


def load_floors(path: Path) -> dict[str, float]:
    own = load(dict[str, NoiseFloor], path) if path.exists() else {}
    for unit, noise in own.items():
        if unit in STEP_UNITS:
            raise InputError(f"{path}: {unit}: this unit moves in steps, and has no noise floor")
        if noise.floor >= (limit := MEANINGLESS_BY_UNIT.get(unit, MEANINGLESS)):
            problem = f"{noise.floor:g} is too large to be noise; it must be below {limit:g}"
            raise InputError(f"{path}: {unit}.floor: {problem}")
    return DEFAULT_FLOORS | {unit: noise.floor for unit, noise in own.items()}

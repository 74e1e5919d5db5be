"""Whether an SAE works on the stream that it is given. Delta-mode edits would not show it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..inference.engines import Run
from ..inference.runner import Runner
from ..inference.sites import Positions

if TYPE_CHECKING:
    from ..resources.sae import Sae

# SAELens's figures are for far more text, of another kind. These limits are wide enough for that,
# and still catch the faults that ruin an SAE, such as TopK weights read as ReLU ones.
L0_FACTOR = 3
VARIANCE_ROOM = 0.3
UNLISTED_VARIANCE = 0.5
# A centred stream's mean is rounding error; GPT-2's uncentred one is far above this share.
CENTRED_WITHIN = 1e-4


@dataclass(frozen=True)
class Health:
    ok: bool
    detail: str


def examine(runner: Runner, dictionary: Sae, texts: tuple[str, ...]) -> Health:
    """BOS is left out: its residual is ten times as long as the others, and would swamp them."""
    runs = [Run(text) for text in texts]
    stream = np.concatenate(runner.streams(runs, dictionary.site, Positions.AFTER_BOS))
    l0 = (dictionary.activations(stream) > 0).sum(axis=1).mean()
    error = ((stream - dictionary.reconstruction(stream)) ** 2).sum()
    variance = 1 - error / ((stream - stream.mean(axis=0)) ** 2).sum()
    centred = bool((np.abs(stream.mean(axis=1)) < CENTRED_WITHIN * stream.std(axis=1)).all())

    listing = dictionary.listing
    low, high = (1.0, float(dictionary.d_model))
    if listing.l0:
        low, high = listing.l0 / L0_FACTOR, listing.l0 * L0_FACTOR
    least = UNLISTED_VARIANCE
    if listing.variance_explained:
        least = listing.variance_explained - VARIANCE_ROOM
    expected = {True: "centred", False: "uncentred", None: "either"}[dictionary.expects_centred]
    findings = {
        f"stream {'' if centred else 'un'}centred (release expects {expected})": (
            dictionary.expects_centred in (None, centred)
        ),
        f"L0 {l0:.1f} (listed {listing.l0 or 'none'}, allowed {low:.0f} to {high:.0f})": (
            low <= l0 <= high
        ),
        f"variance explained {variance:.2f} (listed {listing.variance_explained or 'none'}, "
        f"allowed from {least:.2f})": variance >= least,
    }
    detail = "; ".join(text if ok else f"WRONG: {text}" for text, ok in findings.items())
    return Health(all(findings.values()), detail)

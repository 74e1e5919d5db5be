"""An SAE's fingerprint."""

import numpy as np

from ..fingerprints import Stage
from ..inference.arrays import to_numpy
from ..inference.sketches import SKETCH_SIZE, directions, sketch, total
from .sae import Sae

SAE_WEIGHT_TOLERANCE = 1e-3  # SAELens may fold a norm factor in, on the device
SAE_TOLERANCE = 1e-4  # as a share of the largest value


def sae_stages(dictionary: Sae) -> list[Stage]:
    """On made-up residuals of a usual length, so that a fault of the model's is not blamed here."""
    stream = directions(dictionary.d_model) * 150
    activations = dictionary.activations(stream)
    busiest = np.argsort(-activations[0], kind="stable")[:SKETCH_SIZE].tolist()
    removed = dictionary.contribution(dictionary.as_input(stream), busiest)

    def stage(name: str, values: np.ndarray) -> Stage:
        tolerance = SAE_TOLERANCE * max(1, np.abs(values).max())
        return Stage(name=name, values=values.tolist(), tolerance=tolerance)

    sums = [total([weights]) for weights in dictionary.weights]
    return [
        Stage(name="SAE config", text=dictionary.settings),
        Stage(name="SAE weights", values=sums, tolerance=SAE_WEIGHT_TOLERANCE),
        stage("SAE feature order", sketch([dictionary.cosines(stream[0])])),
        stage("SAE activations", activations.sum(axis=1)),
        stage("SAE reconstruction", sketch(dictionary.reconstruction(stream))),
        stage("scaling SAE features", sketch(to_numpy(removed))),
    ]

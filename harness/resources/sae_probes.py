"""An SAE's fingerprint."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..fingerprints import Stage
from ..inference.arrays import to_numpy
from ..inference.sketches import SKETCH_SIZE, directions, sketch, total
from .sae import Sae

SAE_WEIGHT_TOLERANCE = 1e-3  # SAELens may fold a norm factor in, on the device
SAE_TOLERANCE = 1e-4  # as a share of the largest value

# Baselines hold these settings and tensors in this order. Whatever else an SAE has comes after.
MAIN_SETTINGS = (
    *("architecture", "centred", "d_in", "d_sae", "k"),
    *("normalize_activations", "apply_b_dec_to_input"),
)
FIRST_TENSORS = ("W_enc", "b_enc", "W_dec", "b_dec")


def sae_stages(dictionary: Sae) -> list[Stage]:
    """On made-up residuals of a usual length, so that a fault of the model's is not blamed here."""
    dictionary = dictionary.without_centring()
    stream = directions(dictionary.d_model) * 150
    activations = dictionary.activations(stream)
    busiest = np.argsort(-activations[0], kind="stable")[:SKETCH_SIZE].tolist()
    removed = dictionary.contribution(dictionary.as_input(stream), busiest)

    def stage(name: str, values: np.ndarray) -> Stage:
        tolerance = SAE_TOLERANCE * max(1, np.abs(values).max())
        return Stage(name=name, values=values.tolist(), tolerance=tolerance)

    settings, tensors = dictionary.settings, dictionary.tensors
    names = [name for name in FIRST_TENSORS if name in tensors]
    names += sorted(tensors.keys() - names)

    def weights(name: str, values: list[float]) -> Stage:
        return Stage(name=name, values=values, labels=names, tolerance=SAE_WEIGHT_TOLERANCE)

    arrays = (tensors[name].cpu().numpy() for name in names)
    return [
        Stage(name="SAE config", text=_listed(settings, MAIN_SETTINGS)),
        Stage(name="SAE settings", text=_listed(settings, sorted(settings.keys() - MAIN_SETTINGS))),
        weights("SAE weights", [total([tensors[name]]) for name in names]),
        stage("SAE feature order", sketch([dictionary.cosines(stream[0])])),
        weights("SAE weights by position", list(map(_weighted_sum, arrays))),
        stage("SAE activations", activations.sum(axis=1)),
        stage("SAE reconstruction", sketch(dictionary.reconstruction(stream))),
        stage("scaling SAE features", sketch(to_numpy(removed))),
    ]


def _listed(settings: Mapping[str, object], names: Iterable[str]) -> str:
    return ", ".join(f"{name} {settings.get(name)}" for name in names)


def _weighted_sum(array: np.ndarray) -> float:
    """Unlike a plain sum, it moves if entries swap places or if their changes cancel."""
    while array.ndim:
        waves = np.cos(np.arange(array.shape[-1]) ** 2)
        array = np.einsum("...i,i->...", array, waves)
    return float(array)

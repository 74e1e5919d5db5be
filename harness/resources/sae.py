"""One SAE, loaded and run by SAELens."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from sae_lens import SAE
from sae_lens.loading.pretrained_sae_loaders import sae_lens_disk_loader
from torch import Tensor

from ..errors import InputError
from ..inference.arrays import to_numpy, to_tensor
from .releases import Listing


class Sae:
    def __init__(self, listing: Listing, folder: Path, device: str) -> None:
        def read_folder(cfg_overrides: dict[str, Any], **_: Any) -> tuple[Any, Any, None]:
            config, weights = sae_lens_disk_loader(folder, device, cfg_overrides)
            return config, weights, None

        # from_pretrained takes no revision or folder, and load_from_disk would lose what the
        # registry adds: how the model must be centred, and any norm factor. A converter has both.
        with warnings.catch_warnings():
            # It warns of the model's loading options, which the health check looks into.
            warnings.filterwarnings("ignore", r"\s*This SAE has non-empty")
            try:
                self._sae = SAE.from_pretrained(
                    listing.release, str(listing.site), device=device, converter=read_folder
                ).requires_grad_(False)
            except (KeyError, RuntimeError, TypeError, ValueError) as error:
                cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
                raise InputError(f"{folder}: SAELens can't load it ({cause})") from error

        config = self._sae.cfg
        if config.metadata.hook_name != str(listing.site):
            found = config.metadata.hook_name or "no hook"
            raise InputError(f"{folder}: cfg.json names {found}, not {listing.site}")
        if not all(weight.isfinite().all() for weight in self._sae.parameters()):
            raise InputError(f"{folder}: some weights are not finite")
        self.listing = listing
        self.site = listing.site
        self.n_features, self.d_model = map(int, self._sae.W_dec.shape)
        self._encoded: tuple[Tensor, Tensor] | None = None

    @property
    def expects_centred(self) -> bool | None:
        """Whether the stream must have zero mean. None if the SAE removes the mean itself."""
        if self._sae.cfg.normalize_activations == "layer_norm":
            return None
        loading = self._sae.cfg.metadata.model_from_pretrained_kwargs or {}
        return bool(loading.get("center_writing_weights"))

    @property
    def settings(self) -> str:
        """Those that decide what the SAE computes."""
        config = self._sae.cfg
        names = ("d_in", "d_sae", "k", "normalize_activations", "apply_b_dec_to_input")
        facts = {"architecture": config.architecture(), "centred": self.expects_centred}
        facts |= {name: getattr(config, name, None) for name in names}
        return ", ".join(f"{name} {value}" for name, value in facts.items())

    @property
    def weights(self) -> list[Tensor]:
        return [self._sae.W_enc, self._sae.b_enc, self._sae.W_dec, self._sae.b_dec]

    def as_input(self, stream: Float[np.ndarray, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        return to_tensor(stream, like=self._sae.W_dec)

    def activations(
        self, stream: Float[np.ndarray, "pos d_model"]
    ) -> Float[np.ndarray, "pos feature"]:
        return to_numpy(self._encode(self.as_input(stream)))

    def reconstruction(
        self, stream: Float[np.ndarray, "pos d_model"]
    ) -> Float[np.ndarray, "pos d_model"]:
        return to_numpy(self.reconstruct(self.as_input(stream)))

    def direction(self, feature: int) -> Float[np.ndarray, " d_model"]:
        return to_numpy(self._directions([feature])[0])

    def cosines(self, vector: Float[np.ndarray, " d_model"]) -> Float[np.ndarray, " feature"]:
        """Of every decoder row with a vector."""
        rows = self._sae.W_dec
        return to_numpy(torch.cosine_similarity(rows, rows.new_tensor(vector)[None]))

    def reconstruct(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos d_model"]:
        self._check_width(stream)
        reconstruction: Tensor = self._sae.decode(self._sae.encode(stream))
        return reconstruction

    def contribution(
        self, stream: Float[Tensor, "pos d_model"], features: Sequence[int]
    ) -> Float[Tensor, "pos d_model"]:
        """What these features add to the reconstruction: exactly zero where they are silent."""
        directions = self._directions(features)
        written = self._encode(stream)[:, list(features)] @ directions
        # An SAE that normalises its input undoes that once for each encoding, by an affine map.
        self._sae.run_time_activation_norm_fn_in(stream)
        both = self._sae.run_time_activation_norm_fn_out(torch.stack([written, 0 * written]))
        difference: Tensor = both[0] - both[1]
        return difference

    def _directions(self, features: Sequence[int]) -> Float[Tensor, "feature d_model"]:
        if strangers := [feature for feature in features if not 0 <= feature < self.n_features]:
            raise InputError(f"{self.site} has {self.n_features} features, so no {strangers[0]}")
        rows: Tensor = self._sae.W_dec[list(features)]
        if getattr(self._sae.cfg, "rescale_acts_by_decoder_norm", False):
            return torch.nn.functional.normalize(rows, dim=-1)
        return rows

    def _encode(self, stream: Float[Tensor, "pos d_model"]) -> Float[Tensor, "pos feature"]:
        """A scan edits one stream hundreds of times running, so the last encoding is kept."""
        if self._encoded is None or not self._encoded[0].equal(stream):
            self._check_width(stream)
            self._encoded = stream.clone(), self._sae.encode(stream)
        return self._encoded[1]

    def _check_width(self, stream: Tensor) -> None:
        if stream.shape[-1] != self.d_model:
            raise InputError(
                f"the SAE reads {self.d_model} dimensions; the model has {stream.shape[-1]}"
            )

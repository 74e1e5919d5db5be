"""One process's SAEs, each loaded when a claim first asks for its layer."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Unavailable
from ..inference.devices import Device, require_memory
from ..inference.releases import FILES, WEIGHTS, Listing, Release
from ..inference.weights import check_safetensors, sha256
from ..verdicts.record import Resource
from .evidence import Evidence
from .memo import Memo

if TYPE_CHECKING:
    from ..inference.dictionary import Dictionary

LOADING_MEMORY = 2  # in multiples of the weight file


class Shelf:
    def __init__(self, release: Release, device: Device) -> None:
        self._release = release
        self._device = device
        self._once = Memo()
        self._refusal: Unavailable | None = None

    def dictionary(self, layer: int) -> tuple[Dictionary, Evidence]:
        return self._once(layer, lambda: self._load(layer))

    def _load(self, layer: int) -> tuple[Dictionary, Evidence]:
        from ..inference.dictionary import Dictionary
        from ..inference.probes import sae_stages

        listing = self._release.listing(layer)
        folder, commit = self._fetch(listing)
        check_safetensors(folder / WEIGHTS)
        size = sum((folder / name).stat().st_size for name in FILES)
        require_memory(f"the SAE at {listing.site}", LOADING_MEMORY * size, self._device)
        dictionary = Dictionary(listing, folder, self._device.name)
        resource = Resource(
            source=str(self._release.folder or listing.repo),
            revision=commit,
            substitute=self._release.folder is not None,
            sha256={f"{listing.path}/{name}": sha256(folder / name) for name in FILES},
            fingerprint=sae_stages(dictionary),
        )
        return dictionary, Evidence(resources={f"sae L{layer}": resource})

    def _fetch(self, listing: Listing) -> tuple[Path, str | None]:
        """Once the hub has refused one layer, the others are looked for in its cache alone."""
        try:
            return self._release.fetch(listing, cache_only=self._refusal is not None)
        except Unavailable as error:
            if self._release.folder:
                raise
            self._refusal = self._refusal or error
            raise self._refusal from None
